#include "tests/connectors/balancer/execution/simulation/loaded_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tests/connectors/balancer/execution/simulation/world.h"

namespace weir::balancer::simulation {
namespace {

using Side = std::pair<BrokerId, bool>;  // True for what it sends.
using PerSide = std::map<Side, double>;

constexpr std::array<std::string_view, 3> kPlanKinds{"scale-out", "drain", "rebalance"};

class LoadedCluster {
 public:
  LoadedCluster(std::uint64_t seed, bool trace) : world_(seed), rng_(~seed) {
    world_.trace = trace;
    world_.timing.full_scan_limit = 0;
    world_.latency = Millis{100};
  }

  LoadedRun run() {
    const int brokers = rng_.between(4, 12);
    const int kind = rng_.between(0, 2);
    const int changing = rng_.between(1, brokers / 4);
    const double capacity = rng_.between(30, 600) * static_cast<double>(kMiB);
    add_brokers(brokers, capacity);
    add_streams(capacity * percent(10, 45));
    kafka_.bursts = rng_.one_in(2);
    // Of a link that five copies want all of, they get this many times what a full load would.
    const double greed = std::array{1, 3, 1000}[rng_.between(0, kafka_.bursts ? 1 : 2)];
    kafka_.copy_weight = greed * capacity / 5;
    ceiling_ = rng_.one_in(2) ? 250 * kMiB : 2000 * kMiB;
    const PerSide room_before = room();

    const double seconds = rng_.between(900, 2400);
    Plan plan;
    while (least_time(room_before, room_before, 0) < seconds) {
      add_move(kind, changing, std::min(capacity, static_cast<double>(ceiling_)) * 8, plan);
    }
    world_.begin(world_.prepare(plan, {.throttle = ceiling_, .auto_throttle = true}));
    world_.run_for(Millis(static_cast<int>(1000 * seconds * percent(15, 70))));
    const double step_at = now();
    const std::string step = change_load();
    if (!world_.finish(std::chrono::hours{10}) ||
        world_.progress.done != std::ssize(plan.entries)) {
      throw RuleBroken("the run did not end");
    }
    return {
        fmt::format("{} of {} in {} brokers of {}/s, {} moves, greed {}{}, {} at {:.0f} s",
                    kPlanKinds[kind], changing, brokers, format_size(capacity), plan.entries.size(),
                    greed, kafka_.bursts ? " in bursts" : "", step, step_at),
        kind == 2,
        now(),
        least_time(room_before, room(), step_at),
        kafka_.fallen_out_of_sync,
        kafka_.worst_lag};
  }

 private:
  double percent(int low, int high) { return rng_.between(low, high) / 100.0; }
  [[nodiscard]] double now() const { return std::chrono::duration<double>(kafka_.now).count(); }

  void add_brokers(int count, double capacity) {
    const bool alike = rng_.one_in(2);
    for (int id = 1; id <= count; ++id) {
      kafka_.add_broker(id, "", std::int64_t{1} << 50);
      for (Link& link : kafka_.brokers.at(BrokerId{id}).links) {
        link.free = capacity * (alike ? 1 : percent(80, 150));
      }
      all_.push_back(BrokerId{id});
    }
  }

  // The busiest link gets `most` of ordinary replication.
  void add_streams(double most) {
    for (const BrokerId leader : all_) {
      for (int count = 0; count < 4; ++count) {
        BrokerList list = all_;
        rng_.shuffle(list);
        std::iter_swap(list.begin(), std::ranges::find(list, leader));
        list.resize(3);
        kafka_.add_stream(list, static_cast<double>(rng_.skewed(kMiB)));
      }
    }
    double busiest = 0;
    for (const auto& [side, load] : ordinary_load()) busiest = std::max(busiest, load);
    scale_writes(most / busiest);
  }

  void scale_writes(double factor) {
    for (SimPartition& stream : kafka_.topics.at("stream").partitions) {
      stream.write_rate =
          static_cast<std::int64_t>(static_cast<double>(stream.write_rate) * factor);
    }
  }

  // The first `changing` brokers are new, or leave, or have too much.
  void add_move(int kind, int changing, double typical_size, Plan& plan) {
    BrokerList rest(all_.begin() + changing, all_.end());
    rng_.shuffle(rest);
    const BrokerId few = all_[rng_.between(0, changing - 1)];
    BrokerList from{rest[0], rest[1]};
    BrokerList to{rest[0], few};
    if (kind > 0) {
      from = {few, rest[0]};
      if (kind == 2) rng_.shuffle(from);
      to = {rest[1], rest[0]};
    }
    const std::int64_t size = rng_.skewed(static_cast<std::int64_t>(typical_size));
    const std::string topic = fmt::format("t{}", plan.entries.size() / 10);
    kafka_.add_partition(topic, from, size);
    plan.entries.push_back({topic, static_cast<int>(plan.entries.size() % 10), to});
    bytes_[{from.front(), true}] += static_cast<double>(size);
    bytes_[{kind == 0 ? few : rest[1], false}] += static_cast<double>(size);
  }

  // Producers write more or less, or clients take more or less of each broker.
  std::string change_load() {
    const PerSide load = ordinary_load();
    const bool rises = !rng_.one_in(3);
    if (rng_.one_in(2)) {
      double fullest = 0;
      for (const auto& [side, bytes] : load) fullest = std::max(fullest, bytes / link(side).free);
      const double factor = rises ? percent(60, 85) / fullest : percent(10, 50);
      scale_writes(factor);
      return fmt::format("writes times {:.1f}", factor);
    }
    const double factor = rises ? percent(20, 70) : percent(150, 300);
    for (const auto& [side, bytes] : load)
      link(side).free = bytes + factor * (link(side).free - bytes);
    return fmt::format("room times {:.1f}", factor);
  }

  Link& link(Side side) { return kafka_.brokers.at(side.first).links[side.second]; }

  [[nodiscard]] PerSide ordinary_load() const {
    PerSide load;
    for (const BrokerId id : all_) load[{id, false}] = load[{id, true}] = 0;
    for (const SimPartition& stream : kafka_.topics.at("stream").partitions) {
      for (const BrokerId id : stream.replicas) {
        if (id == stream.leader) continue;
        load[{*stream.leader, true}] += static_cast<double>(stream.write_rate);
        load[{id, false}] += static_cast<double>(stream.write_rate);
      }
    }
    return load;
  }

  PerSide room() {
    PerSide left = ordinary_load();
    for (auto& [side, bytes] : left) {
      bytes = std::min(link(side).free - bytes, static_cast<double>(ceiling_));
    }
    return left;
  }

  [[nodiscard]] double least_time(const PerSide& before, const PerSide& after,
                                  double step_at) const {
    double seconds = 0;
    for (const auto& [side, bytes] : bytes_) {
      const double first = std::min(step_at, bytes / before.at(side));
      seconds = std::max(seconds, first + (bytes - first * before.at(side)) / after.at(side));
    }
    return seconds;
  }

  World world_;
  SimKafka& kafka_ = world_.kafka;
  SeededRandom rng_;
  BrokerList all_;
  std::int64_t ceiling_ = 0;
  PerSide bytes_;  // To copy.
};

}  // namespace

LoadedRun run_under_load(std::uint64_t seed, bool trace) {
  return LoadedCluster(seed, trace).run();
}

}  // namespace weir::balancer::simulation
