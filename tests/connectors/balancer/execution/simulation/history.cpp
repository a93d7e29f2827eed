#include "tests/connectors/balancer/execution/simulation/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/planner/planner.h"
#include "weir/errors.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;
using Op = SettingChange::Op;

auto& any_of(SeededRandom& rng, auto& items) {
  return *std::next(items.begin(), rng.between(0, static_cast<int>(items.size()) - 1));
}

class History {
 public:
  History(std::uint64_t seed, const HistoryOptions& options, Tally& tally)
      : world_(seed), rng_(~seed), rare_dice_(seed << 32), options_(options), tally_(tally) {
    world_.trace = options.trace;
    if (seed % 5 == 0) world_.state_topic = "t1";
    automatic_ = seed % 3 == 0;
  }

  void run() {
    build_cluster();
    add_others_throttles();
    settings_ = {rng_.between(3, 25) * kMiB, rng_.between(1, 4), rng_.one_in(10), 40s, automatic_};
    world_.timing.full_scan_limit = rng_.one_in(2) ? 0 : 1000;
    world_.begin(prepare());
    bad_times();
    ending();
    if (rng_.one_in(4)) roll_back();
    for (const Notice& notice : world_.notices) {
      tally_["changes of rates"] += notice.kind == Notice::Kind::kThrottle ? 1 : 0;
    }
    tally_["crashes"] += world_.counts.crashes;
    tally_["unanswered"] += world_.counts.unanswered;
    tally_["operations"] += world_.counts.operations;
  }

 private:
  BrokerList shuffled_brokers() {
    BrokerList ids;
    for (const auto& [id, broker] : kafka_.brokers) ids.push_back(id);
    rng_.shuffle(ids);
    return ids;
  }

  void add_topic(const std::string& name) {
    const int factor = std::min(rng_.between(1, 4), 3);
    for (int count = rng_.between(2, 7); count > 0; --count) {
      BrokerList replicas = shuffled_brokers();
      replicas.resize(factor);
      const std::int64_t size = rng_.one_in(8) ? 0 : std::min(rng_.skewed(60 * kMiB), 400 * kMiB);
      SimPartition& partition = kafka_.add_partition(name, replicas, size);
      if (rng_.one_in(6)) partition.write_rate = rng_.one_in(20) ? 50 * kMiB : kMiB / 2;
    }
    kafka_.topics.at(name).min_isr = rng_.between(1, std::min(factor, 2));
    kafka_.topics.at(name).unclean = rng_.one_in(4);
  }

  void build_cluster() {
    const int racks = any_of(rng_, kRackCounts);
    const int dirs = rng_.one_in(3) ? 2 : 1;
    for (int id = rng_.between(4, 8); id > 0; --id) {
      kafka_.add_broker(id * 3, racks == 0 ? "" : fmt::format("r{}", id % racks), 0, dirs);
    }
    for (int topic = rng_.between(1, 4); topic > 0; --topic) add_topic(fmt::format("t{}", topic));
    std::int64_t most = 100 * kMiB;
    for (const auto& [id, broker] : kafka_.brokers) {
      for (const auto& [path, disk] : broker.disks) most = std::max(most, disk.used);
    }
    const std::int64_t capacity = rng_.one_in(2) ? most * 125 / 100 : most * 10;
    for (auto& [id, broker] : kafka_.brokers) {
      for (auto& [path, disk] : broker.disks) disk.capacity = capacity;
    }
    kafka_.waits_for_whole_list = !rng_.one_in(5);
    for (int dead = 0; dead < 2 && rng_.one_in(dead == 0 ? 6 : 2); ++dead) {
      kafka_.stop(any_of(rng_, kafka_.brokers).first);
    }
  }

  void add_others_throttles() {
    for (auto& [id, broker] : kafka_.brokers) {
      for (const std::string_view key : kBrokerThrottleKeys) {
        if (rng_.one_in(6)) broker.settings[std::string(key)] = "50000000";
      }
    }
    for (auto& [name, topic] : kafka_.topics) {
      for (const std::string_view key : kTopicThrottleKeys) {
        if (rng_.one_in(3)) topic.settings[std::string(key)] = any_of(rng_, kTheirLists);
      }
    }
  }

  // As another tool would write it: no `from`, and no care for the rules.
  PlanEntry random_entry(const std::string& topic, int index, int factor) {
    PlanEntry entry{topic, index, kafka_.find({topic, index})->replicas};
    erase_if(entry.replicas, [&](BrokerId id) { return !kafka_.brokers.at(id).alive; });
    const auto size = factor > 0 ? factor : std::ssize(kafka_.find({topic, index})->replicas);
    rng_.shuffle(entry.replicas);
    entry.replicas.resize(std::min<std::size_t>(entry.replicas.size(), rng_.between(0, 3)));
    for (const BrokerId id : shuffled_brokers()) {
      if (kafka_.brokers.at(id).alive && !has(entry.replicas, id)) entry.replicas.push_back(id);
    }
    entry.replicas.resize(std::min<std::size_t>(entry.replicas.size(), size));
    rng_.shuffle(entry.replicas);
    for (const BrokerId id : entry.replicas) {
      entry.log_dirs.push_back(rng_.one_in(3) ? any_of(rng_, kafka_.brokers.at(id).disks).first
                                              : "any");
    }
    return entry;
  }

  Prepared prepare() {
    Plan plan;
    if (rng_.one_in(3)) {
      if (rng_.one_in(2)) plan.options.remove_brokers = {any_of(rng_, kafka_.brokers).first};
      const Snapshot snapshot = kafka_.observe({.everything = true}, false).snapshot;
      for (const Broker& broker : snapshot.brokers) {
        if (!broker.alive) plan.options.remove_brokers.insert(broker.id);
      }
      std::erase_if(plan.options.remove_brokers,
                    [&](auto id) { return !snapshot.find_broker(id); });
      ++tally_["plans of the planner"];
      return world_.prepare(make_plan(snapshot, plan.options), settings_);
    }
    const int factor = rng_.one_in(4) ? rng_.between(1, 4) : 0;
    if (factor > 0) plan.options.replication_factor = factor;
    for (const auto& [name, topic] : kafka_.topics) {
      for (int index = 0; index < std::ssize(topic.partitions); ++index) {
        if (!rng_.one_in(5)) plan.entries.push_back(random_entry(name, index, factor));
      }
    }
    rng_.shuffle(plan.entries);
    for (;;) {
      Prepared prepared = world_.prepare(plan, settings_);
      if (prepared.breaches.empty()) return prepared;
      plan.entries.erase(plan.entries.begin() + prepared.breaches.front().entry.value());
    }
  }

  // Others leave alone what a request of weir's is on its way to, as nobody could win that race.
  void other_throttles() {
    if (world_.request_on_its_way()) return;
    const std::string topic = any_of(rng_, kafka_.topics).first;
    const int kind = rng_.between(0, 2);
    if (kind == 0) {
      world_.other({any_of(rng_, kafka_.brokers).first, "", any_of(rng_, kBrokerThrottleKeys),
                    Op::kSet, std::to_string(60'000'000 + rng_.between(1, 1'000'000))});
    } else if (kind == 1) {
      world_.other({std::nullopt, topic, any_of(rng_, kTopicThrottleKeys), Op::kAppend,
                    fmt::format("{}:3", rng_.between(900, 999))});
    } else {  // kafka-reassign-partitions --verify
      for (const auto key : kTopicThrottleKeys)
        world_.other({std::nullopt, topic, key, Op::kDelete});
      for (const auto& [id, broker] : kafka_.brokers) {
        for (const auto key : kBrokerThrottleKeys) world_.other({id, "", key, Op::kDelete});
      }
    }
    ++tally_["others' throttles"];
  }

  void other_moves() {
    if (world_.request_on_its_way()) return;
    const auto& [topic, found] = any_of(rng_, kafka_.topics);
    PartitionName name{topic, rng_.between(0, static_cast<int>(found.partitions.size()) - 1)};
    if (!kafka_.busy.empty() && rng_.one_in(2)) name = any_of(rng_, kafka_.busy);
    const SimPartition& partition = *kafka_.find(name);
    if (partition.moving() && partition.mover == Actor::kWeir && rng_.one_in(2)) {
      ++tally_["others' cancels"];
      return world_.other(ReplicaChange{name});
    }
    BrokerList planned;
    for (const ExecutionEntry& entry : world_.execution().plan.entries) {
      if (entry.partition != name) continue;
      planned = entry.from;
      planned.insert(planned.end(), entry.to.begin(), entry.to.end());
    }
    for (const BrokerId id : shuffled_brokers()) {
      if (has(planned, id) || has(partition.replicas, id)) continue;
      BrokerList list = partition.replicas;
      list.erase(list.end() - std::ssize(partition.removing), list.end());
      list.back() = id;
      ++tally_["others' moves"];
      return world_.other(ReplicaChange{name, list});
    }
  }

  void topic_trouble() {
    const std::string name = any_of(rng_, kafka_.topics).first;
    world_.delete_topic(name);
    ++tally_["topics deleted"];
    if (kafka_.topics.empty() || rng_.one_in(2)) add_topic(name);
  }

  void trouble(int kind) {
    const auto& [id, broker] = any_of(rng_, kafka_.brokers);
    if (kind == 0) {
      tally_["broker deaths"] += broker.alive ? 1 : 0;
      return world_.set_alive(id, !broker.alive);
    }
    if (kind == 1) return world_.set_lagging(id, !broker.lagging);
    if (kind == 2) return other_throttles();
    if (kind == 3) return other_moves();
    if (kind == 4 && rng_.one_in(3)) return topic_trouble();
    if (kind == 5) return world_.fill_disk(id, any_of(rng_, broker.disks).first, 100 * kMiB);
    if (kind == 6) {
      const int rate = rng_.between(4, 60);
      return world_.ask({.throttle = rate * kMiB, .auto_throttle = automatic_ && rate % 2 == 0});
    }
    if (kind == 7 && rng_.one_in(2)) return world_.ask({.cancel = true});
    if (kind == 7 && options_.windows) return world_.ask({.window_closed = true});
    if (kind == 8) return world_.hand_over();
    if (kind == 9 && !options_.faultless) return world_.crash();
  }

  void mark_a_broker() {
    const BrokerId id = any_of(rare_dice_, kafka_.brokers).first;
    world_.mark(id, rare_dice_.one_in(2) ? MarkKind::kRemoved : MarkKind::kDemoted);
    ++tally_["marks"];
  }

  // A replica that is to stay fails, so the arrival catches up but the move cannot end.
  void cancel_a_blocked_move() {
    const auto over = [&] { return world_.progress.ended(); };
    const SimPartition* blocked = nullptr;
    const auto copies = [&](const PartitionName& name) {
      blocked = kafka_.find(name);
      return !blocked->adding.empty() && kafka_.topics.at(name.topic).min_isr > 1;
    };
    world_.run_until([&] { return over() || std::ranges::any_of(kafka_.busy, copies); }, 30s);
    if (over() || !std::ranges::any_of(kafka_.busy, copies)) return;
    BrokerList failing;
    for (const BrokerId id : blocked->isr) {
      if (!has(blocked->removing, id) && !has(blocked->adding, id)) failing.push_back(id);
    }
    for (const BrokerId id : failing) {
      rare_dice_.one_in(3) ? world_.set_lagging(id, true) : world_.set_alive(id, false);
    }
    world_.run_until(over, rare_dice_.between(0, 90) * 1s);
    world_.ask({.cancel = true});
  }

  void choose_faults() {
    const auto odds = [&](int low, int high) {
      return rng_.one_in(2) ? rng_.between(low, high) : 0;
    };
    const Faults faults{odds(5, 40), odds(5, 40),  rng_.one_in(8) ? 30 : 0,
                        odds(1, 4),  odds(10, 40), odds(5, 60)};
    world_.faults = options_.faultless ? Faults{} : faults;
    world_.faults.crash_at = options_.crash_at;
    world_.faults.crash_outcome = options_.crash_outcome;
  }

  void bad_times() {
    choose_faults();
    std::vector<int> kinds;
    for (int kind = 0; kind < 10; ++kind) {
      if (rng_.between(1, 5) <= 2) kinds.push_back(kind);
    }
    const bool marks = rare_dice_.one_in(4);
    if (rare_dice_.one_in(6)) cancel_a_blocked_move();
    const int mean_gap_ms = rng_.between(300, 8'000);
    const Millis end = kafka_.now + rng_.between(10, 200) * 1s;
    while (kafka_.now < end && !world_.progress.ended()) {
      world_.run_until([&] { return world_.progress.ended(); },
                       Millis{rng_.between(0, 2 * mean_gap_ms)});
      if (!kinds.empty() && !world_.progress.ended()) trouble(any_of(rng_, kinds));
      if (marks && rare_dice_.one_in(6) && !world_.progress.ended()) mark_a_broker();
    }
    world_.faults = {.stale = world_.faults.stale,
                     .crash_at = options_.crash_at,
                     .crash_outcome = options_.crash_outcome};
  }

  void heal() {
    for (const auto& [id, broker] : kafka_.brokers) {
      world_.set_alive(id, true);
      world_.set_lagging(id, false);
    }
  }

  void require(bool fact, std::string_view rule) const {
    if (!fact) throw RuleBroken(fmt::format("{}: {}", rule, to_json(world_.progress)));
  }

  // With brokers still down it must end or say what has stalled. With all well it must end.
  void ending() {
    const Progress& progress = world_.progress;
    const auto over = [&] { return progress.ended() || progress.state == RunState::kStalled; };
    require(world_.run_until(over), "it neither ended nor reported a stall");
    if (!progress.ended()) {
      ++tally_["runs that stalled"];
      if (rng_.one_in(2)) world_.ask({.cancel = true});
      world_.run_for(60s);
    }
    if (progress.ended()) world_.finish();
    tally_["ends with a broker's rates left"] += progress.throttles_left.empty() ? 0 : 1;
    heal();
    world_.ask({.throttle = 400 * kMiB});
    require(world_.finish(), "it did not end on a healthy cluster");
    require(world_.run_until([&] { return progress.throttles_left.empty(); }, 1min),
            "it left throttles on a healthy cluster");
    world_.finish();
    ++tally_[progress.state == RunState::kDone ? "runs done" : "runs cancelled"];
    for (const EntryOutcome& outcome : world_.execution().outcomes) {
      tally_["arrivals kept by a cancel"] += outcome.why.find("going back") != std::string::npos;
    }
    tally_["entries done"] += progress.done;
    tally_["entries skipped"] += progress.skipped;
  }

  void roll_back() {
    world_.pass(70s);
    const Execution last = world_.execution();
    const Prepared back = world_.prepare_rollback({400 * kMiB, settings_.concurrency});
    if (!back.breaches.empty()) return;
    world_.begin(back);
    require(world_.finish(), "the rollback did not end");
    ++tally_["rollbacks"];
    if (!back.warnings.empty() || world_.progress.skipped > 0) return;
    for (const EntryOutcome& outcome : last.outcomes) {
      const ExecutionEntry& entry = last.plan.entries[outcome.entry];
      if (outcome.kind != EntryOutcome::Kind::kDone || entry.from == entry.to) continue;
      require(kafka_.find(entry.partition)->replicas == entry.from, "a list was not rolled back");
    }
  }

  static constexpr std::array kRackCounts{0, 0, 2, 3, 4};
  static constexpr std::array kTheirLists{"*", "", "0:3,0:6,1:9", "0:12, 2:3", "77:3"};

  World world_;
  SimKafka& kafka_ = world_.kafka;
  SeededRandom rng_;
  SeededRandom
      rare_dice_;  // For what only some histories have, so that the others keep their course.
  const HistoryOptions& options_;
  Tally& tally_;
  ExecutionSettings settings_;
  bool automatic_ = false;
};

}  // namespace

void run_history(std::uint64_t seed, const HistoryOptions& options, Tally& tally) {
  History(seed, options, tally).run();
}

void build_large_cluster(World& world, int brokers, int empty, int partitions,
                         std::int64_t typical_size) {
  for (int id = 0; id < brokers; ++id) {
    world.kafka.add_broker(id, fmt::format("r{}", id % 3), std::int64_t{1} << 44);
  }
  const int old = brokers - empty;
  for (int count = 0; count < partitions; ++count) {
    BrokerList replicas;
    for (int rack = 0; rack < 3; ++rack) {
      replicas.push_back(BrokerId{rack + 3 * world.rng.between(0, (old - 1 - rack) / 3)});
    }
    world.rng.shuffle(replicas);
    world.kafka.add_partition(fmt::format("t{}", count / 50), replicas,
                              world.rng.skewed(typical_size));
  }
}

World::Counts run_large_plan(int moves) {
  constexpr int kBrokers = 12;
  World world;
  world.timing.full_scan_limit = 0;
  build_large_cluster(world, kBrokers, 0, moves, kMiB);
  Plan plan;
  for (const auto& [name, topic] : world.kafka.topics) {
    for (int index = 0; index < std::ssize(topic.partitions); ++index) {
      BrokerList list = topic.partitions[index].replicas;
      list.back() = BrokerId{(format_as(list.back()) + 3) % kBrokers};
      plan.entries.push_back({name, index, list});
    }
  }
  world.begin(world.prepare(plan));
  if (!world.finish(std::chrono::hours{100}) || world.progress.done != moves) {
    throw RuleBroken("not every move has ended");
  }
  return world.counts;
}

}  // namespace weir::balancer::simulation
