// Brokers whose bandwidth is limited, and which copies share with ordinary replication.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/connectors/balancer/execution/simulation/kafka.h"

namespace weir::balancer::simulation {
namespace {

constexpr Millis kMostLag{30'000};  // replica.lag.time.max.ms
constexpr Millis kQuotaWindow{11'000};
constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct Limit {
  double left = 0;
  double weight = 0;  // Of the transfers that may still grow.
};

struct Transfer {
  double weight = 0;
  std::vector<Limit*> limits;
  double bytes = 0;
};

// All grow in proportion to their weights, each until it meets one of its limits.
void share(std::vector<Transfer>& transfers) {
  std::vector<Transfer*> growing;
  for (Transfer& transfer : transfers) {
    growing.push_back(&transfer);
    for (Limit* limit : transfer.limits) limit->weight += transfer.weight;
  }
  const auto level_of = [](const Transfer* transfer) {
    double level = kUnlimited;
    for (const Limit* limit : transfer->limits) {
      level =
          std::min(level, std::max(limit->left, 0.0) / std::max(limit->weight, transfer->weight));
    }
    return level;
  };
  while (!growing.empty()) {
    double level = kUnlimited;
    for (const Transfer* transfer : growing) level = std::min(level, level_of(transfer));
    const auto met = std::ranges::partition(
        growing, [&](const Transfer* transfer) { return level_of(transfer) > level * 1.02; });
    for (Transfer* transfer : met) transfer->bytes = level_of(transfer) * transfer->weight;
    for (const Transfer* transfer : met) {
      for (Limit* limit : transfer->limits) {
        limit->left -= transfer->bytes;
        limit->weight -= transfer->weight;
      }
    }
    growing.erase(met.begin(), met.end());
  }
}

}  // namespace

SimPartition& SimKafka::add_stream(const BrokerList& replicas, double write_rate) {
  SimPartition& partition = add_partition("stream", replicas, 0);
  partition.write_rate = static_cast<std::int64_t>(write_rate);
  streams.emplace_back();
  return partition;
}

double SimKafka::allowed(Meter& meter, std::int64_t quota, double seconds) const {
  if (!bursts) return static_cast<double>(quota) * seconds;
  for (; !meter.sent.empty() && meter.sent.front().first <= now - kQuotaWindow;
       meter.sent.pop_front()) {
    meter.sum -= meter.sent.front().second;
  }
  return static_cast<double>(quota) * std::chrono::duration<double>(kQuotaWindow).count() -
         meter.sum;
}

void SimKafka::share_links(double seconds) {
  using Side = std::pair<BrokerId, bool>;  // True for what it sends.
  std::map<Side, Limit> links;
  std::map<Side, Limit> quotas;
  std::deque<Limit> demands;
  for (const auto& [id, broker] : brokers) {
    for (const bool sends : {false, true})
      links[{id, sends}] = {broker.links[sends].free * seconds};
  }
  std::vector<Transfer> transfers;
  std::vector<std::pair<PartitionName, BrokerId>> receivers;
  const auto add = [&](const PartitionName& name, BrokerId id, double weight) {
    const SimPartition& partition = *find(name);
    if (!partition.leader || !brokers.at(id).alive || brokers.at(id).lagging) return;
    demands.push_back({static_cast<double>(partition.size - partition.logs.at(id).bytes)});
    Transfer& transfer = transfers.emplace_back(Transfer{weight, {&demands.back()}});
    for (const Side& side : {Side{*partition.leader, true}, Side{id, false}}) {
      transfer.limits.push_back(&links.at(side));
      const auto rate = quota(name, side.first, side.second);
      if (!rate) continue;
      Meter& meter = brokers.at(side.first).links[side.second].meter;
      transfer.limits.push_back(&(quotas[side] = {allowed(meter, *rate, seconds)}));
    }
    receivers.emplace_back(name, id);
  };
  for (int index = 0; index < std::ssize(streams); ++index) {
    SimPartition& partition = *find({"stream", index});
    if (!partition.leader) continue;
    partition.size +=
        static_cast<std::int64_t>(static_cast<double>(partition.write_rate) * seconds);
    resize(*partition.leader, partition.logs.at(*partition.leader), partition.size);
    streams[index].emplace_back(now, partition.size);
    for (const BrokerId id : partition.replicas) {
      if (id != partition.leader)
        add({"stream", index}, id, static_cast<double>(partition.write_rate));
    }
  }
  for (const PartitionName& name : busy) {
    for (const BrokerId id : find(name)->adding) {
      if (!has(find(name)->isr, id)) add(name, id, copy_weight);
    }
  }
  share(transfers);

  std::map<Side, double> counted;
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const auto& [name, id] = receivers[i];
    SimPartition& partition = *find(name);
    Log& log = partition.logs.at(id);
    resize(id, log,
           std::min<std::int64_t>(partition.size, log.bytes + std::llround(transfers[i].bytes)));
    if (log.bytes == partition.size && !has(partition.isr, id)) partition.isr.push_back(id);
    if (name.topic == "stream") continue;
    counted[{*partition.leader, true}] += transfers[i].bytes;
    counted[{id, false}] += transfers[i].bytes;
  }
  for (const auto& [side, bytes] : counted) {
    Meter& meter = brokers.at(side.first).links[side.second].meter;
    if (bursts) meter.sent.emplace_back(now, bytes);
    meter.sum += bytes;
  }
  drop_laggards();
}

void SimKafka::drop_laggards() {
  for (int index = 0; index < std::ssize(streams); ++index) {
    SimPartition& partition = *find({"stream", index});
    auto& ends = streams[index];
    while (!ends.empty() && ends.front().first < now - 2 * kMostLag) ends.pop_front();
    for (const BrokerId id : BrokerList(partition.isr)) {
      const auto missing = std::ranges::upper_bound(ends, partition.logs.at(id).bytes, {},
                                                    &std::pair<Millis, std::int64_t>::second);
      if (missing == ends.end()) continue;
      worst_lag = std::max(worst_lag, now - missing->first);
      if (now - missing->first <= kMostLag) continue;
      erase_if(partition.isr, [&](BrokerId other) { return other == id; });
      ++fallen_out_of_sync;
    }
  }
}

// Where retention keeps a partition's size, a replica that is out of sync stays at offset 0.
Probe SimKafka::probe(const ProbeRequest& request) const {
  Probe answers;
  for (const auto& [id, names] : request) {
    if (!brokers.at(id).alive) continue;
    ProbeAnswer& answer = answers[id] = {brokers.at(id).round_trip};
    for (const PartitionName& name : names) {
      const SimPartition* partition = find(name);
      if (partition == nullptr || !partition->logs.contains(id)) continue;
      const bool by_size = partition->grows || name.topic == "stream";
      const std::int64_t written = partition->write_rate * now.count() / 1000;
      answer.log_ends[name] =
          by_size ? partition->logs.at(id).bytes : (has(partition->isr, id) ? written : 0);
    }
  }
  return answers;
}

}  // namespace weir::balancer::simulation
