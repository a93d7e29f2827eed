#include "framework/host/datastream_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/invisible.h"
#include "config/text.h"
#include "framework/host/life_cycle.h"
#include "weir/errors.h"

namespace weir {
namespace {

// An object of the request, with its place for messages. Null counts as left out.
class Fields {
 public:
  Fields(const Json& json, std::string_view name, const std::vector<std::string>& known)
      : json_(json), prefix_(name.empty() ? "" : fmt::format("{}.", name)) {
    if (!json.is_object() && !json.is_null()) {
      throw InputError(
          fmt::format("{} must be a JSON object.", name.empty() ? "A datastream" : name));
    }
    for (const auto& item : json.items()) {
      if (std::find(known.begin(), known.end(), item.key()) != known.end()) continue;
      if (!known.empty())
        refuse_invisible("the field " + prefix_ + json_text(item.key()), item.key());
      if (const auto meant = nearest(item.key(), known)) {
        refuse(item.key(), fmt::format("is not a field. Did you mean {}?", *meant));
      }
    }
  }

  const Json& operator[](const std::string& field) const {
    static const Json absent;
    const auto found = json_.find(field);
    return found == json_.end() ? absent : *found;
  }

  [[nodiscard]] std::string text(const std::string& field) const {
    const Json& value = (*this)[field];
    if (value.is_null()) return "";
    if (!value.is_string()) refuse(field, "must be a string. Put it in quotes.");
    return value;
  }

  [[noreturn]] void refuse(std::string_view field, std::string_view cause) const {
    throw InputError(fmt::format("{}{} {}", prefix_, field, cause));
  }

 private:
  const Json& json_;
  std::string prefix_;
};

Endpoint endpoint_from_json(const Json& json, std::string_view name) {
  const Fields fields(
      json, name, {"connectionString", "partitions", "keySerDe", "payloadSerDe", "envelopeSerDe"});
  Endpoint endpoint{.connection_string = fields.text("connectionString"),
                    .key_serde = fields.text("keySerDe"),
                    .payload_serde = fields.text("payloadSerDe"),
                    .envelope_serde = fields.text("envelopeSerDe")};
  if (const Json& count = fields["partitions"]; !count.is_null()) {
    if (!count.is_number_unsigned() ||
        count.get<std::uint64_t>() > std::numeric_limits<std::int32_t>::max()) {
      fields.refuse("partitions", "must be a whole number from 0, without quotes.");
    }
    endpoint.partitions = count.get<std::int32_t>();
  }
  return endpoint;
}

Json endpoint_to_json(const Endpoint& endpoint) {
  Json json = Json::object();
  const auto put = [&](const char* field, const std::string& text) {
    if (!text.empty()) json[field] = text;
  };
  put("connectionString", endpoint.connection_string);
  put("keySerDe", endpoint.key_serde);
  put("payloadSerDe", endpoint.payload_serde);
  put("envelopeSerDe", endpoint.envelope_serde);
  if (endpoint.partitions) json["partitions"] = *endpoint.partitions;
  return json;
}

}  // namespace

Json datastream_to_json(const Datastream& stream) {
  return {{"name", stream.name},
          {"connectorName", stream.connector_name},
          {"transportProviderName", stream.transport_name},
          {"source", endpoint_to_json(stream.source)},
          {"destination", endpoint_to_json(stream.destination)},
          {"Status", status_name(stream.status)},
          {"metadata", stream.metadata}};
}

Datastream datastream_from_json(const Json& json) {
  const Fields fields(json, "",
                      {"name", "connectorName", "transportProviderName", "source", "destination",
                       "Status", "metadata"});
  for (const auto& item : json.items()) {
    if (item.key() == "maxTasks" || item.key().find('.') != std::string::npos) {
      fields.refuse(item.key(), "is not a field. Put a setting inside metadata.");
    }
  }
  Datastream stream{.name = std::string(trim(fields.text("name"))),
                    .connector_name = fields.text("connectorName"),
                    .transport_name = fields.text("transportProviderName"),
                    .source = endpoint_from_json(fields["source"], "source"),
                    .destination = endpoint_from_json(fields["destination"], "destination")};
  if (const std::string status = fields.text("Status"); !status.empty()) {
    stream.status = parse_status(status);
  }
  const Fields metadata(fields["metadata"], "metadata", {});
  for (const auto& item : fields["metadata"].items()) {
    if (!item.value().is_null()) stream.metadata[item.key()] = metadata.text(item.key());
  }
  return stream;
}

}  // namespace weir
