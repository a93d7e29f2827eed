// kafka-log-dirs --describe.
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/formats/input/readers.h"

namespace weir::balancer::input {
namespace {

std::optional<std::int64_t> volume_bytes(const JsonValue& dir, std::string_view key) {
  const auto value = dir.find(key);
  if (!value || value->number() == -1) return std::nullopt;
  return value->bytes();
}

Log read_log(const JsonValue& entry) {
  const JsonValue partition = entry.at("partition");
  const auto name = to_partition_name(partition.text());
  if (!name) {
    partition.refuse(fmt::format("{} is not TOPIC-NUMBER. Save the output again, unchanged.",
                                 excerpt(partition.text())));
  }
  const auto future = entry.find("isFuture");
  return {.topic = std::string(name->topic),
          .partition = name->index,
          .bytes = entry.at("size").bytes(kMaxReplicaBytes),
          .future = future && future->boolean()};
}

void read_broker(const JsonValue& entry, Facts& facts) {
  Broker broker{.id = entry.at("broker").broker_id()};
  for (const JsonValue& dir : entry.at("logDirs").items()) {
    const std::string path(dir.at("logDir").text());
    if (path.empty()) dir.refuse("the directory has no path. Save the output again, unchanged.");
    if (path.starts_with("remote://")) continue;  // Redpanda's tiered storage.
    const auto error = dir.find("error");
    if (error && !error->text().empty()) {
      broker.log_dirs.push_back({.path = path, .failed = true});
      facts.warnings.push_back(fmt::format("{}: log directory {} of broker {} has failed: {}.",
                                           facts.source, path, broker.id, error->text()));
      continue;
    }
    broker.log_dirs.push_back(
        {path, volume_bytes(dir, "totalBytes"), volume_bytes(dir, "usableBytes")});
    Logs& logs = facts.logs.emplace_back(Logs{broker.id, path});
    for (const JsonValue& log : dir.at("partitions").items()) logs.logs.push_back(read_log(log));
  }
  facts.brokers.push_back({.broker = std::move(broker), .sign = Sign::kAlive});
}

}  // namespace

bool read_log_dirs(const JsonValue& root, Facts& facts) {
  const auto first = root.first_of("brokers");
  if (!first || !first->find("broker")) return false;
  root.require_version(1);
  for (const JsonValue& broker : root.at("brokers").items()) read_broker(broker, facts);
  return true;
}

}  // namespace weir::balancer::input
