#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "connectors/balancer/cluster/driver.h"
#include "connectors/balancer/executor/event_log.h"
#include "connectors/balancer/executor/plan_feed.h"
#include "connectors/balancer/executor/state.h"
#include "connectors/balancer/state/stalled_run.h"

namespace weir::balancer {

// Judges the newest plan and drives its execution on a thread of its own, so that a slow cluster
// never holds up the reading of plans. It holds the cluster's execution lease only while it has
// something to run, which leaves `weir apply` free to work in between.
class ExecutorWorker {
 public:
  // `lease` is the datastream's. `changed` is called from that thread when state() is new.
  ExecutorWorker(const ExecutorDeployment& deployment, const Lease* lease,
                 std::function<void()> changed);

  // Says that the plan topic has been read to its end, with this result.
  void offer(NewestPlans newest);

  [[nodiscard]] std::shared_ptr<const ExecutorState> state() const;

 private:
  Millis run();
  void interrupt();
  Millis step();
  void take_offer();
  void open_target(const PublishedPlan& plan);
  bool make_way();
  void inspect_if_due();
  std::optional<ExecutionPlan> inspect();
  Millis begin();
  [[nodiscard]] bool topic_still_ends_with_plan() const;
  Millis drive();
  [[nodiscard]] bool throttles_to_restore();
  [[nodiscard]] bool lost_throttles_found();
  Millis remove_lost_throttles();
  bool take_lease();
  void rest();
  void read_skips();
  void announce_plan();
  void announce(std::string_view event, const std::string& message);
  void publish();

  const ExecutorDeployment& deployment_;
  const Clock& clock_;
  const Lease* const lease_;
  const std::function<void()> changed_;
  EventLog events_;

  // The thread's own.
  ExecutorState next_;
  std::string cluster_id_;  // The one cluster that it may change.
  std::string feed_problem_;
  std::optional<Instant> parts_missing_since_;
  StallWatch stall_watch_;
  std::string asked_to_cancel_;  // An execution.
  std::vector<Mark> inspected_marks_;
  Instant inspection_due_;
  Instant progress_due_;
  Instant skips_due_;
  Instant restore_due_;
  Instant restore_until_;
  Instant lost_throttles_due_;
  bool state_was_lost_ = false;
  bool lost_throttles_ = false;  // The last look found some.
  std::string driven_;           // The execution whose start or resumption has been announced.
  std::pair<std::string, std::int64_t> skips_read_;  // An execution and its count.
  std::pair<std::int64_t, PlanState> announced_;     // A sequence and its state.

  mutable std::mutex mutex_;
  bool stopping_ = false;
  std::optional<NewestPlans> offered_;
  std::shared_ptr<const ExecutorState> state_;
  std::unique_ptr<Driver> driver_;  // The thread alone replaces it, and needs no lock to use it.

  kafka::Background background_;
};

}  // namespace weir::balancer
