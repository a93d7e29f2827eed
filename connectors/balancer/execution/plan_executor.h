#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/balancer/execution/execution_store.h"
#include "connectors/balancer/execution/timing.h"
#include "weir/clock.h"

namespace weir::balancer {

class ReassignmentStateMachine;
struct RateControl;

struct StepReport {
  Progress progress;
  std::vector<Notice> notices;
  Millis wait{};  // Until the next step; zero if there is more to do at once.
};

// Runs one stored execution: observe, ask the ReassignmentStateMachine, store, act. Beginning,
// resuming and taking over are all the same to it. Make a new one for each execution and each time
// the lease is gained. One thread at a time.
class PlanExecutor {
 public:
  // `may_act` says whether the lease is still held, and is asked before each write and request.
  // `state_topic` is the topic behind `store`.
  PlanExecutor(ClusterAdmin& admin, ExecutionStore& store, std::string state_topic,
               const Clock& clock, std::function<bool()> may_act, ExecutorTiming timing = {});
  ~PlanExecutor();

  // Call it until progress.ended(); further calls only retry `throttles_left`. After a
  // RetriableError (cluster, store or lease) wait a moment and call it again. Throws
  // std::runtime_error if there is no execution, or `admin` reaches another cluster.
  [[nodiscard]] StepReport step();

  // From now on, steps only follow the moves that run: their throttles, elections and cancel.
  void start_nothing() { starts_ = false; }

  // Before releasing the lease in mid-run: spares the successor its wait for a late request, if
  // there can be none. Running moves go on, throttled. It does not throw.
  void hand_over() noexcept;

 private:
  void load();
  void store();
  void probe();
  void ask(const auto& changes, auto request);
  void act(const struct Actions& actions);
  void require_lease() const;

  ClusterAdmin& admin_;
  ExecutionStore& store_;
  std::string state_topic_;
  const Clock& clock_;
  std::function<bool()> may_act_;
  ExecutorTiming timing_;
  bool starts_ = true;
  const std::unique_ptr<RateControl> rates_;
  // Null whenever it may differ from the journal.
  std::unique_ptr<ReassignmentStateMachine> state_machine_;
  std::vector<Notice> notices_;  // Stored but not yet reported.
};

}  // namespace weir::balancer
