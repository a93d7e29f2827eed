#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "connectors/balancer/executor/unattended.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/plan_decision.h"

// Which plan an executor may run, and what users may do about it. It reads no clock, store or
// socket.
namespace weir::balancer {

// All that decides whether the newest plan may run, at one moment.
struct ApprovalContext {
  std::int64_t now_ms = 0;
  Unattended unattended;
  std::shared_ptr<const PublishedPlan> plan;  // The newest that has all its parts; null if none.
  bool later_parts = false;                   // Some of a newer one have arrived.
  std::optional<PlanDecision> stored;
  std::optional<Progress> execution;  // The cluster's latest, whoever runs it.
  std::string invalid_reason;         // From the last check against the cluster.
  std::optional<std::int64_t> bytes;  // To copy, as of that check, if known.
  bool stalled = false;               // See StallWatch.
  std::string roll;                   // Describes a rolling restart that holds plans back.

  [[nodiscard]] bool cluster_busy() const { return execution && !execution->ended(); }
};

struct PlanStatus {
  PlanState state = PlanState::kEmpty;
  std::string why;
  bool pending = false;  // It has not begun, and may yet run.
  bool runnable = false;
  bool deferred = false;  // It awaits approval only until its limits let it start by itself.
  bool operator==(const PlanStatus&) const = default;
};

// The context must have a plan.
[[nodiscard]] PlanStatus plan_status(const ApprovalContext& approval);

// "plan 7 is void: the live brokers have changed"
[[nodiscard]] std::string describe_plan(const ApprovalContext& approval);

// Why the cluster, its marks and its pins, as they are now, make the plan void; empty if they do
// not. The balancer comes to the same answer from its metrics.
[[nodiscard]] std::string why_invalid(const PublishedPlan& plan, const Snapshot& cluster,
                                      const std::vector<Mark>& marks, std::vector<Pin> pins = {});

// A request that does not fit the state of things.
class Conflict : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Each gives the decision to store, or none if it holds already. They throw Conflict.
[[nodiscard]] std::optional<PlanDecision> approve(const ApprovalContext& approval,
                                                  std::int64_t sequence);
[[nodiscard]] std::optional<PlanDecision> reject(const ApprovalContext& approval,
                                                 std::int64_t sequence);

// The decision that must be stored before the plan begins; none unless it is runnable.
[[nodiscard]] std::optional<PlanDecision> claim(const ApprovalContext& approval);

// The decision that must be stored before the cluster's execution is cancelled; none unless that
// has stalled and the plan heals, is approved and has yet to begin.
[[nodiscard]] std::optional<PlanDecision> displace(const ApprovalContext& approval);

// Whether the cluster's execution has been displaced, and has yet to end.
[[nodiscard]] bool cancelling_stalled_run(const ApprovalContext& approval);

// Whether the cluster's execution began without approval, and must end as its window has closed.
[[nodiscard]] bool outside_its_window(const ApprovalContext& approval);

// Whether the newest plan cannot start unless a person approves it.
[[nodiscard]] bool needs_approval(const ApprovalContext& approval);

// The decision that makes the plan void; none if it has begun or has a final decision.
[[nodiscard]] std::optional<PlanDecision> invalidate(const ApprovalContext& approval,
                                                     const std::string& why);

// The decision that an executor stores where it finds none.
[[nodiscard]] PlanDecision first_decision(bool lost, std::int64_t now_ms);

// Whether the executor's state was lost, and no plan has been approved since.
[[nodiscard]] bool state_lost(const ApprovalContext& approval);

// Whether the plan waits for approval because the executor's state was lost.
[[nodiscard]] bool held_for_lost_state(const ApprovalContext& approval);

// The decision that records how the plan's run ended, or that no broker needs healing any more.
// None if there is nothing new to record.
[[nodiscard]] std::optional<PlanDecision> conclude(const ApprovalContext& approval);

// When a plan may no longer begin.
[[nodiscard]] std::int64_t expiry_of(const Publication& plan);

// The label under which executors run a plan. It is the same on every host, so that beginning twice
// begins once.
[[nodiscard]] ExecutionLabel label_for(const PublishedPlan& plan, std::int64_t now_ms);

// Whether an executor of the context's balancer began the cluster's latest execution.
[[nodiscard]] bool owns_execution(const ApprovalContext& approval);

// Throws Conflict unless that execution is under way and, if a sequence is given, runs it.
void require_own_execution(const ApprovalContext& approval, std::optional<std::int64_t> sequence);

}  // namespace weir::balancer
