#include "connectors/balancer/capacity/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/text.h"
#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/cpu_load.h"
#include "connectors/balancer/model/median.h"
#include "weir/errors.h"

namespace weir::balancer::capacity {
namespace {

constexpr double kSimilarSizes = 1.1;
constexpr double kSameSizes = 1.02;
constexpr double kMostInAll =
    0x1p56;  // Of one replica of each partition, so that no sum overflows.

struct Average {
  double sum = 0;
  std::int64_t count = 0;
  void add(const auto& figure) {
    sum += static_cast<double>(figure.value_or(0));
    count += figure ? 1 : 0;
  }
  [[nodiscard]] double value() const { return sum / static_cast<double>(count); }
};

// Grows one figure of every partition. One that lacks it gets its topic's mean, or the cluster's.
// Returns whether any has it.
template <class Figure>
bool grow(std::vector<Topic>& topics, double growth, Figure figure, std::string_view what,
          PoolCapacity& report) {
  Average all;
  for (Topic& topic : topics) {
    for (Partition& partition : topic.partitions) all.add(figure(partition));
  }
  if (all.count == 0) return false;
  if (all.sum * (1 + growth) > kMostInAll)
    throw InputError(
        "with that growth the cluster would have over 64 PiB. Give a smaller --growth.");
  std::int64_t estimated = 0;
  for (Topic& topic : topics) {
    Average own;
    for (Partition& partition : topic.partitions) own.add(figure(partition));
    estimated += std::ssize(topic.partitions) - own.count;
    for (Partition& partition : topic.partitions) {
      auto& value = figure(partition);
      const double now = value ? static_cast<double>(*value) : (own.count > 0 ? own : all).value();
      value = static_cast<std::remove_cvref_t<decltype(*value)>>(now * (1 + growth));
    }
  }
  if (estimated > 0) {
    report.notes.push_back(
        fmt::format("The {} unknown for {}. Each counts as the mean of its topic, or else of all.",
                    what, count_of(estimated, "partition")));
  }
  return true;
}

void add_topics(const Snapshot& snapshot, double growth, Workload& work, PoolCapacity& report) {
  for (const Topic& topic : snapshot.topics) {
    if (topic.partitions.empty()) continue;
    Topic& copy = work.topics.emplace_back(Topic{.name = topic.name});
    if (topic.requests_per_sec) copy.requests_per_sec = *topic.requests_per_sec * (1 + growth);
    for (const Partition& partition : topic.partitions) {
      const std::ptrdiff_t factor = std::ssize(partition.replicas) - std::ssize(partition.removing);
      copy.partitions.push_back({.index = partition.index,
                                 .replicas = BrokerList(std::max<std::ptrdiff_t>(1, factor)),
                                 .size_bytes = partition.size_bytes,
                                 .rates = partition.rates});
    }
  }
  const auto size = [](Partition& each) -> auto& { return each.size_bytes; };
  const auto rate = [](ResourceId resource) {
    return [=](Partition& each) -> auto& { return each.rates[resource]; };
  };
  work.measured[kDiskSpace] = grow(work.topics, growth, size, "size is", report);
  work.measured[kInbound] = grow(work.topics, growth, rate(kNetworkIn), "bytes in are", report);
  work.measured[kOutbound] =
      grow(work.topics, growth, rate(kNetworkOut), "bytes out are", report) &&
      work.measured[kInbound];
  work.measured[kCores] = snapshot.cpu && snapshot.cpu->costs && work.measured[kInbound];
  work.measured[kReplicaPlaces] = true;
  if (work.measured[kCores]) work.cpu = snapshot.cpu;
}

// A leader whose followers may be elsewhere is a partition of one replica that also sends to them.
void keep_to(const Pool& pool, std::vector<Topic>& topics) {
  std::erase_if(topics, [&](const Topic& topic) { return !pool.topics.contains(topic.name); });
  for (Topic& topic : topics) {
    if (pool.topics.at(topic.name) != Pool::Part::kLeaders) continue;
    const TopicWork work(topic);
    for (Partition& partition : topic.partitions) {
      if (partition.rates[kNetworkIn]) {
        partition.rates[kNetworkOut] =
            work.of_leader(partition, partition.replicas.size())[kBytesSent];
      }
      partition.replicas.resize(1);
    }
  }
}

struct SizedBroker {
  bool alive = true;
  std::string_view rack;
  Amounts size;
  std::optional<double> other_bytes;  // Used, and no log.
  std::vector<double> disks;          // As in Workload.
};

// Each directory's part of what the working ones hold. A failed disk will be replaced, so it counts
// as their mean. A removed one has no part.
std::vector<double> parts_of_dirs(const Broker& broker, const DirSet& removed) {
  Average working;
  bool all_known = true;
  for (const LogDir& dir : broker.log_dirs) {
    if (dir.failed) continue;
    working.add(std::optional(dir.capacity_bytes.value_or(0)));
    all_known &= dir.capacity_bytes > 0;
  }
  std::vector<double> parts;
  for (const LogDir& dir : broker.log_dirs) {
    if (working.count == 0 || has_dir(removed, broker.id, dir.path)) continue;
    parts.push_back(all_known && !dir.failed
                        ? static_cast<double>(dir.capacity_bytes.value_or(0)) / working.sum
                        : 1 / static_cast<double>(working.count));
  }
  return parts.empty() ? std::vector{1.0} : parts;
}

std::vector<SizedBroker> sized_brokers(const Snapshot& snapshot, const Pool& pool,
                                       const DirSet& removed_dirs) {
  const BrokerLookup lookup(snapshot.brokers);
  std::vector<double> logs(snapshot.brokers.size());
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.replicas.size(); ++at)
        logs[lookup.find(partition.replicas[at])] +=
            static_cast<double>(partition.replica_size(at).value_or(0));
    }
  }
  std::vector<SizedBroker> brokers;
  for (const Broker& broker : pool.brokers) {
    const double in_logs = logs[lookup.find(broker.id)] + static_cast<double>(broker.hidden_bytes);
    SizedBroker& sized = brokers.emplace_back(
        SizedBroker{.alive = broker.alive,
                    .rack = broker.rack,
                    .size = {broker.capacity_bytes, broker.rate_capacities[kNetworkIn],
                             broker.rate_capacities[kNetworkOut], broker.cpu.capacity_cores},
                    .disks = parts_of_dirs(broker, removed_dirs)});
    auto& disk = sized.size[kDiskSpace];
    if (broker.free_bytes) {
      const double for_logs = in_logs + static_cast<double>(*broker.free_bytes);
      disk = disk.value_or(for_logs);
      sized.other_bytes = std::max(0.0, *disk - for_logs);
    }
    const double kept = std::accumulate(sized.disks.begin(), sized.disks.end(), 0.0);
    for (double& part : sized.disks) part /= kept;
    if (disk) disk = std::round(*disk * kept);
    if (std::ranges::any_of(broker.log_dirs, [](const LogDir& dir) { return dir.shared_by > 1; }))
      sized.disks = {1};
    if (disk == 0) disk.reset();
  }
  return brokers;
}

void add_broker_size(const std::vector<SizedBroker>& brokers, Workload& work,
                     PoolCapacity& report) {
  for (const Supply supply : kSupplies) {
    const auto size = [&](const SizedBroker& each) {
      return each.size[supply] > 0 ? each.size[supply] : std::nullopt;
    };
    const auto usual = work.broker_size[supply] = median_of_live(brokers, size);
    const auto differs = [&](const SizedBroker& each) {
      return each.alive && size(each) &&
             (*size(each) > *usual * kSimilarSizes || *size(each) * kSimilarSizes < *usual);
    };
    if (!usual || std::ranges::none_of(brokers, differs)) continue;
    report.notes.push_back(
        fmt::format("The brokers differ in {}. The counts are for the median, {}.",
                    name_of(kSupplyGoals[supply]), format_amount(supply, *usual)));
  }
  const auto usual = std::ranges::find_if(brokers, [&](const SizedBroker& each) {
    return each.alive && each.size[kDiskSpace] == work.broker_size[kDiskSpace];
  });
  if (usual != brokers.end()) work.disks = usual->disks;
  work.per_broker[kDiskSpace] = median_of_live(brokers, &SizedBroker::other_bytes).value_or(0);
  for (const SizedBroker& broker : brokers) {
    const auto is_smaller = [&](Supply supply) {
      const double size = broker.size[supply].value_or(0);
      return work.limit(supply) && size > 0 && size * kSameSizes < work.broker_size[supply];
    };
    if (broker.alive && std::ranges::none_of(kSupplies, is_smaller))
      ++work.full_sized[std::string(broker.rack)];
  }
  if (work.measured[kCores] && work.broker_size[kCores] == 1) {
    report.notes.emplace_back(
        "With Cruise Control's reporter and no capacity.json, one core stands for all of a present "
        "broker's.");
  }
}

void name_unknowns(const Snapshot& snapshot, const Workload& work, PoolCapacity& report) {
  constexpr std::string_view kNoNetwork =
      "the network capacity is unknown. Cruise Control's capacity.json or a snapshot gives it";
  const std::array<std::string, kSupplies.size()> no_load{
      "no partition has a size", "the bytes in are unknown. A metrics topic has them",
      "what consumers read is unknown. A metrics topic has it from Prometheus or Cruise Control",
      snapshot.cpu && snapshot.cpu->costs ? "the bytes in are unknown" : why_cpu_is_off(snapshot)};
  constexpr std::array<std::string_view, kSupplies.size()> kNoSize{
      "the disks' size is unknown. --capacity gives it", kNoNetwork, kNoNetwork,
      "the brokers' cores are unknown", "no limit is given. --max-replicas gives one"};
  for (const Supply supply : kSupplies) {
    if (!work.limit(supply))
      report.unknown[supply] = work.measured[supply] ? kNoSize[supply] : no_load[supply];
  }
}

}  // namespace

Workload workload_of(const Snapshot& snapshot, const Pool& pool, const DirSet& removed_dirs,
                     const CapacityRequest& request, PoolCapacity& report) {
  Workload work{.racks = Racks(pool.brokers),
                .usable = {request.max_disk, request.max_use, request.max_use, request.max_use, 1}};
  add_topics(snapshot, request.growth, work, report);
  keep_to(pool, work.topics);
  add_broker_size(sized_brokers(snapshot, pool, removed_dirs), work, report);
  work.broker_size[kReplicaPlaces] = request.max_replicas;
  work.per_broker[kCores] = typical_cpu({.brokers = pool.brokers}).fixed_cores.value_or(0);
  for (const Broker& broker : pool.pins.empty() ? snapshot.brokers : pool.brokers) {
    work.hidden[kDiskSpace] += static_cast<double>(broker.hidden_bytes) * (1 + request.growth);
    work.hidden[kReplicaPlaces] += static_cast<double>(broker.hidden_replicas);
  }
  if (work.hidden[kReplicaPlaces] > 0) {
    report.notes.push_back(fmt::format(
        "{} of no known partition count as spread evenly, and their traffic is unknown.",
        count_of(std::llround(work.hidden[kReplicaPlaces]), "log")));
  }
  name_unknowns(snapshot, work, report);
  if (!work.measured[kDiskSpace] && !work.measured[kInbound] && !request.max_replicas) {
    throw InputError(
        "the input has no sizes and no traffic. Add the output of `kafka-log-dirs --describe`, or "
        "--bootstrap-server.");
  }
  return work;
}

}  // namespace weir::balancer::capacity
