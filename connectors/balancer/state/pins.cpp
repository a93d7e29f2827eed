#include "connectors/balancer/state/pins.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "config/text.h"
#include "connectors/balancer/formats/pins_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// Each part of a published plan carries them all, and must have room for entries too.
constexpr std::size_t kMostPinBytes = std::size_t{128} << 10;

constexpr Key kPinBrokers{.name = "brokers",
                          .type = KeyType::kIdList,
                          .help = "The only brokers that may hold the topics' replicas."};
constexpr Key kPinRacks{.name = "racks",
                        .type = KeyType::kList,
                        .placeholder = "RACK,...",
                        .help = "The only racks or sites that may hold the topics' replicas."};
constexpr Key kLeaderRacks{.name = "leaderRacks",
                           .type = KeyType::kList,
                           .placeholder = "RACK,...",
                           .help = "The racks or sites that the topics' leaders must be in."};
constexpr Key kDedicated{.name = "dedicated",
                         .type = KeyType::kBoolean,
                         .help = "Keep all other topics off those brokers or racks."};

std::string pins_key(std::string_view cluster_id) { return fmt::format("pins/{}", cluster_id); }

std::vector<Pin> stored_pins(const std::string& value, std::string_view cluster_id) {
  try {
    return parse_pins(value, fmt::format("cannot read the stored pins of cluster {}", cluster_id));
  } catch (const InputError& error) {
    throw std::runtime_error(error.what());  // No fault of the caller's input.
  }
}

// Stores what `edit` makes of the pins, unless it returns a refusal.
std::string edit_pins(PersistedMap& map, std::string_view cluster_id,
                      const std::function<std::string(std::vector<Pin>&)>& edit) {
  std::string refusal;
  update(map, pins_key(cluster_id),
         [&](const std::optional<std::string>& value) -> std::optional<std::string> {
           auto pins = value ? stored_pins(*value, cluster_id) : std::vector<Pin>{};
           refusal = edit(pins);
           if (!refusal.empty()) return value;
           if (pins.empty()) return std::nullopt;
           std::ranges::sort(pins, {}, &Pin::topic);
           return to_json(pins);
         });
  return refusal;
}

}  // namespace

std::vector<Pin> read_pins(const PersistedMap& map, std::string_view cluster_id) {
  const auto stored = map.get(pins_key(cluster_id));
  return stored ? stored_pins(stored->value, cluster_id) : std::vector<Pin>{};
}

std::string set_pins(PersistedMap& map, std::string_view cluster_id, const std::vector<Pin>& pins,
                     const Snapshot* cluster) {
  return edit_pins(map, cluster_id, [&](std::vector<Pin>& stored) -> std::string {
    const std::vector<Pin> before = stored;
    for (const Pin& pin : pins) {
      std::erase_if(stored, [&](const Pin& other) { return other.topic == pin.topic; });
      stored.push_back(pin);
    }
    if (to_json(stored).size() > kMostPinBytes) {
      return "a cluster's pins may take 128 KiB. Use patterns in place of many names.";
    }
    return cluster != nullptr ? new_conflict(before, stored, *cluster) : "";
  });
}

std::string drop_pins(PersistedMap& map, std::string_view cluster_id,
                      const std::vector<std::string>& topics) {
  return edit_pins(map, cluster_id, [&](std::vector<Pin>& stored) -> std::string {
    std::vector<std::string> pinned;
    for (const Pin& pin : stored) pinned.push_back(pin.topic);
    for (const std::string& topic : topics) {
      if (std::ranges::count(pinned, topic) > 0) continue;
      return fmt::format("there is no pin of {:?}.{}", topic, did_you_mean(topic, pinned));
    }
    std::erase_if(stored,
                  [&](const Pin& pin) { return std::ranges::count(topics, pin.topic) > 0; });
    return "";
  });
}

Keys pin_keys() { return {kPinBrokers, kPinRacks, kLeaderRacks, kDedicated}; }

Pin pin_from(std::string topic, const Settings& settings) {
  Pin pin{.topic = std::move(topic), .dedicated = settings.boolean(kDedicated)};
  for (const Key& key : {kPinBrokers, kPinRacks, kLeaderRacks}) {
    if (settings.given(key) && settings.list(key).empty()) {
      settings.refuse(key, "the list is empty. Leave it out to allow all");
    }
  }
  for (const std::int32_t id : settings.ids(kPinBrokers)) pin.brokers.insert(BrokerId{id});
  for (std::string& rack : settings.list(kPinRacks)) pin.racks.insert(std::move(rack));
  for (std::string& rack : settings.list(kLeaderRacks)) pin.leader_racks.insert(std::move(rack));
  check_pin(pin);
  return pin;
}

}  // namespace weir::balancer
