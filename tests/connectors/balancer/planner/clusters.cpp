#include "tests/connectors/balancer/planner/clusters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace weir::balancer::testing {
namespace {

template <typename Item>
Item any_of(SeededRandom& rng, const std::vector<Item>& items) {
  return items[rng.between(0, static_cast<int>(items.size()) - 1)];
}

// Distinct brokers, the low ids more often. `careful` spreads them over the racks.
std::vector<int> place(SeededRandom& rng, const std::vector<Broker>& brokers, int factor,
                       bool careful) {
  std::vector<int> replicas;
  std::multiset<std::string> racks;
  std::vector<Broker> left = brokers;
  while (std::ssize(replicas) < factor && !left.empty()) {
    const int last = static_cast<int>(left.size()) - 1;
    auto chosen = left.begin() + std::min(rng.between(0, last), rng.between(0, 2 * last));
    for (auto other = left.begin(); careful && other != left.end(); ++other) {
      if (racks.count(other->rack) < racks.count(chosen->rack)) chosen = other;
    }
    replicas.push_back(format_as(chosen->id));
    racks.insert(chosen->rack);
    left.erase(chosen);
  }
  return replicas;
}

void add_traffic(SeededRandom& rng, Partition& partition) {
  const std::int64_t rate = rng.skewed(partition.size_bytes.value_or(kGiB) / 10'000);
  partition.rates[kNetworkIn] = rate;
  partition.rates[kNetworkOut] = rate * rng.between(0, 3);
}

void vary_replica_sizes(SeededRandom& rng, Partition& partition) {
  for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
    partition.replica_size_bytes.emplace_back(*partition.size_bytes *
                                              (at == 0 ? 10 : rng.between(5, 10)) / 10);
  }
}

void add_awkward_topics(SeededRandom& rng, Snapshot& snapshot) {
  const bool careless = rng.one_in(4);
  const bool sizeless = rng.one_in(12);
  const bool some_sizeless = rng.one_in(6);
  const bool uneven = rng.one_in(4);
  const bool traffic = rng.one_in(2);
  const int factor = rng.one_in(2) ? rng.between(1, 4) : 0;
  std::vector<Broker> holders = snapshot.brokers;
  if (holders.size() > 2 && rng.one_in(3)) holders.pop_back();
  if (rng.one_in(10)) holders.push_back({.id = BrokerId{7'000'000}});  // Known from lists alone.
  for (int topic = rng.one_in(25) ? 0 : rng.between(1, 5); topic > 0; --topic) {
    const int replicas = factor > 0 ? factor : rng.between(1, 4);
    const std::int64_t typical = rng.one_in(6) ? 0 : rng.skewed(kGiB);
    for (int count = rng.between(1, 10); count > 0; --count) {
      Partition& partition = add(snapshot, "t" + std::to_string(topic),
                                 place(rng, holders, replicas, !careless || rng.one_in(2)),
                                 rng.one_in(120) ? 200 * kGiB : rng.skewed(typical));
      if (traffic) add_traffic(rng, partition);
      if (sizeless || (some_sizeless && rng.one_in(5))) partition.size_bytes.reset();
      if (uneven && partition.size_bytes) vary_replica_sizes(rng, partition);
      if (rng.one_in(60)) partition.adding = {partition.replicas.back()};
    }
  }
}

// Spreads each broker's logs over two directories, unevenly, and returns the bytes in each.
std::map<std::pair<BrokerId, std::string>, std::int64_t> fill_dirs(SeededRandom& rng,
                                                                   Snapshot& snapshot, bool named) {
  std::map<std::pair<BrokerId, std::string>, std::int64_t> used;
  for (Topic& topic : snapshot.topics) {
    for (Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
        const std::string dir = rng.one_in(3) ? "/b" : "/a";
        used[{partition.replicas[at], dir}] += partition.replica_size(at).value_or(0);
        if (named) partition.log_dirs.push_back(dir);
      }
    }
  }
  return used;
}

void add_awkward_disks(SeededRandom& rng, Snapshot& snapshot) {
  enum Kind { kNothing, kFreeOnly, kDirs, kUnequal };
  const int kind = rng.between(0, 6);
  auto used = fill_dirs(rng, snapshot, kind == kDirs);
  std::int64_t most = kGiB;
  for (const Broker& broker : snapshot.brokers) {
    most = std::max(most, used[{broker.id, "/a"}] + used[{broker.id, "/b"}]);
  }
  const std::int64_t disk = most * 100 / any_of<int>(rng, {30, 60, 80, 93, 99});
  for (Broker& broker : snapshot.brokers) {
    if (kind == kNothing || !broker.alive) continue;
    if (rng.one_in(20)) {
      broker.hidden_replicas = 2;
      broker.hidden_bytes = most / 200;
    }
    const std::int64_t a = used[{broker.id, "/a"}] + broker.hidden_bytes;
    const std::int64_t b = used[{broker.id, "/b"}];
    const std::int64_t capacity = kind == kUnequal ? disk * rng.between(1, 3) : disk;
    if (kind == kDirs) {
      broker.log_dirs = {{"/a", disk, disk - a}, {"/b", disk, disk - b}};
      continue;
    }
    broker.free_bytes = capacity - a - b;
    if (kind != kFreeOnly) broker.capacity_bytes = capacity;
  }
}

PlanOptions awkward_options(SeededRandom& rng, const Snapshot& snapshot) {
  PlanOptions options;
  const auto maybe = [&](int odds, BrokerSet& set) {
    if (!rng.one_in(odds)) return;
    for (int count = rng.between(1, 2); count > 0; --count)
      set.insert(any_of(rng, snapshot.brokers).id);
  };
  maybe(4, options.remove_brokers);
  maybe(5, options.demote_brokers);
  maybe(10, options.from_brokers);
  maybe(10, options.to_brokers);
  int staying = 0;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive && rng.one_in(2)) options.remove_brokers.insert(broker.id);
    staying += broker.alive && !options.remove_brokers.contains(broker.id);
  }
  options.tolerance = any_of<double>(rng, {0.05, 0.05, 0.1, 0.25});
  options.rack_repair = !rng.one_in(8);
  if (rng.one_in(8)) options.topics_exclude = {"t1"};
  if (rng.one_in(8) && staying > 0) {
    options.topics = {"t[12]"};
    options.replication_factor = rng.between(1, std::min(staying, 4));
  }
  if (rng.one_in(3)) {
    std::vector<Goal> goals;
    for (std::size_t goal = 0; goal < kGoalNames.size(); ++goal)
      goals.push_back(static_cast<Goal>(goal));
    std::erase(goals, Goal::kCpu);  // It needs costs.
    rng.shuffle(goals);
    goals.resize(rng.between(0, 4));
    options.goals = goals;
  }
  return options;
}

}  // namespace

int SeededRandom::between(int low, int high) {
  std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;  // SplitMix64.
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return low + static_cast<int>((bits >> 33) % (high - low + 1));
}

std::int64_t SeededRandom::skewed(std::int64_t typical) {
  for (int round = 0; round < 4; ++round) typical = typical * between(35, 165) / 100;
  return typical;
}

BrokerList ids(const std::vector<int>& numbers) {
  BrokerList list;
  for (const int number : numbers) list.push_back(BrokerId{number});
  return list;
}

BrokerSet id_set(const std::vector<int>& numbers) {
  const BrokerList list = ids(numbers);
  return {list.begin(), list.end()};
}

Snapshot cluster_of(std::string_view racks) {
  Snapshot snapshot;
  for (const char rack : racks) {
    snapshot.brokers.push_back({.id = BrokerId{static_cast<int>(snapshot.brokers.size()) + 1},
                                .rack = rack == '-' ? "" : std::string(1, rack)});
  }
  return snapshot;
}

Partition& add(Snapshot& snapshot, const std::string& topic, const std::vector<int>& replicas,
               std::int64_t size, int count) {
  auto found = std::ranges::find(snapshot.topics, topic, &Topic::name);
  if (found == snapshot.topics.end()) found = snapshot.topics.insert(found, {.name = topic});
  std::vector<Partition>& partitions = found->partitions;
  for (; count > 0; --count) {
    partitions.push_back({.index = static_cast<int>(partitions.size()),
                          .replicas = ids(replicas),
                          .size_bytes = size});
  }
  return partitions.back();
}

Snapshot with_disks(Snapshot snapshot, std::int64_t capacity) {
  normalize(snapshot);
  assume_capacity(snapshot, capacity);
  return snapshot;
}

Snapshot skewed_cluster(SeededRandom& rng, std::string_view racks, int partitions,
                        const std::vector<int>& factors) {
  Snapshot snapshot = cluster_of(racks);
  for (int at = 0; at < partitions; ++at) {
    const int topic = at / 12;
    const std::vector<int> replicas =
        place(rng, snapshot.brokers, factors[topic % factors.size()], true);
    add_traffic(rng, add(snapshot, "t" + std::to_string(topic), replicas, rng.skewed(kGiB)));
  }
  normalize(snapshot);
  return snapshot;
}

Case awkward_case(std::uint64_t seed) {
  SeededRandom rng(seed);
  Snapshot snapshot = cluster_of(
      any_of<std::string_view>(rng, {"a", "aaa", "ab", "abab", "aaab", "ababab", "abc", "abca",
                                     "abcabc", "aaaabbc", "abcde", "abcdabc", "---", "------"}));
  int id = 0;
  const int gap = rng.one_in(3) ? 90'000 : 1;
  for (Broker& broker : snapshot.brokers) {
    broker.id = BrokerId{id += rng.between(1, gap)};
    broker.alive = !rng.one_in(16);
  }
  add_awkward_topics(rng, snapshot);
  normalize(snapshot);
  add_awkward_disks(rng, snapshot);
  normalize(snapshot);
  return {snapshot, awkward_options(rng, snapshot)};
}

Case failed_disk_case(std::uint64_t seed) {
  Case given = awkward_case(seed);
  SeededRandom rng(~seed);
  for (int count = rng.between(1, 2); count > 0; --count) {
    Broker& broker =
        given.snapshot.brokers[rng.between(0, static_cast<int>(given.snapshot.brokers.size()) - 1)];
    if (broker.log_dirs.size() == 2) broker.log_dirs[1] = {.path = "/b", .failed = true};
    for (Topic& topic : given.snapshot.topics) {
      for (Partition& partition : topic.partitions) {
        if (broker.log_dirs.empty() && rng.one_in(3)) partition.offline.push_back(broker.id);
      }
    }
  }
  normalize(given.snapshot);
  return given;
}

Case tiny_case(std::uint64_t seed) {
  SeededRandom rng(seed);
  Case tiny{cluster_of(
      any_of<std::string_view>(rng, {"---", "----", "abab", "aab", "abca", "aabbc", "aaab"}))};
  Snapshot& snapshot = tiny.snapshot;
  const bool uneven = rng.one_in(3);
  const bool careful = !rng.one_in(3);
  const int factor = rng.between(0, 3);
  for (int count = rng.between(3, 6); count > 0; --count) {
    const std::vector<int> replicas =
        place(rng, snapshot.brokers, factor > 0 ? factor : rng.between(1, 3), careful);
    Partition& partition =
        add(snapshot, count == 1 ? "last" : "t", replicas, 10 * rng.between(1, 12));
    partition.rates[kNetworkIn] = rng.between(0, 9);
    if (uneven) vary_replica_sizes(rng, partition);
  }
  if (rng.one_in(10)) snapshot.brokers.back().alive = false;
  snapshot = with_disks(snapshot, 10'000);
  if (rng.one_in(4)) {
    *snapshot.brokers[1].capacity_bytes += 10'000;
    *snapshot.brokers[1].free_bytes += 10'000 - rng.between(0, 40);
  }
  PlanOptions& options = tiny.options;
  options.tolerance = any_of<double>(rng, {0.05, 0.1, 0.2, 0.3});
  options.goals =
      any_of<std::vector<Goal>>(rng, {{Goal::kDisk},
                                      {Goal::kReplicas},
                                      {goal_of(kNetworkIn)},
                                      {Goal::kDisk, Goal::kReplicas},
                                      {Goal::kDisk, Goal::kReplicas, goal_of(kNetworkIn)}});
  if (rng.one_in(5)) options.remove_brokers = {snapshot.brokers.back().id};
  if (rng.one_in(8)) options.topics_exclude = {"last"};
  if (rng.one_in(8)) options.replication_factor = rng.between(1, 2);
  options.rack_repair = !rng.one_in(8);
  return tiny;
}

}  // namespace weir::balancer::testing
