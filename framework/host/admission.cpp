#include "framework/host/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/invisible.h"
#include "config/masking.h"
#include "config/text.h"
#include "framework/host/configured_plugins.h"
#include "framework/host/host_keys.h"
#include "framework/host/life_cycle.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::size_t kLongestName = 255;

// The `system.` keys that are the user's to set, and so to remove.
constexpr std::array<std::string_view, 7> kUsersSystemKeys{
    "system.auto.offset.reset",
    "system.destination.destinationTopicPrefix",
    "system.destination.identityPartitioningEnabled",
    "system.reuseExistingDestination",
    "system.start.position",
    "system.uid",
    kTimeToLiveKey.name};

void require(std::string_view field, std::string_view value) {
  if (trim(value).empty()) throw InputError(fmt::format("{} is required.", field));
}

void refuse_secret(std::string_view field, std::string_view value) {
  // Word by word, so that a note with a link and a mail address is not taken for credentials.
  const auto hidden = [&](const std::string& word) { return masked(field, word) != word; };
  if (!holds_secret(value) && std::ranges::none_of(split_list(value, ' '), hidden)) return;
  throw InputError(fmt::format(
      "{} holds a secret, and datastreams are stored and shown in the clear. Put credentials in "
      "the host's settings, such as cluster.<name>.*.",
      field));
}

void keep(std::string_view field, bool unchanged) {
  if (unchanged) return;
  throw InputError(
      fmt::format("{} cannot change. Delete the datastream and create it again.", field));
}

bool flagged(const Datastream& stream, std::string_view key) {
  const auto found = stream.metadata.find(key);
  return found != stream.metadata.end() && found->second == "true";
}

}  // namespace

void check_datastream(const Datastream& stream) {
  require("name", stream.name);
  const bool control = printable(stream.name) != stream.name;
  if (control || stream.name.size() > kLongestName || stream.name == "." || stream.name == "..") {
    throw InputError(
        fmt::format("name must have at most {} bytes and no control character, and not be . or ..",
                    kLongestName));
  }
  require("connectorName", stream.connector_name);
  require("source.connectionString", stream.source.connection_string);
  const Settings metadata(stream.metadata);
  require("metadata.owner", metadata.text(kOwnerKey));
  if (stream.metadata.contains("numTasks")) {
    throw InputError("metadata.numTasks cannot be set. Use maxTasks.");
  }
  refuse_secret("source.connectionString", stream.source.connection_string);
  refuse_secret("destination.connectionString", stream.destination.connection_string);
  for (const auto& [key, value] : stream.metadata) refuse_secret("metadata." + key, value);
  metadata.check({kStreamTasksKey, kCreatedKey, kTimeToLiveKey});
}

void check_visible(const Datastream& stream, const Datastream& before) {
  const auto check = [](std::string_view field, const std::string& text,
                        const std::string& earlier) {
    if (text != earlier) refuse_invisible(field, text);
  };
  check("source.connectionString", stream.source.connection_string,
        before.source.connection_string);
  check("destination.connectionString", stream.destination.connection_string,
        before.destination.connection_string);
  const Key group{.name = "group.id"};
  check("metadata.group.id", Settings(stream.metadata).text(group),
        Settings(before.metadata).text(group));
}

void check_serdes(const Datastream& stream, const std::vector<std::string>& serdes) {
  const auto check = [&](std::string_view end, std::string_view field, const std::string& name) {
    if (name.empty() || std::count(serdes.begin(), serdes.end(), name) > 0) return;
    throw InputError(fmt::format("{}.{}: {}", end, field, no_such("serde", name, serdes)));
  };
  for (const auto& [end, endpoint] :
       {std::pair{"source", &stream.source}, std::pair{"destination", &stream.destination}}) {
    check(end, "keySerDe", endpoint->key_serde);
    check(end, "payloadSerDe", endpoint->payload_serde);
    check(end, "envelopeSerDe", endpoint->envelope_serde);
  }
}

Datastream complete_update(Datastream update, const Datastream& stored) {
  if (!stored.destination.connection_string.empty()) {
    require("destination.connectionString", update.destination.connection_string);
  }
  if (update.transport_name.empty()) update.transport_name = stored.transport_name;
  if (!update.destination.partitions) update.destination.partitions = stored.destination.partitions;
  // A client that read the stream just after creating it has changed nothing.
  if (update.status == DatastreamStatus::kInitializing &&
      stored.status == DatastreamStatus::kReady) {
    update.status = stored.status;
  }
  for (const auto& entry : stored.metadata) {
    const std::string& key = entry.first;
    const bool users = std::count(kUsersSystemKeys.begin(), kUsersSystemKeys.end(), key) > 0;
    if (key == "group.id" || (key.starts_with("system.") && !users)) update.metadata.insert(entry);
  }
  // The host tells a datastream from an earlier one of its name by this.
  if (const auto created = stored.metadata.find(kCreatedKey.name);
      created != stored.metadata.end()) {
    update.metadata[created->first] = created->second;
  }
  keep("connectorName", update.connector_name == stored.connector_name);
  keep("transportProviderName", update.transport_name == stored.transport_name);
  if (update.status != stored.status) {
    throw InputError(fmt::format("Status must be {}, as it is now. Use pause, resume or stop.",
                                 status_name(stored.status)));
  }
  return update;
}

void check_update(const Datastream& update, const Datastream& stored) {
  keep("destination.connectionString",
       update.destination.connection_string == stored.destination.connection_string);
  keep("destination.partitions", update.destination.partitions == stored.destination.partitions);
}

void check_destination_is_free(const Datastream& stream, DatastreamIndex& others) {
  if (!flagged(stream, "system.IsUserManagedDestination") ||
      flagged(stream, "system.IsConnectorManagedDestination")) {
    return;
  }
  if (const auto other = others.other_writer(stream)) {
    throw InputError(fmt::format(
        "destination.connectionString is already that of the datastream '{}'. Name another topic.",
        *other));
  }
}

}  // namespace weir
