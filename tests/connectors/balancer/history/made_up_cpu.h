#pragma once

#include <cmath>
#include <map>
#include <random>

#include "tests/connectors/balancer/metrics/model_rig.h"

namespace weir::balancer {

// A cluster whose CPU use follows known costs. It shares no arithmetic with weir.
struct MadeUpCpu {
  static constexpr double kMB = 1e6;

  // Six brokers in three racks, level in all but CPU: brokers 1 to 3 lead most of `chatty`, which
  // has six times the requests of `bulk`.
  explicit MadeUpCpu(std::uint32_t seed) : random(seed) {
    cluster = {.cluster = "prod", .topics = {{.name = "bulk"}, {.name = "chatty"}}};
    for (int id = 1; id <= 6; ++id) {
      cluster.brokers.push_back({.id = BrokerId{id},
                                 .rack = std::string(1, "abc"[(id - 1) % 3]),
                                 .cpu = {.capacity_cores = 8}});
    }
    for (int index = 0; index < 72; ++index) {
      const int half = index / 3 % 4 == 0 ? 0 : 1;
      const auto in_rack = [&](int step, int upper) {
        return BrokerId{1 + (index + step) % 3 + 3 * upper};
      };
      for (const int chatty : {0, 1}) {
        cluster.topics[chatty].partitions.push_back(
            {.index = index,
             .replicas = {in_rack(0, half ^ chatty), in_rack(1, (index / 12 + chatty) % 2),
                          in_rack(2, (index / 24 + chatty) % 2)},
             .size_bytes = 1'000'000'000});
      }
    }
  }

  // From 1 - `by` to 1 + `by`.
  double jitter(double by) { return 1 + by * (static_cast<double>(random() % 2001) / 1000 - 1); }

  // What the broker truly uses with this placement and these rates.
  [[nodiscard]] double true_cores(const Snapshot& at, BrokerId id) const {
    double cores = base + (neighbours.contains(id) ? neighbours.at(id) : 0);
    for (const Topic& topic : at.topics) {
      for (const Partition& partition : topic.partitions) {
        if (std::ranges::count(partition.replicas, id) == 0) continue;
        const double in = *partition.rates[kNetworkIn] / kMB;
        const double out = *partition.rates[kNetworkOut] / kMB;
        cores += partition.replicas[0] != id ? per_follower_mb * in
                                             : per_leader_mb * in + per_sent_mb * (out + 2 * in) +
                                                   per_request * *topic.requests_per_sec / 72;
      }
    }
    return cores;
  }

  // The next minute, as it is measured.
  Snapshot next() {
    cluster.taken_at_ms = now_ms += kMinute;
    for (std::size_t at = 0; at < cluster.topics.size(); ++at) {
      const auto wave = [&](double term) {
        const double minutes = static_cast<double>(now_ms - kNow) / kMinute;
        const double own = in_step ? 0 : term + 3.0 * static_cast<double>(at);
        return 1 + swing * std::sin(minutes / (19 + 2 * own) + own);
      };
      cluster.topics[at].requests_per_sec = requests[at] * wave(0);
      for (Partition& partition : cluster.topics[at].partitions)
        partition.rates = {bytes_in[at] * wave(1), 2 * bytes_in[at] * wave(2)};
    }
    normalize(cluster);
    Snapshot measured = cluster;
    for (Broker& broker : measured.brokers)
      broker.cpu.used_cores = true_cores(cluster, broker.id) * jitter(noise);
    for (Topic& topic : measured.topics) {
      for (Partition& partition : topic.partitions) *partition.rates[kNetworkIn] *= jitter(noise);
    }
    return measured;
  }

  Snapshot run(int minutes, const std::function<void(Snapshot&)>& distort = {}) {
    for (int minute = 0; minute < minutes; ++minute) {
      Snapshot round = next();
      if (distort) distort(round);
      model.set_now(now_ms);
      model.publish(round, now_ms);
    }
    return *model.snapshot();
  }

  double base = 0.3;
  double per_leader_mb = 0.03;
  double per_follower_mb = 0.008;
  double per_sent_mb = 0.005;
  double per_request = 1e-4;
  std::array<double, 2> bytes_in{kMB, kMB};  // Of each partition, by topic.
  std::array<double, 2> requests{15'000, 90'000};
  std::map<BrokerId, double> neighbours;
  double noise = 0.1;
  double swing = 0.3;
  bool in_step = false;  // All traffic rises and falls together.

  Snapshot cluster;
  std::int64_t now_ms = kNow - kMinute;
  std::mt19937 random;
  Model model;
};

}  // namespace weir::balancer
