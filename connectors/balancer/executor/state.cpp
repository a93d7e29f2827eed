#include "connectors/balancer/executor/state.h"

#include <fmt/format.h>

#include "connectors/balancer/state/execution_format.h"
#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr int kEventVersion = 1;

OrderedJson plan_summary(const ApprovalContext& approval) {
  if (!approval.plan) return nullptr;
  const auto& [plan, publication] = *approval.plan;
  const PlanStatus status = plan_status(approval);
  return {{"balancer", publication.datastream},
          {"sequence", publication.sequence},
          {"id", plan.id},
          {"cluster", plan.cluster},
          {"createdAtMs", publication.created_at_ms},
          {"entries", plan.entries.size()},
          {"moves", plan.moves},
          {"leaderChanges", plan.leader_changes},
          {"bytesMoved", plan.bytes_moved},
          {"state", name_of(status.state)},
          {"why", status.why}};
}

OrderedJson execution_summary(const ApprovalContext& approval) {
  return approval.execution ? OrderedJson::parse(to_json(*approval.execution)) : OrderedJson();
}

std::string who_holds(const ExecutorState& state) {
  return state.holder ? fmt::format("{} holds the cluster's execution lease", *state.holder)
                      : "nobody is running it; `weir apply --resume` or `--cancel` ends it";
}

ActivityReport own_execution(const ExecutorState& state) {
  const Progress& run = *state.approval.execution;
  std::string why = fmt::format("plan {} is {}: {} of {} entries are done", run.label.sequence,
                                name_of(run.state), run.done, run.entries);
  if (run.window_closed) why += "; executor.window has closed, so only those under way finish";
  if (state.approval.stalled && !healed_by(*state.approval.plan).empty() &&
      plan_status(state.approval).state == PlanState::kAwaitingApproval) {
    return {Activity::kAwaitingApproval, fmt::format("{}, and cancels this run to heal: {}",
                                                     describe_plan(state.approval), why)};
  }
  if (state.driving || !state.holder) return {Activity::kRunning, std::move(why)};
  return {Activity::kWaiting, fmt::format("{}, and {}", why, who_holds(state))};
}

ActivityReport newest_plan(const ExecutorState& state) {
  const ApprovalContext& approval = state.approval;
  const PlanStatus status = plan_status(approval);
  std::string why = describe_plan(approval);
  if (cancelling_stalled_run(approval)) {
    why += "; the stalled execution is being cancelled";
  } else if (!approval.roll.empty()) {
    why += "; " + approval.roll;
  } else if (approval.cluster_busy()) {
    why += fmt::format("; an execution that this executor did not start is under way, and {}",
                       who_holds(state));
  } else if (status.runnable && state.holder && !state.driving) {
    why += "; " + who_holds(state);
  }
  if (status.state == PlanState::kAwaitingApproval)
    return {Activity::kAwaitingApproval, std::move(why)};
  const bool wanted = status.state == PlanState::kApproved || status.state == PlanState::kRunning;
  return {wanted ? Activity::kWaiting : Activity::kIdle, std::move(why)};
}

}  // namespace

ActivityReport ExecutorState::activity() const {
  if (stopped) return {Activity::kStopped, "the datastream is paused or stopped"};
  if (!step_error.empty()) return {Activity::kFailed, step_error};
  if (approval.cluster_busy() && owns_execution(approval)) return own_execution(*this);
  if (!ready) return {Activity::kStarting, "the plan topic has not been read yet"};
  if (!refusal.empty() && !(approval.plan && plan_status(approval).pending)) {
    return {Activity::kFailed, refusal};
  }
  if (approval.plan) return newest_plan(*this);
  return {Activity::kIdle, approval.later_parts ? "parts of the first plan are missing"
                                                : "the plan topic has no plan yet"};
}

std::string tally(const Progress& run) {
  const ExecutionLabel& label = run.label;
  return fmt::format("{} {} is {}{}: {} of {} entries are done, {} skipped, and {} of {} copied",
                     label.rollback ? "the rollback" : "plan",
                     label.datastream.empty() ? label.plan_id : std::to_string(label.sequence),
                     name_of(run.state), run.window_closed ? ", as executor.window has closed" : "",
                     run.done, run.entries, run.skipped,
                     format_size(static_cast<double>(run.bytes_copied)),
                     format_size(static_cast<double>(run.bytes_total)));
}

std::string to_json(const ExecutorState& state, std::string_view datastream) {
  const auto [activity, why] = state.activity();
  return json_text(OrderedJson{{"datastream", datastream},
                               {"mode", name_of(state.approval.unattended.mode)},
                               {"healthy", state.healthy},
                               {"state", kActivityNames[static_cast<std::size_t>(activity)]},
                               {"why", why},
                               {"plan", plan_summary(state.approval)},
                               {"execution", execution_summary(state.approval)},
                               {"ownExecution", owns_execution(state.approval)},
                               {"holder", or_null(state.holder)},
                               {"skips", state.skips}});
}

std::string event_json(std::string_view event, std::string_view message,
                       const ApprovalContext& approval, std::string_view datastream) {
  return json_text(OrderedJson{{"version", kEventVersion},
                               {"event", event},
                               {"atMs", approval.now_ms},
                               {"datastream", datastream},
                               {"message", message},
                               {"plan", plan_summary(approval)},
                               {"execution", execution_summary(approval)}});
}

}  // namespace weir::balancer
