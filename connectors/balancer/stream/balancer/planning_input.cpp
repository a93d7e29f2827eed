#include "connectors/balancer/stream/balancer/planning_input.h"

#include <algorithm>
#include <cstdlib>

#include "connectors/balancer/formats/plan_keys.h"

namespace weir::balancer {
namespace {

constexpr double kIdleBytesPerBroker = 10 * 1024;  // A second.

bool idle(const Snapshot& round, const std::vector<std::string>& own_topics) {
  double own = 0;
  double users = 0;
  for (const Topic& topic : round.topics) {
    const bool ours =
        topic.name.starts_with("__") || std::ranges::count(own_topics, topic.name) > 0;
    for (const Partition& partition : topic.partitions) {
      (ours ? own : users) +=
          partition.bytes_in_per_sec.value_or(0) + partition.bytes_out_per_sec.value_or(0);
    }
  }
  const auto live = std::ranges::count(round.brokers, true, &Broker::alive);
  return own > 0 && users < kIdleBytesPerBroker * static_cast<double>(live);
}

void forget_traffic(Snapshot& round) {
  for (Topic& topic : round.topics) {
    for (Partition& partition : topic.partitions) {
      partition.bytes_in_per_sec = partition.bytes_out_per_sec = std::nullopt;
    }
  }
}

std::int64_t log_bytes(const Snapshot& round) {
  std::int64_t total = 0;
  for (const Topic& topic : round.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        total += partition.replica_size(i).value_or(0);
      }
    }
  }
  return total;
}

// The disk that each broker can be said to have, if all the live ones report the same volume.
std::optional<std::int64_t> share_of_common_volume(const Snapshot& round) {
  const Broker* first = nullptr;
  std::int64_t live = 0;
  for (const Broker& broker : round.brokers) {
    if (!broker.alive) continue;
    if (!broker.capacity_bytes || !broker.free_bytes) return std::nullopt;
    if (first == nullptr) first = &broker;

    // They are asked a moment apart.
    const std::int64_t jitter = *first->capacity_bytes / 100;
    if (broker.capacity_bytes != first->capacity_bytes ||
        std::abs(*broker.free_bytes - *first->free_bytes) > jitter) {
      return std::nullopt;
    }
    ++live;
  }
  if (live < 2) return std::nullopt;
  return *first->free_bytes + log_bytes(round) / live;
}

}  // namespace

std::shared_ptr<const Snapshot> planning_input(std::shared_ptr<const Snapshot> round,
                                               const BalancerSettings& settings,
                                               const Surroundings& surroundings) {
  const bool drop_traffic = !settings.policy.options.goals && idle(*round, surroundings.own_topics);
  const auto share = surroundings.on_one_machine ? share_of_common_volume(*round) : std::nullopt;
  if (!drop_traffic && !share && !has_cluster_facts(settings.given)) return round;

  auto input = std::make_shared<Snapshot>(*round);
  if (drop_traffic) forget_traffic(*input);
  if (share) assume_capacity(*input, *share);
  apply_cluster_facts(settings.given, *input);
  return input;
}

}  // namespace weir::balancer
