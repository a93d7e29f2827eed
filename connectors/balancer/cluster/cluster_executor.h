#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/cluster/lease_keeper.h"
#include "connectors/balancer/execution/plan_executor.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/marks.h"
#include "weir/context.h"

namespace weir::balancer {

// The name of the state topic, which is the same on every cluster.
[[nodiscard]] std::string state_topic_name(const Context& context);

// Whom the store names as the holder of a cluster's execution lease. It may have died since.
[[nodiscard]] std::optional<std::string> execution_holder(PersistedMap& store,
                                                          std::string_view cluster_id);

// Runs a cluster's executions on real Kafka under its lease, each with a PlanExecutor. It serves
// `weir apply` and the DatastreamExecutor alike: await_lease(), then observe() and
// prepare_execution() and begin() for a new one, then step() until it has ended. Other machines
// reach it through the store; see execution_journal.h. One thread at a time, except for
// interrupt().
class ClusterExecutor {
 public:
  // `store` is the cluster's own. `who` is what others are told of the lease's holder, such as
  // "weir apply on box-1"; it need not be unique. This connects to nothing.
  ClusterExecutor(const kafka::Cluster& cluster, std::string cluster_id,
                  std::shared_ptr<PersistedMap> store, const Context& context, std::string_view who,
                  ClusterFacts facts = {});
  ~ClusterExecutor();  // As release().

  // From the first call until release(), a thread contends for the lease and renews it.
  [[nodiscard]] LeaseState await_lease(Millis timeout);

  // Lets a successor in at once. Running moves go on, throttled.
  void release();

  // It needs no lease. Throws RetriableError.
  [[nodiscard]] Observation observe(const Scope& scope = {.everything = true});

  // Checks the ACLs, sets those of these marks that are not yet set, and stores the execution.
  // `with_lost_throttles` reads every throttle of the cluster first; see lost_throttles().
  // Throws RetriableError without the lease, and otherwise as begin_execution().
  void begin(const ExecutionPlan& plan, const BrokersToMark& to_mark, bool with_lost_throttles);

  // The same for the way back from `last`; see marks_cleared_by().
  void begin_rollback(const ExecutionPlan& plan, const ExecutionPlan& last);

  // What a run left whose journal is gone; nothing where the cluster has an execution, since
  // begin() hands them to its first. It needs no lease. Throws RetriableError.
  [[nodiscard]] LostThrottles lost_throttles();

  // Removes them without an execution, all at once or not at all, since only together do they show
  // whose they are. False while a move may need one, or a broker that has one is down.
  bool remove_lost_throttles();

  // As PlanExecutor::step(), whose RetriableError also stands for a lease that is not held.
  [[nodiscard]] StepReport step();

  // From here on, steps follow the moves that are running and start no other.
  void start_nothing() { starts_moves_ = false; }

  // Starts nothing more, and makes a running call and all later ones throw RetriableError.
  void interrupt();

 private:
  [[nodiscard]] bool holds_lease() const { return keeper_ && keeper_->lease().held(); }
  [[nodiscard]] bool may_act() const { return holds_lease() && (!interrupted_ || leaving_); }
  void check_may_begin(const ExecutionPlan& plan);
  void store_execution(ExecutionPlan plan, LostThrottles lost);

  const std::string cluster_id_;
  const std::shared_ptr<PersistedMap> store_;
  const std::string state_topic_;
  const Clock& clock_;
  const std::string holder_;
  KafkaClusterAdmin admin_;
  ExecutionJournal journal_;
  std::optional<LeaseKeeper> keeper_;
  std::optional<PlanExecutor> plan_executor_;
  std::int64_t plan_executor_epoch_ = 0;
  std::atomic<bool> interrupted_ = false;
  bool leaving_ = false;
  bool starts_moves_ = true;
};

// Of a cluster's marks, those that `last` set, and those of its brokers that `rollback` goes
// against.
[[nodiscard]] std::vector<Mark> marks_cleared_by(const ExecutionPlan& rollback,
                                                 const ExecutionPlan& last,
                                                 std::vector<Mark> marks);

// Throws for the first ACL that the plan needs and this client lacks. It changes nothing.
void check_acls(kafka::Admin& admin, const ExecutionPlan& plan);

}  // namespace weir::balancer
