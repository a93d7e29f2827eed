#include "connectors/balancer/executor/executor_alerts.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/executor/state.h"

namespace weir::balancer {
namespace {

constexpr Millis kEndIsNewsFor = std::chrono::minutes{5};

void add_waiting_plan(const ApprovalContext& approval, std::string_view datastream,
                      Alerts& alerts) {
  const auto& [plan, publication] = *approval.plan;
  const PlanStatus status = plan_status(approval);
  if (status.state != PlanState::kAwaitingApproval) return;
  const bool heals = !healed_by(*approval.plan).empty();
  if (status.deferred && !heals) return;
  alerts[approval_alert_id(approval)] = {
      .name = "WeirPlanAwaitsApproval",
      .severity = heals ? Severity::kCritical : Severity::kWarning,
      .cluster = plan.cluster,
      .summary = fmt::format(
          "{}. It {}changes {} and copies {}", describe_plan(approval),
          heals ? "replaces lost replicas, " : "", count_of(std::ssize(plan.entries), "partition"),
          format_size(static_cast<double>(approval.bytes.value_or(plan.bytes_moved)))),
      .fix = fmt::format(R"(Approve or reject it in the console, or POST {{"sequence":{}}} to )"
                         "/executor/{}?action=approve",
                         publication.sequence, datastream)};
}

void add_run(const Progress& run, std::int64_t now_ms, Alerts& alerts) {
  if (!run.ended() && !run.stalls.empty()) {
    alerts["stall/" + run.label.id] = {.name = "WeirMoveStalled",
                                       .cluster = run.label.cluster,
                                       .summary = run.stalls.front(),
                                       .fix = "`weir apply --status` names each stall."};
  }
  if (!run.ended() || now_ms - run.updated_at_ms >= kEndIsNewsFor.count()) return;
  const bool as_wanted = run.skipped == 0 && run.throttles_left.empty();
  alerts["end/" + run.label.id] = {
      .name = "WeirRunEnded",
      .severity = as_wanted ? Severity::kInfo : Severity::kWarning,
      .cluster = run.label.cluster,
      .summary = tally(run) + (run.throttles_left.empty() ? "" : "; some throttles are still set"),
      .fix = as_wanted ? "" : "`weir apply --status` has the details.",
      .event = true};
}

}  // namespace

std::string approval_alert_id(const ApprovalContext& approval) {
  return approval.plan ? fmt::format("approval/{}", approval.plan->publication.sequence) : "";
}

Alerts executor_alerts(const ApprovalContext& approval, std::string_view datastream,
                       bool inspected) {
  Alerts alerts;
  if (approval.plan && inspected) add_waiting_plan(approval, datastream, alerts);
  if (approval.execution) add_run(*approval.execution, approval.now_ms, alerts);
  return alerts;
}

}  // namespace weir::balancer
