#include "connectors/balancer/executor/state.h"

#include <fmt/format.h>

#include "connectors/balancer/formats/json_writer.h"

namespace weir::balancer {
namespace {

constexpr int kEventVersion = 1;

void write_plan(json::Writer& out, const Docket& docket) {
  if (!docket.plan) return void(out.raw("null"));
  const auto& [plan, publication] = *docket.plan;
  const Judgement judgement = judge(docket);
  out.open('{').field("balancer", publication.datastream).field("sequence", publication.sequence);
  out.field("id", plan.id).field("cluster", plan.cluster);
  out.field("createdAtMs", publication.created_at_ms).field("entries", std::ssize(plan.entries));
  out.field("moves", plan.moves).field("leaderChanges", plan.leader_changes);
  out.field("bytesMoved", plan.bytes_moved).field("state", name_of(judgement.state));
  out.field("why", judgement.why).close('}');
}

void write_docket(json::Writer& out, const Docket& docket) {
  write_plan(out.key("plan"), docket);
  out.key("execution").raw(docket.execution ? to_json(*docket.execution) : "null");
}

std::string who_holds(const ExecutorState& state) {
  return state.holder ? fmt::format("{} holds the cluster's execution lease", *state.holder)
                      : "nobody is running it; `weir apply --resume` or `--cancel` ends it";
}

ActivityReport own_execution(const ExecutorState& state) {
  const Progress& run = *state.docket.execution;
  std::string why = fmt::format("plan {} is {}: {} of {} entries are done", run.label.sequence,
                                name_of(run.state), run.done, run.entries);
  if (state.docket.stalled && !healed_by(*state.docket.plan).empty() &&
      judge(state.docket).state == PlanState::kAwaitingApproval) {
    return {Activity::kAwaitingApproval,
            fmt::format("{}, and cancels this run to heal: {}", describe_plan(state.docket), why)};
  }
  if (state.driving || !state.holder) return {Activity::kRunning, std::move(why)};
  return {Activity::kWaiting, fmt::format("{}, and {}", why, who_holds(state))};
}

ActivityReport newest_plan(const ExecutorState& state) {
  const Docket& docket = state.docket;
  const Judgement judgement = judge(docket);
  std::string why = describe_plan(docket);
  if (making_way(docket)) {
    why += "; the stalled execution is being cancelled";
  } else if (docket.cluster_busy()) {
    why += fmt::format("; an execution that this executor did not start is under way, and {}",
                       who_holds(state));
  } else if (judgement.runnable && state.holder && !state.driving) {
    why += "; " + who_holds(state);
  }
  if (judgement.state == PlanState::kAwaitingApproval)
    return {Activity::kAwaitingApproval, std::move(why)};
  const bool wanted =
      judgement.state == PlanState::kApproved || judgement.state == PlanState::kRunning;
  return {wanted ? Activity::kWaiting : Activity::kIdle, std::move(why)};
}

}  // namespace

ActivityReport ExecutorState::activity() const {
  if (stopped) return {Activity::kStopped, "the datastream is paused or stopped"};
  if (!trouble.empty()) return {Activity::kFailed, trouble};
  if (docket.cluster_busy() && owns_execution(docket)) return own_execution(*this);
  if (!ready) return {Activity::kStarting, "the plan topic has not been read yet"};
  if (!refusal.empty() && !(docket.plan && judge(docket).pending)) {
    return {Activity::kFailed, refusal};
  }
  if (docket.plan) return newest_plan(*this);
  return {Activity::kIdle, docket.later_parts ? "parts of the first plan are missing"
                                              : "the plan topic has no plan yet"};
}

std::string to_json(const ExecutorState& state, std::string_view datastream) {
  const auto [activity, why] = state.activity();
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("datastream", datastream);
  out.field("mode", state.docket.automatic ? "auto" : "manual").field("healthy", state.healthy);
  out.field("state", kActivityNames[static_cast<std::size_t>(activity)]).field("why", why);
  write_docket(out, state.docket);
  out.field("ownExecution", owns_execution(state.docket)).field("holder", state.holder);
  return out.field("skips", state.skips).close('}').finish();
}

std::string event_json(std::string_view event, std::string_view message, const Docket& docket,
                       std::string_view datastream) {
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("version", kEventVersion).field("event", event);
  out.field("atMs", docket.now_ms).field("datastream", datastream).field("message", message);
  write_docket(out, docket);
  return out.close('}').finish();
}

}  // namespace weir::balancer
