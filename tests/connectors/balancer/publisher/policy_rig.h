#pragma once

#include <algorithm>
#include <functional>
#include <ostream>

#include "connectors/balancer/publisher/policy.h"

namespace weir::balancer {

using namespace std::chrono_literals;

// So that a failure names the phase.
inline void PrintTo(Phase phase, std::ostream* out) { *out << name_of(phase); }

inline constexpr std::int64_t kGB = 1'000'000'000;

inline BrokerList ids(std::initializer_list<int> numbers) {
  BrokerList list;
  for (const int number : numbers) list.push_back(BrokerId{number});
  return list;
}

// 120 partitions of two replicas, spread evenly over the first `loaded` of six brokers.
inline Snapshot cluster_on(int loaded) {
  Snapshot cluster{.cluster = "c", .topics = {{.name = "t"}}};
  for (int id = 1; id <= 6; ++id) cluster.brokers.push_back({.id = BrokerId{id}});
  for (int i = 0; i < 120; ++i) {
    cluster.topics[0].partitions.push_back(
        {.index = i, .replicas = ids({1 + i % loaded, 1 + (i + 1) % loaded}), .size_bytes = kGB});
  }
  return cluster;
}

inline Snapshot level() { return cluster_on(6); }
inline Snapshot skewed() { return cluster_on(4); }

// A balancer as its Publisher runs it, with plans going through their JSON.
struct Balancer {
  explicit Balancer(Snapshot start, const std::function<void(PolicySettings&)>& tune = {})
      : cluster(std::move(start)) {
    if (tune) tune(settings);
    restart();
  }

  void restart() {
    policy.emplace(settings, input.now_ms);
    policy->set_published(last);
  }

  Phase wait(Millis time) {
    input.now_ms += time.count();
    decision = policy->decide(input);
    if (decision.phase != Phase::kPlanning) return decision.phase;
    if (const auto plan = policy->plan(input.now_ms)) {
      Publication publication = policy->publication_for(input);
      publication.datastream = "s";
      publication.sequence = ++published;
      const PlanFile file = parse_plan(to_json(*plan, publication), "test");
      last = std::make_shared<PublishedPlan>(PublishedPlan{file.plan, file.publication.value()});
      policy->set_published(last);
    }
    decision = policy->decide(input);
    return decision.phase;
  }

  Phase round(Millis after = 1min) {
    cluster.taken_at_ms = input.now_ms += after.count();
    normalize(cluster);
    input.round = std::make_shared<Snapshot>(cluster);
    input.liveness = observe(input.liveness, availability_of(cluster), input.now_ms);
    return wait(0ms);
  }

  Phase rounds(int count) {
    while (--count > 0) round();
    return round();
  }

  void run_plan() { cluster = apply_plan(cluster, last->plan.entries); }
  void set_alive(int id, bool alive) { cluster.brokers[id - 1].alive = alive; }
  Partition& partition_of(const PlanEntry& entry) {
    return cluster.topics[0].partitions[entry.partition];
  }

  const PlanEntry& a_move() const {
    return *std::ranges::find_if(last->plan.entries, [](const auto& e) { return e.bytes > 0; });
  }

  void start_a_move() {
    const PlanEntry& entry = a_move();
    Partition& partition = partition_of(entry);
    partition.replicas = entry.replicas;
    for (const BrokerId id : entry.replicas) {
      if (std::ranges::count(entry.from, id) == 0) partition.adding.push_back(id);
    }
    for (const BrokerId id : entry.from) {
      if (std::ranges::count(entry.replicas, id) > 0) continue;
      partition.replicas.push_back(id);
      partition.removing.push_back(id);
    }
  }

  PolicySettings settings{
      .trigger = 0.1, .interval = 1min, .max_age = 60min, .settle = 10min, .plan_ttl = 24h};
  Snapshot cluster;
  PolicyInput input{.now_ms = 1'800'000'000'000, .caught_up = true};
  std::optional<Policy> policy;
  PolicyDecision decision;
  std::shared_ptr<const PublishedPlan> last;
  std::int64_t published = 0;
};

}  // namespace weir::balancer
