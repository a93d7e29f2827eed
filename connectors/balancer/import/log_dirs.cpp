// kafka-log-dirs --describe.
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/model/shared_volumes.h"

namespace weir::balancer::input {
namespace {

std::optional<std::int64_t> volume_bytes(const JsonValue& dir, std::string_view key) {
  const auto value = dir.find(key);
  if (!value || value->number() == -1) return std::nullopt;
  return value->bytes();
}

// Returns its size.
std::int64_t read_log(const JsonValue& entry, std::uint32_t holder, Facts& facts) {
  const JsonValue partition = entry.at("partition");
  const auto name = to_partition_name(partition.text());
  if (!name) {
    partition.refuse(fmt::format("{} is not TOPIC-NUMBER. Save the output again, unchanged.",
                                 excerpt(partition.text())));
  }
  const auto future = entry.find("isFuture");
  const std::int64_t bytes = entry.at("size").bytes(kMaxReplicaBytes);
  facts.logs[std::string(name->topic)].push_back(
      {name->index, holder, bytes, future && future->boolean()});
  return bytes;
}

void read_broker(const JsonValue& entry, Facts& facts) {
  Broker broker{.id = entry.at("broker").broker_id()};
  std::vector<double> log_bytes;
  for (const JsonValue& dir : entry.at("logDirs").items()) {
    const std::string path(dir.at("logDir").text());
    if (path.empty()) dir.refuse("the directory has no path. Save the output again, unchanged.");
    if (path.starts_with("remote://")) continue;  // Redpanda's tiered storage.
    double& bytes = log_bytes.emplace_back();
    const auto error = dir.find("error");
    if (error && !error->text().empty()) {
      broker.log_dirs.push_back({.path = path, .failed = true});
      facts.warnings.push_back(fmt::format("{}: log directory {} of broker {} has failed: {}.",
                                           facts.source, path, broker.id, error->text()));
      continue;
    }
    broker.log_dirs.push_back(
        {path, volume_bytes(dir, "totalBytes"), volume_bytes(dir, "usableBytes")});
    const std::uint32_t holder = facts.add_holder({broker.id, path});
    for (const JsonValue& log : dir.at("partitions").items()) {
      bytes += static_cast<double>(read_log(log, holder, facts));
    }
  }
  split_reported_volumes(broker.log_dirs, log_bytes);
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
