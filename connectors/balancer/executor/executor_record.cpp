#include "connectors/balancer/executor/executor_record.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kPrefix = "executor/";

struct StoredExecutor {
  std::string events;      // The address of its topic.
  bool successor = false;  // Of an executor that this store does not know.
  std::string decision;    // The key that it last used.
};

std::string encode(const StoredExecutor& known) {
  OrderedJson value{
      {"version", kFormatVersion}, {"events", known.events}, {"successor", known.successor}};
  if (!known.decision.empty()) value["ruling"] = known.decision;
  return json_text(value);
}

StoredExecutor decode(std::string_view key, const std::string& value) {
  return read_stored(value, key, kFormatVersion, [](const nlohmann::json& json) {
    return StoredExecutor{.events = json.at("events").get<std::string>(),
                          .successor = json.at("successor").get<bool>(),
                          .decision = json.value("ruling", "")};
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
    const StoredExecutor other = decode(entry.first, entry.second.value);
    return other.events == events_ && !other.successor;
  };
  const bool successor =
      restored || (events_used && std::ranges::none_of(store_->scan(kPrefix), used_the_topic));
  update(*store_, key_, [&](const std::optional<std::string>& stored) {
    return stored.value_or(encode({.events = events_, .successor = successor}));
  });
}

bool ExecutorRecord::expects_decision(const std::string& decision_key) const {
  store_->sync();
  const std::optional<Stored> stored = store_->get(key_);
  if (!stored) return false;  // The first release deployed it, and this store has its datastream.
  const StoredExecutor known = decode(key_, stored->value);
  return known.decision.empty() ? known.successor : known.decision == decision_key;
}

void ExecutorRecord::note_decision(const std::string& decision_key) {
  update(*store_, key_, [&](const std::optional<std::string>& stored) {
    StoredExecutor known = stored ? decode(key_, *stored) : StoredExecutor{.events = events_};
    known.decision = decision_key;
    return encode(known);
  });
}

}  // namespace weir::balancer
