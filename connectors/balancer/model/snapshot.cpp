#include "connectors/balancer/model/snapshot.h"

#include <algorithm>
#include <functional>
#include <future>
#include <map>
#include <ostream>
#include <set>
#include <span>

#include <fmt/format.h>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/failed_disks.h"
#include "connectors/balancer/model/find_sorted.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// A cluster's bytes must add up in 63 bits, with room for the copies that a plan adds.
constexpr double kMaxClusterBytes = 0x1p61;

// Sorts by `key`, and returns an item whose key occurs twice, if there is one.
template <class Item, class Key>
const Item* sort_and_find_repeat(std::vector<Item>& items, Key Item::* key) {
  if (std::ranges::adjacent_find(items, std::greater_equal<>{}, key) == items.end()) return nullptr;
  std::ranges::sort(items, {}, key);
  const auto repeat = std::ranges::adjacent_find(items, {}, key);
  return repeat == items.end() ? nullptr : &*repeat;
}

// Elastic file systems report exabytes, which says nothing about how full they may get.
void clear_if_unbounded(auto& disk) {
  if (disk.capacity_bytes > kMaxDiskBytes || disk.free_bytes > kMaxDiskBytes) {
    disk.capacity_bytes = disk.free_bytes = std::nullopt;
  }
}

// Unknown unless every working directory has the figure.
std::optional<std::int64_t> sum_of_dirs(const Broker& broker,
                                        std::optional<std::int64_t> LogDir::* figure) {
  std::optional<std::int64_t> sum;
  for (const LogDir& dir : broker.log_dirs) {
    if (dir.failed) continue;
    if (!(dir.*figure) || sum > kMaxDiskBytes) return std::nullopt;
    sum = sum.value_or(0) + *(dir.*figure);
  }
  return sum;
}

void normalize_broker(Broker& broker) {
  if (const LogDir* repeat = sort_and_find_repeat(broker.log_dirs, &LogDir::path)) {
    throw InputError(fmt::format("broker {} lists the log directory {} twice. Keep one of them.",
                                 broker.id, repeat->path));
  }
  for (LogDir& dir : broker.log_dirs) clear_if_unbounded(dir);
  const auto capacity = sum_of_dirs(broker, &LogDir::capacity_bytes);
  const auto free = sum_of_dirs(broker, &LogDir::free_bytes);
  if (capacity && free && broker.capacity_bytes > capacity) {  // Not for a declared size alone.
    broker.capacity_bytes = capacity;
    broker.free_bytes = std::min(*free, broker.free_bytes.value_or(*free));
  }
  if (!broker.capacity_bytes) broker.capacity_bytes = capacity;
  if (!broker.free_bytes) broker.free_bytes = free;
  clear_if_unbounded(broker);
}

void normalize_partition(const Topic& topic, Partition& partition) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("partition {}-{} {}", topic.name, partition.index, cause));
  };
  const std::size_t factor = partition.replicas.size();
  if (factor == 0) refuse("has no replicas. List the brokers that hold it.");
  if (const auto repeat = repeated_broker(partition.replicas)) {
    refuse(fmt::format("lists broker {} twice. A broker holds one replica at most.", *repeat));
  }
  const auto check_length = [&](std::size_t length, std::string_view what) {
    if (length == 0 || length == factor) return;
    refuse(fmt::format("has {} replicas but {} {}. Give one for each replica, in the same order.",
                       factor, length, what));
  };
  check_length(partition.replica_size_bytes.size(), "replica sizes");
  check_length(partition.log_dirs.size(), "log directories");
  for (const auto& size : partition.replica_size_bytes) {
    partition.size_bytes = std::max(partition.size_bytes, size);
  }
}

// The bytes of one broker's logs.
struct Logs {
  std::int64_t bytes = 0;
  std::map<std::string_view, std::int64_t> by_dir;
  bool any_sized = false;
  bool any_unsized = false;

  [[nodiscard]] std::optional<std::int64_t> room(std::int64_t capacity, std::int64_t used) const {
    if (used > capacity || (any_unsized && !any_sized)) return std::nullopt;
    return capacity - used;
  }
};

void set_capacity(Broker& broker, Logs& logs, std::int64_t capacity) {
  std::int64_t unplaced = logs.bytes + broker.hidden_bytes;
  broker.capacity_bytes = capacity;
  broker.free_bytes = logs.room(capacity, unplaced);
  const auto working = std::ranges::count(broker.log_dirs, false, &LogDir::failed);
  for (const LogDir& dir : broker.log_dirs) unplaced -= dir.failed ? 0 : logs.by_dir[dir.path];
  for (LogDir& dir : broker.log_dirs) {
    if (dir.failed) continue;
    dir.shared_by = 0;
    dir.capacity_bytes = capacity / working;
    dir.free_bytes = logs.room(capacity / working, logs.by_dir[dir.path] + unplaced / working);
  }
}

struct Holdings {
  std::set<BrokerId> unlisted;  // Brokers that only a replica list names.
  double bytes = 0;
};

Holdings normalize_topics(const Snapshot& snapshot, std::span<Topic> topics) {
  const BrokerLookup known(snapshot.brokers);
  const bool any_failed = std::ranges::any_of(snapshot.brokers, has_failed_disk);
  std::set<BrokerId> unlisted;
  double bytes = 0;
  for (Topic& topic : topics) {
    if (const Partition* repeat = sort_and_find_repeat(topic.partitions, &Partition::index)) {
      throw InputError(fmt::format("partition {}-{} is listed twice. Keep one of them.", topic.name,
                                   repeat->index));
    }
    for (Partition& partition : topic.partitions) {
      normalize_partition(topic, partition);
      if (any_failed || !partition.offline.empty()) {
        partition.offline = offline_replicas(snapshot, partition);
      }
      for (const BrokerId id : partition.replicas) {
        if (known.find(id) == BrokerLookup::kNone) unlisted.insert(id);
        bytes += static_cast<double>(partition.size_bytes.value_or(0));
      }
    }
  }
  return {std::move(unlisted), bytes};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, BrokerId id) { return out << format_as(id); }

const Broker* Snapshot::find_broker(BrokerId id) const {
  return find_sorted(brokers, &Broker::id, id);
}

const Topic* Snapshot::find_topic(std::string_view name) const {
  return find_sorted(topics, &Topic::name, name);
}

const Partition* Snapshot::find_partition(std::string_view topic, std::int32_t index) const {
  const Topic* found = find_topic(topic);
  return found != nullptr ? found->find_partition(index) : nullptr;
}

bool Snapshot::is_live(const Partition& partition, BrokerId id) const {
  const Broker* broker = find_broker(id);
  return broker != nullptr && broker->alive && !partition.on_failed_disk(id);
}

const Partition* Topic::find_partition(std::int32_t index) const {
  const auto usual = static_cast<std::size_t>(index);
  if (usual < partitions.size() && partitions[usual].index == index) return &partitions[usual];
  return find_sorted(partitions, &Partition::index, index);
}

std::optional<BrokerId> repeated_broker(const BrokerList& brokers) {
  constexpr std::size_t kShort = 16;
  if (brokers.size() > kShort) {
    BrokerList sorted = brokers;
    std::ranges::sort(sorted);
    const auto repeat = std::ranges::adjacent_find(sorted);
    return repeat == sorted.end() ? std::nullopt : std::optional(*repeat);
  }
  for (std::size_t i = 1; i < brokers.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (brokers[i] == brokers[j]) return brokers[i];
    }
  }
  return std::nullopt;
}

void normalize(Snapshot& snapshot) {
  if (const Broker* repeat = sort_and_find_repeat(snapshot.brokers, &Broker::id)) {
    throw InputError(fmt::format("broker {} is listed twice. Keep one of them.", repeat->id));
  }
  if (const Topic* repeat = sort_and_find_repeat(snapshot.topics, &Topic::name)) {
    throw InputError(fmt::format("topic {} is listed twice. Keep one of them.", repeat->name));
  }
  for (Broker& broker : snapshot.brokers) normalize_broker(broker);

  // A very large cluster's partitions do not fit in a cache, so a second core halves the wait.
  constexpr std::size_t kManyTopics = 1000;
  const std::span topics(snapshot.topics);
  const std::size_t shared = topics.size() < kManyTopics ? 0 : topics.size() / 2;
  std::future<Holdings> later =
      std::async(shared == 0 ? std::launch::deferred : std::launch::async | std::launch::deferred,
                 [&] { return normalize_topics(snapshot, topics.last(shared)); });
  auto [unlisted, bytes] = normalize_topics(snapshot, topics.first(topics.size() - shared));
  Holdings rest = later.get();
  unlisted.merge(rest.unlisted);
  bytes += rest.bytes;
  if (bytes > kMaxClusterBytes) {
    throw InputError("the partitions' sizes add up to over 2 EiB. Check that they are in bytes.");
  }
  if (unlisted.empty()) return;
  for (const BrokerId id : unlisted) snapshot.brokers.push_back({.id = id, .alive = false});
  std::ranges::sort(snapshot.brokers, {}, &Broker::id);
}

std::int64_t working_part(const Broker& broker, std::int64_t capacity_bytes) {
  const auto working = std::ranges::count(broker.log_dirs, false, &LogDir::failed);
  if (working == 0 || working == std::ssize(broker.log_dirs)) return capacity_bytes;
  return capacity_bytes / std::ssize(broker.log_dirs) * working;
}

void assume_capacity(Snapshot& snapshot, std::int64_t capacity_bytes) {
  assume_capacities(snapshot, std::vector(snapshot.brokers.size(), capacity_bytes));
}

void assume_capacities(Snapshot& snapshot, const std::vector<std::int64_t>& capacities) {
  const BrokerLookup index(snapshot.brokers);
  std::vector<Logs> logs(snapshot.brokers.size());
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        Logs& held = logs.at(index.find(partition.replicas[i]));
        if (partition.on_failed_disk(partition.replicas[i])) continue;
        const auto size = partition.replica_size(i);
        (size ? held.any_sized : held.any_unsized) = true;
        held.bytes += size.value_or(0);
        if (!partition.log_dirs.empty()) held.by_dir[partition.log_dirs[i]] += size.value_or(0);
      }
    }
  }
  for (std::size_t i = 0; i < logs.size(); ++i) {
    set_capacity(snapshot.brokers[i], logs[i], capacities[i]);
  }
}

}  // namespace weir::balancer
