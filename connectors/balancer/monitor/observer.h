#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/balancer/cluster/live_health.h"
#include "connectors/balancer/monitor/report.h"
#include "connectors/balancer/monitor/settings.h"
#include "connectors/balancer/monitor/slow_detector.h"
#include "connectors/balancer/monitor/slow_keeper.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/periodic_thread.h"
#include "framework/api/mutex.h"
#include "weir/context.h"

namespace weir::balancer {

struct MonitorDeployment {
  Context& context;
  std::string name;
  MonitorSettings settings;
  kafka::Cluster cluster;
  std::string location;  // Of the cluster's store.
  FixCommands commands;
};

// Keeps asking a cluster. Each kind of question has its own thread, so that one which a sick
// cluster or its state topic holds up delays no other.
class ClusterObserver {
 public:
  // `changed` is called from those threads.
  ClusterObserver(MonitorDeployment deployment, std::function<void()> changed);

  [[nodiscard]] Observations observations() const;

 private:
  // When a costly question is next due: after its period, or sooner if the cluster has changed.
  struct Pace {
    Instant due;
    Instant rested;
    std::int64_t changes = 0;
  };

  // What a cheap look shows of the cluster.
  struct Outline {
    bool reachable = false;
    std::vector<std::int32_t> brokers;
    std::size_t out_of_sync = 0;
    bool operator==(const Outline&) const = default;
  };

  [[nodiscard]] kafka::PeriodicThread repeat(void (ClusterObserver::*job)(),
                                             std::function<void()> cancel);
  void time_round_trips();
  void watch_replication();
  void check();
  void judge_stops();
  void keep_slow_brokers();

  void note_size(const kafka::Metadata& metadata);
  [[nodiscard]] kafka::Metadata watched_metadata();
  [[nodiscard]] bool take_turn(Pace& pace);
  [[nodiscard]] Millis end_turn(Pace& pace, bool failed);  // Returns how long its result holds.
  [[nodiscard]] std::vector<SlowBroker> slow_brokers() const REQUIRES(mutex_);
  [[nodiscard]] std::shared_ptr<PersistedMap> existing_store(kafka::Admin& admin) const;

  const MonitorDeployment deployment_;
  const MonitorSettings& settings_ = deployment_.settings;
  const Clock& clock_ = deployment_.context.clock();
  const std::function<void()> changed_;
  const std::string state_topic_;

  // Each of these belongs to one thread.
  kafka::Admin trip_admin_{deployment_.cluster};
  kafka::Admin replication_admin_{deployment_.cluster};
  kafka::Admin check_admin_{deployment_.cluster};
  kafka::Admin stop_admin_{deployment_.cluster};
  kafka::Admin keep_admin_{deployment_.cluster};
  std::optional<std::vector<std::string>> watched_topics_;  // None for all.
  Instant choose_topics_at_;
  HealthReader reader_;
  std::shared_ptr<DiskHistory> disks_ = std::make_shared<DiskHistory>();
  Pace check_pace_;
  Pace stop_pace_;
  std::optional<SlowKeeper> keeper_;
  std::string kept_cluster_;

  mutable Mutex mutex_;
  Observations seen_ GUARDED_BY(mutex_);
  SlowDetector detector_ GUARDED_BY(mutex_);
  std::string cluster_id_ GUARDED_BY(mutex_);
  std::vector<kafka::BrokerMetadata> brokers_ GUARDED_BY(mutex_);
  Outline outline_ GUARDED_BY(mutex_);
  std::int64_t changes_ GUARDED_BY(mutex_) = 0;
  std::int64_t replicas_ GUARDED_BY(mutex_) = 0;

  // Last, so that they end first. The one that may wait for the state topic is the last to end.
  kafka::PeriodicThread keeping_;
  kafka::PeriodicThread checking_;
  kafka::PeriodicThread judging_;
  kafka::PeriodicThread watching_;
  kafka::PeriodicThread timing_;
};

}  // namespace weir::balancer
