#include "connectors/kafka/failover/failover_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace weir::kafka {
namespace {

using nlohmann::json;

constexpr int kStateVersion = 1;
constexpr std::array<std::string_view, 4> kGroupStateNames{"current", "behind", "active",
                                                           "leftAlone"};

std::string stream_prefix(std::string_view kind, std::string_view group_id, std::string_view name) {
  std::string prefix = group_prefix(kind, group_id);
  prefix.pop_back();
  return group_prefix(prefix, name);
}

std::string versioned(json object) {
  object["version"] = kStateVersion;
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

auto read_versioned(std::string_view text, std::string_view what, auto read) {
  try {
    const json object = json::parse(text);
    if (const int version = object.at("version"); version > kStateVersion) {
      throw std::runtime_error(
          fmt::format("a newer weir stored {} in {}, in format {}. Upgrade this host", what,
                      kMapTopic, version));
    }
    return read(object);
  } catch (const json::exception& error) {
    throw std::runtime_error(
        fmt::format("what {} has as {} is damaged: {}", kMapTopic, what, error.what()));
  }
}

// As {"orders":{"0":...}}.
template <typename Value>
json write_by_partition(const std::map<TopicPartition, Value>& values, auto write) {
  json topics = json::object();
  for (const auto& [partition, value] : values) {
    topics[partition.topic][std::to_string(partition.index)] = write(value);
  }
  return topics;
}

auto read_by_partition(const json& topics, auto read) {
  std::map<TopicPartition, decltype(read(topics))> values;
  for (const auto& [topic, partitions] : topics.get_ref<const json::object_t&>()) {
    for (const auto& [index, value] : partitions.template get_ref<const json::object_t&>()) {
      values[{topic, json::parse(index).template get<std::int32_t>()}] = read(value);
    }
  }
  return values;
}

json write_endpoint(const Endpoint& endpoint) {
  return {{"connectionString", endpoint.connection_string},
          {"keySerDe", endpoint.key_serde},
          {"payloadSerDe", endpoint.payload_serde}};
}

Endpoint read_endpoint(const json& object) {
  return {.connection_string = object.at("connectionString"),
          .key_serde = object.at("keySerDe"),
          .payload_serde = object.at("payloadSerDe")};
}

std::optional<std::int64_t> optional_field(const json& object, const char* name) {
  return object.contains(name) ? std::optional(object[name].get<std::int64_t>()) : std::nullopt;
}

}  // namespace

FailoverKeys::FailoverKeys(std::string_view group_id, std::string_view name)
    : definition(stream_prefix("stream", group_id, name)),
      promotion(stream_prefix("promotion", group_id, name)),
      groups(stream_prefix("group", group_id, name)),
      ends(stream_prefix("ends", group_id, name)) {}

std::string history_key(const CopyName& name) {
  return fmt::format("{}{}/{}/{}", group_prefix("history", name.group_id), name.source.topic,
                     name.source.index, name.destination_topic_id);
}

std::string_view name_of(GroupState state) {
  return kGroupStateNames.at(static_cast<std::size_t>(state));
}

std::string encode(const StreamDefinition& definition) {
  const Datastream& stream = definition.stream;
  return versioned({{"name", stream.name},
                    {"connectorName", stream.connector_name},
                    {"transportProviderName", stream.transport_name},
                    {"source", write_endpoint(stream.source)},
                    {"destination", write_endpoint(stream.destination)},
                    {"metadata", stream.metadata},
                    {"group", definition.group_id}});
}

StreamDefinition decode_definition(std::string_view text) {
  return read_versioned(text, "a datastream", [](const json& object) {
    return StreamDefinition{{.name = object.at("name"),
                             .connector_name = object.at("connectorName"),
                             .transport_name = object.at("transportProviderName"),
                             .source = read_endpoint(object.at("source")),
                             .destination = read_endpoint(object.at("destination")),
                             .metadata = object.at("metadata").get<Properties>()},
                            object.at("group")};
  });
}

std::string encode(const FollowedGroup& group) {
  const auto offset = [](const CommittedOffset& each) {
    return json::array({each.offset, each.metadata});
  };
  return versioned({{"source", write_by_partition(group.source, offset)},
                    {"written", write_by_partition(group.written, std::identity{})},
                    {"state", name_of(group.state)},
                    {"reason", group.reason},
                    {"refusal", group.refusal},
                    {"changedMs", group.changed_ms}});
}

FollowedGroup decode_followed_group(std::string_view text) {
  return read_versioned(text, "a consumer group", [](const json& object) {
    const auto offset = [](const json& each) { return CommittedOffset{each.at(0), each.at(1)}; };
    const auto list = [](const json& each) { return each.get<std::vector<std::int64_t>>(); };
    const auto* state = std::ranges::find(kGroupStateNames, object.at("state").get<std::string>());
    return FollowedGroup{read_by_partition(object.at("source"), offset),
                         read_by_partition(object.at("written"), list),
                         state == kGroupStateNames.end()
                             ? GroupState::kLeftAlone
                             : static_cast<GroupState>(state - kGroupStateNames.begin()),
                         object.at("reason"),
                         object.at("refusal"),
                         object.at("changedMs")};
  });
}

std::string encode(const SeenEnds& ends) {
  const auto row = [](const SeenEnd& each) { return json{each.end, each.position, each.seen_ms}; };
  return versioned({{"ends", write_by_partition(ends, row)}});
}

SeenEnds decode_seen_ends(std::string_view text) {
  return read_versioned(text, "the source's ends", [](const json& object) {
    return read_by_partition(object.at("ends"), [](const json& each) {
      return SeenEnd{each.at(0), each.at(1), each.at(2)};
    });
  });
}

std::string encode(const Promotion& promotion) {
  const auto end = [](const Promotion::End& each) {
    return json{{"topicId", each.topic_id}, {"offset", each.offset}};
  };
  const auto tail = [](const Promotion::Tail& each) {
    json object{{"savedEnd", each.saved_end}};
    if (each.rewrite_from) object["rewriteFrom"] = *each.rewrite_from;
    if (each.rewrite_cursor) object["rewriteCursor"] = *each.rewrite_cursor;
    return object;
  };
  return versioned({{"planned", promotion.planned},
                    {"timeMs", promotion.time_ms},
                    {"ends", write_by_partition(promotion.ends, end)},
                    {"tails", write_by_partition(promotion.tails, tail)}});
}

Promotion decode_promotion(std::string_view text) {
  return read_versioned(text, "a promotion", [](const json& object) {
    const auto end = [](const json& each) {
      return Promotion::End{each.at("topicId"), each.at("offset")};
    };
    const auto tail = [](const json& each) {
      return Promotion::Tail{each.at("savedEnd"), optional_field(each, "rewriteFrom"),
                             optional_field(each, "rewriteCursor")};
    };
    return Promotion{object.at("planned"), object.at("timeMs"),
                     read_by_partition(object.at("ends"), end),
                     read_by_partition(object.at("tails"), tail)};
  });
}

// Each offset is counted from the end of the run before, which keeps the numbers short.
std::string encode(const SharedHistory& history) {
  std::vector<std::int64_t> numbers;
  CopyMap::Run last;
  for (const CopyMap::Run& run : history.runs) {
    numbers.insert(numbers.end(), {run.source - last.source - last.length,
                                   run.destination - last.destination - last.length, run.length});
    last = run;
  }
  json object{{"fromStart", history.from_start}, {"runs", numbers}};
  for (const auto& [from, to] : history.stranded_at_source) {
    object["strandedAtSource"].push_back({from, to});
  }
  for (const auto& [from, to] : history.stranded_at_destination) {
    object["strandedAtDestination"].push_back({from, to});
  }
  return versioned(std::move(object));
}

SharedHistory decode_history(std::string_view text) {
  return read_versioned(text, "earlier offsets", [](const json& object) {
    SharedHistory history{.from_start = object.at("fromStart")};
    const json& numbers = object.at("runs");
    CopyMap::Run last;
    for (std::size_t at = 0; at < numbers.size(); at += 3) {
      last = {last.source + last.length + numbers.at(at).get<std::int64_t>(),
              last.destination + last.length + numbers.at(at + 1).get<std::int64_t>(),
              numbers.at(at + 2)};
      history.runs.push_back(last);
    }
    for (const json& range : object.value("strandedAtSource", json::array())) {
      history.stranded_at_source.push_back({range.at(0), range.at(1)});
    }
    for (const json& range : object.value("strandedAtDestination", json::array())) {
      history.stranded_at_destination.push_back({range.at(0), range.at(1)});
    }
    return history;
  });
}

SeenEnds last_seen_ends(const PersistedMap& store, const FailoverKeys& keys) {
  SeenEnds newest;
  for (const auto& [key, stored] : store.scan(keys.ends)) {
    for (const auto& [partition, seen] : decode_seen_ends(stored.value)) {
      SeenEnd& known = newest[partition];
      if (seen.seen_ms >= known.seen_ms) known = seen;
    }
  }
  return newest;
}

void store_value(PersistedMap& store, const std::string& key, const std::string& value) {
  if (const auto stored = store.get(key); stored && stored->value == value) return;
  update(store, key, [&](const auto&) { return value; });
}

}  // namespace weir::kafka
