#include "connectors/balancer/executor/executor_record.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kPrefix = "executor/";

struct Known {
  std::string events;      // The address of its topic.
  bool successor = false;  // Of an executor that this store does not know.
  std::string ruling;      // The key that it last used.
};

std::string encode(const Known& known) {
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("version", kFormatVersion).field("events", known.events);
  return out.field("successor", known.successor).known("ruling", known.ruling).close('}').finish();
}

Known decode(std::string_view key, const std::string& value) {
  return read_stored(value, key, kFormatVersion, [](const nlohmann::json& json) {
    return Known{.events = json.at("events").get<std::string>(),
                 .successor = json.at("successor").get<bool>(),
                 .ruling = json.value("ruling", "")};
  });
}

}  // namespace

ExecutorRecord::ExecutorRecord(const ExecutorDeployment& deployment)
    : ExecutorRecord(
          deployment.context.store("", StoreAccess::kReadWrite), deployment.context.cluster_name(),
          deployment.name,
          fmt::format("{}/{}", deployment.events.cluster.address(), deployment.events.topic)) {}

ExecutorRecord::ExecutorRecord(std::shared_ptr<PersistedMap> store, std::string_view host_cluster,
                               std::string_view datastream, std::string events)
    : store_(std::move(store)),
      key_(fmt::format("{}{}/{}", kPrefix, host_cluster, datastream)),
      events_(std::move(events)) {}

void ExecutorRecord::note_deployment(bool restored, bool events_used) {
  store_->sync();
  if (store_->get(key_)) return;
  const auto used_the_topic = [&](const auto& entry) {
    const Known other = decode(entry.first, entry.second.value);
    return other.events == events_ && !other.successor;
  };
  const bool successor =
      restored || (events_used && std::ranges::none_of(store_->scan(kPrefix), used_the_topic));
  update(*store_, key_, [&](const std::optional<std::string>& stored) {
    return stored.value_or(encode({.events = events_, .successor = successor}));
  });
}

bool ExecutorRecord::expects_ruling(const std::string& ruling_key) const {
  store_->sync();
  const std::optional<Stored> stored = store_->get(key_);
  if (!stored) return false;  // The first release deployed it, and this store has its datastream.
  const Known known = decode(key_, stored->value);
  return known.ruling.empty() ? known.successor : known.ruling == ruling_key;
}

void ExecutorRecord::note_ruling(const std::string& ruling_key) {
  update(*store_, key_, [&](const std::optional<std::string>& stored) {
    Known known = stored ? decode(key_, *stored) : Known{.events = events_};
    known.ruling = ruling_key;
    return encode(known);
  });
}

}  // namespace weir::balancer
