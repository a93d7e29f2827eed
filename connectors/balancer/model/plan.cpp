#include "connectors/balancer/model/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "connectors/balancer/model/find_sorted.h"

namespace weir::balancer {
namespace {

// FNV-1a, fed with fixed-width little-endian numbers so that an id is the same on every machine.
class Hash {
 public:
  void add(std::int64_t number) {
    for (int shift = 0; shift < 64; shift += 8)
      add_byte(static_cast<std::uint8_t>(number >> shift));
  }
  void add(std::string_view text) {
    add(std::ssize(text));
    for (const char c : text) add_byte(static_cast<std::uint8_t>(c));
  }
  void add(const BrokerList& brokers) {
    add(std::ssize(brokers));
    for (const BrokerId id : brokers) add(format_as(id));
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  void add_byte(std::uint8_t byte) { value_ = (value_ ^ byte) * 0x100000001b3; }

  std::uint64_t value_ = 0xcbf29ce484222325;
};

void use_space(Broker* broker, std::string_view dir, std::int64_t bytes) {
  if (broker == nullptr) return;
  if (broker->free_bytes) *broker->free_bytes -= bytes;
  for (LogDir& each : broker->log_dirs) {
    const bool holds_it = each.path == dir || broker->log_dirs.size() == 1;
    if (holds_it && each.free_bytes) *each.free_bytes -= bytes;
  }
}

// Adds the partition's replicas to their disks, or with a sign of -1 takes them off.
void account(std::vector<Broker>& brokers, const Partition& partition, int sign) {
  for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
    use_space(find_sorted(brokers, &Broker::id, partition.replicas[at]),
              at < partition.log_dirs.size() ? partition.log_dirs[at] : "",
              sign * partition.replica_size(at).value_or(0));
  }
}

std::string dir_after(const Partition& old, std::size_t old_at, const PlanEntry& entry,
                      std::size_t at, const Broker* broker) {
  if (at < entry.log_dirs.size() && entry.log_dirs[at] != "any") return entry.log_dirs[at];
  if (old_at < old.log_dirs.size()) return old.log_dirs[old_at];
  return broker != nullptr && broker->log_dirs.size() == 1 ? broker->log_dirs[0].path : "";
}

Partition changed(const Partition& old, const PlanEntry& entry, std::vector<Broker>& brokers) {
  Partition result = old;
  result.replicas = entry.replicas;
  result.replica_size_bytes.clear();
  result.log_dirs.clear();
  erase_if(result.offline,
           [&](BrokerId id) { return std::ranges::count(entry.replicas, id) == 0; });
  BrokerList live;
  for (std::size_t at = 0; at < entry.replicas.size(); ++at) {
    const BrokerId id = entry.replicas[at];
    const Broker* broker = find_sorted(brokers, &Broker::id, id);
    const std::size_t old_at = std::ranges::find(old.replicas, id) - old.replicas.begin();
    if (broker != nullptr && broker->alive && !old.on_failed_disk(id)) live.push_back(id);
    if (!old.replica_size_bytes.empty()) {
      const bool stays = old_at < old.replica_size_bytes.size();
      result.replica_size_bytes.push_back(stays ? old.replica_size_bytes[old_at] : old.size_bytes);
    }
    if (!old.log_dirs.empty() || !entry.log_dirs.empty()) {
      result.log_dirs.push_back(dir_after(old, old_at, entry, at, broker));
    }
  }
  if (old.leader && !live.empty()) result.leader = live.front();
  if (old.isr) result.isr = std::move(live);
  return result;
}

}  // namespace

std::string plan_id(const std::vector<PlanEntry>& entries) {
  Hash hash;
  for (const PlanEntry& entry : entries) {
    hash.add(entry.topic);
    hash.add(entry.partition);
    hash.add(entry.replicas);
    hash.add(std::ssize(entry.log_dirs));
    for (const std::string& dir : entry.log_dirs) hash.add(dir);
  }
  return fmt::format("{:016x}", hash.value());
}

Snapshot apply_plan(Snapshot snapshot, const std::vector<PlanEntry>& entries) {
  for (const PlanEntry& entry : entries) {
    Topic* topic = find_sorted(snapshot.topics, &Topic::name, entry.topic);
    if (topic == nullptr) continue;
    Partition* partition = find_sorted(topic->partitions, &Partition::index, entry.partition);
    if (partition == nullptr) continue;
    account(snapshot.brokers, *partition, -1);
    *partition = changed(*partition, entry, snapshot.brokers);
    account(snapshot.brokers, *partition, +1);
  }
  return snapshot;
}

}  // namespace weir::balancer
