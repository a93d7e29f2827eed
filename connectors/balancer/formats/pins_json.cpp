#include "connectors/balancer/formats/pins_json.h"

#include <set>

#include "config/text.h"
#include "connectors/balancer/formats/json_reader.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::int32_t kPinsVersion = 1;

// An empty list would mean "anywhere", the opposite of what it says.
template <auto Read>
auto read_nonempty_set(json::Value& value) {
  const char* at = json::position_of(value);
  const auto items = json::list_of<Read>(value);
  if (items.empty()) throw json::BadValue{"the list is empty. Leave it out to allow all", at};
  return std::set(items.begin(), items.end());
}

// Unlike elsewhere, an unknown key is refused: a misspelt one would drop a part of the pin.
Pin read_pin(json::Value& value) {
  const char* at = json::position_of(value);
  simdjson::ondemand::object members;
  if (value.get_object().get(members) != simdjson::SUCCESS) json::refuse(value, "an object");
  Pin pin;
  [&](auto... fields) {
    for (auto&& result : members) {
      simdjson::ondemand::field& member = json::checked_in_place(result);
      const std::string_view key = json::checked(member.unescaped_key());
      if (((key == fields.key && fields.take(member.value())) || ...)) continue;
      throw json::BadValue{json_quote(key) +
                               " is no key of a pin, which has topic, brokers, racks, leaderRacks "
                               "and dedicated",
                           at};
    }
  }(json::field<json::name>("topic", pin.topic),
    json::field<read_nonempty_set<json::broker_id>>("brokers", pin.brokers),
    json::field<read_nonempty_set<json::name>>("racks", pin.racks),
    json::field<read_nonempty_set<json::name>>("leaderRacks", pin.leader_racks),
    json::field<json::boolean>("dedicated", pin.dedicated));
  try {
    check_pin(pin);
  } catch (const InputError& error) {
    throw json::BadValue{error.what(), at};
  }
  return pin;
}

}  // namespace

std::vector<Pin> json::pins(Value& list) { return list_of<read_pin>(list); }

void json::write_pins(Writer& out, const std::vector<Pin>& pins) {
  out.open('[');
  for (const Pin& pin : pins) {
    out.open('{').field("topic", pin.topic).known("brokers", pin.brokers).known("racks", pin.racks);
    out.known("leaderRacks", pin.leader_racks).known("dedicated", pin.dedicated).close('}');
  }
  out.close(']');
}

std::string to_json(const std::vector<Pin>& pins) {
  json::Writer out(json::Writer::Layout::kOneLine);
  json::write_pins(out.open('{').field("version", kPinsVersion).key("pins"), pins);
  return out.close('}').finish();
}

std::vector<Pin> parse_pins(const std::string& json, std::string_view source) {
  std::vector<Pin> pins;
  json::read_document(json, source, [&](json::Value& root) {
    json::object(
        root,
        json::field("version", [](json::Value& found) { json::version(found, kPinsVersion); }),
        json::required(json::field<json::pins>("pins", pins)));
  });
  return pins;
}

}  // namespace weir::balancer
