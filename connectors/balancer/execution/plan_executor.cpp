#include "connectors/balancer/execution/plan_executor.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "connectors/balancer/execution/state_machine.h"
#include "weir/errors.h"

namespace weir::balancer {

PlanExecutor::PlanExecutor(ClusterAdmin& admin, ExecutionStore& store, std::string state_topic,
                           const Clock& clock, std::function<bool()> may_act, ExecutorTiming timing)
    : admin_(admin),
      store_(store),
      state_topic_(std::move(state_topic)),
      clock_(clock),
      may_act_(std::move(may_act)),
      timing_(timing),
      rates_(std::make_unique<RateControl>()) {}

PlanExecutor::~PlanExecutor() = default;

void PlanExecutor::require_lease() const {
  if (!may_act_()) throw RetriableError("the lease on the execution has run out");
}

void PlanExecutor::load() {
  std::optional<Execution> execution = store_.load();
  if (!execution) throw std::runtime_error("this cluster has no execution. Apply a plan first.");
  state_machine_ = std::make_unique<ReassignmentStateMachine>(std::move(*execution), state_topic_,
                                                              timing_, *rates_, clock_.now());
}

void PlanExecutor::store() {
  require_lease();
  store_.store(state_machine_->execution());
}

void PlanExecutor::probe() {
  const Instant began = clock_.now();
  if (const std::optional<ProbeRequest> request = state_machine_->next_probe(began)) {
    const Probe answers = admin_.probe(*request);
    rates_->lag.take(answers, began, clock_.now());
  }
}

void PlanExecutor::ask(const auto& changes, auto request) {
  if (changes.empty()) return;
  require_lease();
  const std::vector<Reply> replies = (admin_.*request)(changes);
  const Instant now = clock_.now();
  for (std::size_t i = 0; i < changes.size(); ++i)
    state_machine_->on_reply(changes[i], replies.at(i), now);
}

void PlanExecutor::act(const Actions& actions) {
  ask(actions.raise, &ClusterAdmin::change_settings);
  ask(actions.dirs, &ClusterAdmin::change_dirs);
  ask(actions.replicas, &ClusterAdmin::reassign);
  ask(actions.elections, &ClusterAdmin::elect_preferred);
  ask(actions.lift, &ClusterAdmin::change_settings);
}

StepReport PlanExecutor::step() {
  if (!state_machine_) load();
  if (!starts_) state_machine_->start_nothing();
  const ExecutionPlan& plan = state_machine_->execution().plan;
  const ExecutionLabel& label = plan.label;
  probe();
  // Read before the observation, which is then at least as new.
  const Instant now = clock_.now();
  Scope scope = state_machine_->scope(now);
  scope.stated = store_.requests(label.id).stated.value_or(plan.stated);
  scope.copy_sizes = false;
  Observation observation;
  try {
    observation = admin_.observe(scope);
  } catch (...) {
    state_machine_->on_observe_failed(now);
    throw;
  }
  if (observation.snapshot.cluster != label.cluster) {
    throw std::runtime_error(fmt::format(
        "the execution is for cluster {}, but the brokers now belong to {}. Check their addresses.",
        label.cluster, observation.snapshot.cluster));
  }
  const ExecutionRequests requests = store_.requests(label.id);
  state_machine_->set_marks(store_.marks(clock_.epoch_ms()));
  state_machine_->set_pins(store_.pins());
  try {
    StepDecision decision =
        state_machine_->decide(scope, observation, requests, now, clock_.epoch_ms());
    ask(decision.before_store, &ClusterAdmin::change_settings);
    if (decision.store) store();
    for (Notice& notice : decision.notices) notices_.push_back(std::move(notice));
    for (Notice& notice : std::exchange(rates_->notices, {})) notices_.push_back(std::move(notice));
    act(decision.actions);
    return {state_machine_->execution().progress, std::exchange(notices_, {}), decision.wait};
  } catch (...) {
    state_machine_.reset();
    throw;
  }
}

void PlanExecutor::hand_over() noexcept {
  try {
    if (state_machine_ && !state_machine_->execution().progress.ended() &&
        state_machine_->hand_over(clock_.now())) {
      store();
    }
  } catch (const std::exception&) {
    state_machine_.reset();  // The successor waits, as it would after a crash.
  }
}

}  // namespace weir::balancer
