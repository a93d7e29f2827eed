#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "connectors/balancer/publisher/deployment.h"
#include "connectors/balancer/publisher/state.h"
#include "framework/api/mutex.h"

namespace weir::balancer {

// Drives the policy on a thread of its own, so that neither planning nor a slow store or plan topic
// holds up the reading of metrics.
class Publisher {
 public:
  // `changed` is called from that thread when publisher_status() has changed.
  Publisher(const Deployment& deployment, const Lease* lease, std::function<void()> changed);
  ~Publisher();

  // The task's thread calls these two. offer() says that the source has been read to its end, and
  // that this is its newest complete round, if it has one.
  void offer(std::shared_ptr<const Snapshot> round);

  [[nodiscard]] std::shared_ptr<const PublisherStatus> publisher_status() const;

 private:
  void run();
  void step();
  void load();
  void follow_plan_topic();
  void take_offer();
  void read_store();
  void publish(Plan plan);
  void report(PolicyDecision decision);
  [[nodiscard]] std::int64_t now_ms() const { return deployment_.context.clock().epoch_ms(); }

  const Deployment& deployment_;
  const std::function<void()> changed_;
  const std::unique_ptr<MetricHandle> plans_published_;
  const std::unique_ptr<MetricHandle> planning_time_;

  // The thread's own.
  PlanJournal journal_;
  PlanTopic topic_;
  PlanLog log_;
  Policy policy_;
  PolicyInput input_;
  std::optional<Liveness> stored_liveness_;
  std::shared_ptr<const Snapshot> input_round_;  // What input_.round was made from.
  ManagedCluster managed_;
  std::shared_ptr<const PublishedPlan> last_;
  std::optional<std::string> recovered_for_;  // The cluster whose plans the log follows.
  std::optional<std::string> source_id_;
  StallWatch stall_watch_;

  mutable Mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ GUARDED_BY(mutex_) = false;
  bool has_update_ GUARDED_BY(mutex_) = false;
  bool caught_up_ GUARDED_BY(mutex_) = false;
  std::shared_ptr<const Snapshot> offered_ GUARDED_BY(mutex_);
  // Rounds may be skipped, but no change of the live brokers is.
  std::vector<BrokerAvailability> availabilities_ GUARDED_BY(mutex_);
  std::shared_ptr<const PublisherStatus> status_ GUARDED_BY(mutex_) =
      std::make_shared<PublisherStatus>();

  std::thread thread_;
};

}  // namespace weir::balancer
