#include "connectors/balancer/execution/runner.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "connectors/balancer/execution/machine.h"
#include "weir/errors.h"

namespace weir::balancer {

Runner::Runner(ClusterAdmin& admin, PersistedMap& map, std::string state_topic, const Clock& clock,
               std::string_view cluster_id, std::function<bool()> may_act, ExecutorTiming timing)
    : admin_(admin),
      map_(map),
      state_topic_(std::move(state_topic)),
      clock_(clock),
      may_act_(std::move(may_act)),
      timing_(timing),
      journal_(map, cluster_id) {}

Runner::~Runner() = default;

void Runner::require_lease() const {
  if (!may_act_()) throw RetriableError("the lease on the execution has run out");
}

void Runner::load() {
  map_.sync();
  std::optional<Execution> execution = journal_.load();
  if (!execution) throw std::runtime_error("this cluster has no execution. Apply a plan first.");
  machine_ = std::make_unique<Machine>(std::move(*execution), state_topic_, timing_, clock_.now());
}

void Runner::store() {
  require_lease();
  journal_.store(machine_->execution());
}

void Runner::ask(const auto& changes, auto request) {
  if (changes.empty()) return;
  require_lease();
  const std::vector<Reply> replies = (admin_.*request)(changes);
  const Instant now = clock_.now();
  for (std::size_t i = 0; i < changes.size(); ++i) machine_->heard(changes[i], replies.at(i), now);
}

void Runner::act(const Actions& actions) {
  ask(actions.raise, &ClusterAdmin::change_settings);
  ask(actions.dirs, &ClusterAdmin::change_dirs);
  ask(actions.replicas, &ClusterAdmin::reassign);
  ask(actions.elections, &ClusterAdmin::elect_preferred);
  ask(actions.lift, &ClusterAdmin::change_settings);
}

StepReport Runner::step() {
  if (!machine_) load();
  if (!starts_) machine_->start_nothing();
  const ExecutionPlan& plan = machine_->execution().plan;
  const ExecutionLabel& label = plan.label;
  // The time before looking: what is seen is at least as new as that.
  const Instant now = clock_.now();
  Scope scope = machine_->scope(now);
  scope.stated = read_stated_facts(map_, plan);
  Observation observation;
  try {
    observation = admin_.observe(scope);
  } catch (...) {
    machine_->blind(now);
    throw;
  }
  if (observation.snapshot.cluster != label.cluster) {
    throw std::runtime_error(fmt::format(
        "the execution is for cluster {}, but the brokers now belong to {}. Check their addresses.",
        label.cluster, observation.snapshot.cluster));
  }
  const ExecutionRequests requests = journal_.requests(label.id);
  machine_->heed(read_marks(map_, label.cluster, clock_.epoch_ms()));
  try {
    Decision decision = machine_->decide(scope, observation, requests, now, clock_.epoch_ms());
    ask(decision.lift_before_store, &ClusterAdmin::change_settings);
    if (decision.store) store();
    for (Notice& notice : decision.notices) notices_.push_back(std::move(notice));
    act(decision.actions);
    return {machine_->execution().progress, std::exchange(notices_, {}), decision.wait};
  } catch (...) {
    machine_.reset();
    throw;
  }
}

void Runner::hand_over() noexcept {
  try {
    if (machine_ && !machine_->execution().progress.ended() && machine_->hand_over(clock_.now())) {
      store();
    }
  } catch (const std::exception&) {
    machine_.reset();  // The successor waits, as it would after a crash.
  }
}

}  // namespace weir::balancer
