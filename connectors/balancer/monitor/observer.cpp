#include "connectors/balancer/monitor/observer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/cluster/stop_facts.h"
#include "connectors/balancer/health/check.h"
#include "connectors/balancer/monitor/probes.h"
#include "connectors/balancer/monitor/stall_meter.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr int kIntervalsBetweenChecks = 6;
constexpr std::int64_t kReplicasForEachFurtherPeriod = 200'000;
constexpr int kIntervalsBetweenChoicesOfTopics = 120;

// Time for a round whose requests run into their timeouts.
constexpr int kTimeoutsOfCheckGrace = 6;
constexpr Millis kProbeGrace = 15s;

Millis probe_timeout(const MonitorSettings& settings) {
  return std::max(std::clamp<Millis>(settings.interval, 2s, 5s), 4 * settings.slow_round_trip);
}

}  // namespace

ClusterObserver::ClusterObserver(MonitorDeployment deployment, std::function<void()> changed)
    : deployment_(std::move(deployment)),
      changed_(std::move(changed)),
      state_topic_(state_topic_name(deployment_.context)),
      reader_({.cluster = deployment_.cluster,
               .commands = deployment_.commands,
               .open_store = [this] { return existing_store(check_admin_); },
               .state_topic = state_topic_,
               .timeout = settings_.timeout},
              clock_),
      detector_(settings_.interval, settings_.slow_round_trip),
      keeping_(repeat(&ClusterObserver::keep_slow_brokers, [this] { keep_admin_.cancel(); })),
      checking_(repeat(&ClusterObserver::check,
                       [this] {
                         reader_.cancel();
                         check_admin_.cancel();
                       })),
      judging_(repeat(&ClusterObserver::judge_stops, [this] { stop_admin_.cancel(); })),
      watching_(
          repeat(&ClusterObserver::watch_replication, [this] { replication_admin_.cancel(); })),
      timing_(repeat(&ClusterObserver::time_round_trips, [this] { trip_admin_.cancel(); })) {}

kafka::PeriodicThread ClusterObserver::repeat(void (ClusterObserver::*job)(),
                                              std::function<void()> cancel) {
  const auto run = [this, job] {
    const Instant began = clock_.now();
    try {
      (this->*job)();
    } catch (const std::exception& error) {
      log::debug(fmt::format("monitor {}: {}", deployment_.name, error.what()));
    }
    changed_();
    const auto taken = std::chrono::ceil<Millis>(clock_.now() - began);
    return std::max(settings_.interval - taken, settings_.interval / 5);
  };
  return {run, std::move(cancel)};
}

Observations ClusterObserver::observations() const {
  const MutexLock lock(mutex_);
  Observations seen = seen_;
  seen.slow = slow_brokers();
  return seen;
}

std::vector<SlowBroker> ClusterObserver::slow_brokers() const {
  std::vector<SlowBroker> slow = detector_.slow_brokers();
  std::erase_if(slow, [&](const SlowBroker& broker) {
    const HealthFinding finding = slow_broker_finding(broker, {});
    return std::ranges::any_of(settings_.ignored, [&](const std::string& name) {
      return name == finding.rule || name == finding.id();
    });
  });
  return slow;
}

void ClusterObserver::time_round_trips() {
  MutexLock lock(mutex_);
  const std::vector<kafka::BrokerMetadata> brokers = brokers_;
  lock.unlock();
  if (brokers.empty()) return;
  const Instant began = clock_.now();
  const TripProbe probe = probe_round_trips(trip_admin_, brokers, probe_timeout(settings_));
  lock.lock();
  detector_.add(probe, clock_.now(), clock_.epoch_ms());
  if (probe.stall > settings_.slow_round_trip) return;  // These times are weir's own.
  seen_.round_trips.clear();
  for (const BrokerTrip& trip : probe.brokers) {
    if (trip.time && !trip.timed_out) seen_.round_trips[trip.id] = *trip.time;
  }
  seen_.round_trips_fresh_until =
      began + 2 * (settings_.interval + probe_timeout(settings_)) + kProbeGrace;
}

// Not from a check, so that one which fails for the cluster's size is repeated at that size's pace.
void ClusterObserver::note_size(const kafka::Metadata& metadata) {
  std::int64_t replicas = 0;
  for (const auto& topic : metadata.topics) {
    for (const auto& partition : topic.partitions) replicas += std::ssize(partition.replicas);
  }
  const MutexLock lock(mutex_);
  replicas_ = replicas;
}

kafka::Metadata ClusterObserver::watched_metadata() {
  if (watched_topics_ && clock_.now() < choose_topics_at_) {
    std::map<std::string, std::string> refused;
    return replication_admin_.metadata(*watched_topics_, refused);
  }
  kafka::Metadata metadata = replication_admin_.metadata();
  note_size(metadata);
  std::vector<std::string> topics = topics_to_watch(metadata);
  std::ranges::sort(topics);
  const auto unwatched = std::erase_if(metadata.topics, [&](const kafka::TopicMetadata& topic) {
    return !std::ranges::binary_search(topics, topic.name);
  });
  watched_topics_ = unwatched > 0 ? std::optional(std::move(topics)) : std::nullopt;
  choose_topics_at_ = clock_.now() + kIntervalsBetweenChoicesOfTopics * settings_.interval;
  return metadata;
}

void ClusterObserver::watch_replication() {
  kafka::Metadata metadata;
  Outline outline;
  try {
    metadata = watched_metadata();
    outline.reachable = true;
  } catch (const std::runtime_error&) {
    outline.reachable = false;  // The check says why.
  }
  for (const auto& broker : metadata.brokers) outline.brokers.push_back(broker.id);
  for (const auto& topic : metadata.topics) {
    for (const auto& partition : topic.partitions) {
      outline.out_of_sync += partition.isr.size() < partition.replicas.size() ? 1 : 0;
    }
  }
  MutexLock lock(mutex_);
  if (std::exchange(outline_, outline) != outline) ++changes_;
  if (!outline.reachable) return;
  cluster_id_ = metadata.cluster_id;
  brokers_ = metadata.brokers;
  lock.unlock();
  const ReplicationProbe probe =
      probe_replication(replication_admin_, std::move(metadata), probe_timeout(settings_));
  lock.lock();
  detector_.add(probe, clock_.now(), clock_.epoch_ms());
}

bool ClusterObserver::take_turn(Pace& pace) {
  const MutexLock lock(mutex_);
  const Instant now = clock_.now();
  if (now < (pace.changes != changes_ ? pace.rested : pace.due)) return false;
  pace.changes = changes_;
  return true;
}

Millis ClusterObserver::end_turn(Pace& pace, bool failed) {
  const MutexLock lock(mutex_);
  const Millis rest = settings_.interval * (1 + replicas_ / kReplicasForEachFurtherPeriod);
  const Millis period = kIntervalsBetweenChecks * rest;
  // Half an interval less, so that the turn does not slip to the interval after.
  pace.rested = clock_.now() + rest - settings_.interval / 2;
  pace.due = failed ? pace.rested : pace.rested + period - rest;
  return 2 * period + kTimeoutsOfCheckGrace * settings_.timeout;
}

void ClusterObserver::check() {
  if (!take_turn(check_pace_)) return;
  const Instant began = clock_.now();
  const auto result = std::make_shared<CheckResult>();
  StallMeter meter;
  try {
    HealthFacts facts = reader_.read();
    // This monitor's own slow brokers are fresher, and need no state topic.
    std::erase_if(facts.found_elsewhere,
                  [](const HealthFinding& f) { return f.rule == "slow-broker"; });
    if (disks_->wants(facts.snapshot.taken_at_ms.value_or(0))) disks_->add(facts.snapshot);
    facts.disk_history = disks_;
    result->health = check_health(facts, settings_.ignored);
    for (HealthFinding& finding : result->health.findings) {
      if (finding.id() != "unknown:disk-growth" || facts.gaps.contains(FactKind::kDiskGrowth))
        continue;
      finding.fix = "The monitor knows after half an hour, if the brokers tell their free space.";
    }
  } catch (const std::exception& error) {
    result->error = error.what();
  }
  const bool paused = may_come_from_stalls(*result, meter.stop());
  result->fresh_until = began + end_turn(check_pace_, paused || !result->error.empty());
  if (paused) return;
  const MutexLock lock(mutex_);
  seen_.check = result;
}

void ClusterObserver::judge_stops() {
  if (!take_turn(stop_pace_)) return;
  const Instant began = clock_.now();
  std::shared_ptr<StopResult> result;
  try {
    result =
        std::make_shared<StopResult>(judge_each(ask_stop_facts(stop_admin_, clock_.epoch_ms())));
  } catch (const std::exception& error) {
    log::debug(fmt::format("monitor {}: {}", deployment_.name, error.what()));
  }
  const Millis fresh_for = end_turn(stop_pace_, result == nullptr);
  if (result) result->fresh_until = began + fresh_for;
  const MutexLock lock(mutex_);
  seen_.stop = std::move(result);
}

// To open a store for writing would create its topic.
std::shared_ptr<PersistedMap> ClusterObserver::existing_store(kafka::Admin& admin) const {
  Context& context = deployment_.context;
  const auto method = context.settings().find("persisted.data.backing.method");
  const bool in_kafka = method == context.settings().end() || method->second == "kafka";
  if (in_kafka && admin.metadata({state_topic_}).topics.empty()) return make_memory_map();
  return context.store(deployment_.location, StoreAccess::kReadWrite);
}

void ClusterObserver::keep_slow_brokers() {
  MutexLock lock(mutex_);
  const std::string cluster = cluster_id_;
  const bool reachable = outline_.reachable;
  lock.unlock();
  if (!reachable) return;  // What is stored expires, since nothing bears it out.
  Context& context = deployment_.context;
  std::string error;
  try {
    if (!keeper_ || cluster != kept_cluster_) {
      SlowKeeper keeper(cluster, fmt::format("{}/{}", context.cluster_name(), deployment_.name),
                        settings_);
      const auto earlier = keeper.recall(*existing_store(keep_admin_), clock_.epoch_ms());
      keeper_ = std::move(keeper);
      kept_cluster_ = cluster;
      const MutexLock restoring(mutex_);
      detector_.restore(earlier);
    }
    if (auto slow = observations().slow; !keeper_->idle(slow)) {
      keeper_->keep(*context.store(deployment_.location, StoreAccess::kReadWrite), std::move(slow),
                    clock_.epoch_ms());
    }
  } catch (const std::exception& failure) {
    error = fmt::format("cannot keep slow brokers in the state topic: {}", failure.what());
  }
  lock.lock();
  // While no broker is slow, nothing is lost.
  seen_.store_error = keeper_ || !slow_brokers().empty() ? error : "";
}

}  // namespace weir::balancer
