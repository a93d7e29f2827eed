// kafka-log-dirs --describe.
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/json_readers.h"
#include "connectors/balancer/model/shared_volumes.h"

namespace weir::balancer::input {
namespace {

std::optional<std::int64_t> volume_bytes(Element dir, std::string_view key) {
  const auto value = find_member(dir, key);
  if (!value || as_number(*value) == -1) return std::nullopt;
  return as_bytes(*value);
}

// Returns its size.
std::int64_t read_log(Element entry, std::uint32_t location, Facts& facts) {
  const Element partition = member(entry, "partition");
  const auto name = to_partition_name(as_text(partition));
  if (!name) {
    refuse_value(partition, fmt::format("{} is not TOPIC-NUMBER. Save the output again, unchanged.",
                                        excerpt(as_text(partition))));
  }
  const auto future = find_member(entry, "isFuture");
  const std::int64_t bytes = as_bytes(member(entry, "size"), kMaxReplicaBytes);
  facts.logs[std::string(name->topic)].push_back(
      {name->index, location, bytes, future && as_boolean(*future)});
  return bytes;
}

void read_broker(Element entry, Facts& facts) {
  Broker broker{.id = as_broker_id(member(entry, "broker"))};
  std::vector<double> log_bytes;
  for (const Element dir : as_list(member(entry, "logDirs"))) {
    const std::string path(as_text(member(dir, "logDir")));
    if (path.empty())
      refuse_value(dir, "the directory has no path. Save the output again, unchanged.");
    if (path.starts_with("remote://")) continue;  // Redpanda's tiered storage.
    double& bytes = log_bytes.emplace_back();
    const auto error = find_member(dir, "error");
    if (error && !as_text(*error).empty()) {
      broker.log_dirs.push_back({.path = path, .failed = true});
      facts.warnings.push_back(fmt::format("{}: log directory {} of broker {} has failed: {}.",
                                           facts.source, path, broker.id, as_text(*error)));
      continue;
    }
    broker.log_dirs.push_back(
        {path, volume_bytes(dir, "totalBytes"), volume_bytes(dir, "usableBytes")});
    const std::uint32_t location = facts.add_log_location({broker.id, path});
    for (const Element log : as_list(member(dir, "partitions"))) {
      bytes += static_cast<double>(read_log(log, location, facts));
    }
  }
  split_reported_volumes(broker.log_dirs, log_bytes);
  facts.brokers.push_back({.broker = std::move(broker), .liveness = LivenessEvidence::kAlive});
}

}  // namespace

bool read_log_dirs(Element root, Facts& facts) {
  const auto first = first_item(root, "brokers");
  if (!first || !find_member(*first, "broker")) return false;
  require_version(root, 1);
  for (const Element broker : as_list(member(root, "brokers"))) read_broker(broker, facts);
  return true;
}

}  // namespace weir::balancer::input
