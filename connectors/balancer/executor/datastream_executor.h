#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "connectors/balancer/alerts/alert_sender.h"
#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/executor/event_log.h"
#include "connectors/balancer/executor/plan_feed.h"
#include "connectors/balancer/executor/state.h"
#include "connectors/balancer/state/stalled_run.h"
#include "framework/api/mutex.h"

namespace weir::balancer {

// One executor datastream. It checks the newest plan and runs it with a ClusterExecutor, on a
// thread of its own, so that a slow cluster never holds up the reading of plans. It holds the
// cluster's execution lease only while it has something to run, which leaves `weir apply` free to
// work in between.
class DatastreamExecutor {
 public:
  // `lease` is the datastream's. `changed` is called from that thread when state() is new.
  DatastreamExecutor(const ExecutorDeployment& deployment, const Lease* lease,
                     std::function<void()> changed);

  // The task's thread calls these two. offer() says that the plan topic has been read to its end.
  void offer(NewestPlans newest);

  [[nodiscard]] std::shared_ptr<const ExecutorState> state() const;

 private:
  Millis run();
  void interrupt();
  Millis step();
  void take_offer();
  void open_target(const PublishedPlan& plan);
  void end_run_outside_its_window();
  bool cancel_stalled_run();
  void inspect_if_due();
  std::optional<ExecutionPlan> inspect();
  Millis begin();
  [[nodiscard]] bool topic_still_ends_with_plan() const;
  Millis step_execution();
  [[nodiscard]] bool throttles_to_restore();
  [[nodiscard]] bool lost_throttles_found();
  Millis remove_lost_throttles();
  bool take_lease();
  void release_lease();
  void read_skips();
  void announce_plan();
  void announce(std::string_view event, const std::string& message);
  void update_alerts();
  void publish();

  const ExecutorDeployment& deployment_;
  const Clock& clock_;
  const Lease* const lease_;
  const std::function<void()> changed_;
  EventLog events_;
  AlertSender alerts_;

  // The thread's own.
  ExecutorState next_;
  std::string cluster_id_;  // The one cluster that it may change.
  std::string feed_problem_;
  std::optional<Instant> parts_missing_since_;
  StallWatch stall_watch_;
  std::string asked_to_cancel_;  // An execution.
  std::string asked_to_end_;     // Likewise.
  std::shared_ptr<const PublishedPlan> inspected_plan_;
  std::vector<Mark> inspected_marks_;
  std::vector<Pin> inspected_pins_;
  Instant inspection_due_;
  Instant progress_due_;
  Instant skips_due_;
  Instant restore_due_;
  Instant restore_until_;
  Instant lost_throttles_due_;
  bool state_was_lost_ = false;
  bool lost_throttles_ = false;  // The last check found some.
  std::string driven_;           // The execution whose start or resumption has been announced.
  std::pair<std::string, std::int64_t> skips_read_;  // An execution and its count.
  std::pair<std::int64_t, PlanState> announced_;     // A sequence and its state.

  mutable Mutex mutex_;
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::optional<NewestPlans> offered_ GUARDED_BY(mutex_);
  std::shared_ptr<const ExecutorState> state_ GUARDED_BY(mutex_);
  // The thread replaces it under mutex_ and uses it without; interrupt() needs the lock.
  std::unique_ptr<ClusterExecutor> cluster_executor_;

  kafka::PeriodicThread background_;
};

}  // namespace weir::balancer
