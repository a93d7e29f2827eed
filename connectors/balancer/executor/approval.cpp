#include "connectors/balancer/executor/approval.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/state/plan_progress.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kOwnExecutions = "executor-";
constexpr Millis kDefaultTtl = std::chrono::hours{24};  // For a plan that names no expiry.

bool has_begun(const ApprovalContext& approval) {
  return approval.execution && executes(approval.execution->label, *approval.plan);
}

bool was_displaced(const ApprovalContext& approval) {
  return approval.execution && approval.stored && !approval.stored->displaced.empty() &&
         approval.stored->displaced == approval.execution->label.id;
}

std::string why_void(const ApprovalContext& approval) {
  if (approval.later_parts) return "a later plan supersedes it, although parts of that are missing";
  if (approval.now_ms >= expiry_of(approval.plan->publication)) {
    return "it is older than balancer.planTtlMs";
  }
  return approval.invalid_reason;
}

// Whoever stopped the last plan would not want the next, which is much the same, to run unasked.
std::optional<Hold> hold_on(const ApprovalContext& approval) {
  const PlanDecision stored = approval.stored.value_or(PlanDecision{});
  if (stored.hold && stored.hold->state_lost) return stored.hold;
  BrokerSet healing = stored.hold ? stored.hold->healing : BrokerSet{};
  const auto with_stopped_healing = [&](std::string why) {
    healing.merge(stored.healed.value_or(healed_by(*approval.plan)));
    return Hold{std::move(why), healing};
  };
  if (stored.state == PlanState::kRejected) {
    return with_stopped_healing("the plan before it was rejected");
  }
  const std::optional<Progress>& run = approval.execution;
  if (run && run->label.rollback && !was_displaced(approval)) {
    return Hold{"the last execution was a rollback", healing};
  }
  if (run && (run->state == RunState::kCancelled || run->state == RunState::kCancelling) &&
      !was_displaced(approval) && !run->window_closed) {
    const std::string why = "the last execution was cancelled";
    const bool decided =
        stored.state == PlanState::kCancelled ||
        (stored.state == PlanState::kRunning && stored.sequence == run->label.sequence);
    return decided ? with_stopped_healing(why) : Hold{why, healing};
  }
  return stored.hold;
}

// Empty if the plan needs no approval in auto mode.
std::string why_ask(const ApprovalContext& approval) {
  const std::optional<Hold> hold = hold_on(approval);
  if (!hold) return "";
  const bool heals_anew = !std::ranges::includes(hold->healing, healed_by(*approval.plan));
  return heals_anew && !hold->state_lost ? "" : hold->why;
}

// None if the plan starts without approval.
std::optional<Restraint> restraint_on(const ApprovalContext& approval) {
  std::optional<Restraint> by_mode = restraint_of_mode(approval.unattended.mode, *approval.plan);
  if (by_mode && !state_lost(approval)) return by_mode;
  if (std::string why = why_ask(approval); !why.empty()) return Restraint{std::move(why)};
  return restraint_of_limits(approval.unattended,
                             approval.plan->plan.entries.empty() ? 0 : approval.bytes,
                             approval.stored.value_or(PlanDecision{}).unasked, approval.now_ms);
}

bool is_decided(const ApprovalContext& approval) {
  return approval.stored && approval.stored->is_about(approval.plan->publication);
}

// Adds what the decisions on later plans must know.
PlanDecision completed(PlanDecision decision, const ApprovalContext& approval) {
  decision.healed = healed_by(*approval.plan);
  decision.hold = is_decided(approval) ? approval.stored->hold : hold_on(approval);
  if (approval.stored) {
    decision.displaced = approval.stored->displaced;
    decision.unasked = approval.stored->unasked;
  }
  return decision;
}

PlanDecision decision_for(const ApprovalContext& approval, PlanState state, std::string why = "") {
  return completed(
      make_decision(approval.plan->publication, state, approval.now_ms, std::move(why)), approval);
}

// For the first decision that lets a plan act. Nobody has approved it if there is none before.
PlanDecision clearance_for(const ApprovalContext& approval, PlanState state) {
  PlanDecision decision = decision_for(approval, state);
  if (!is_decided(approval)) {
    add_unasked_run(decision.unasked, {decision.sequence, approval.now_ms,
                                       approval.bytes.value_or(approval.plan->plan.bytes_moved)});
  }
  return decision;
}

// An empty plan heals if the cancel alone takes the last replicas off its brokers.
bool asks_only_for_a_cancel(const ApprovalContext& approval) {
  const auto& [plan, publication] = *approval.plan;
  return !restraint_on(approval) && why_void(approval).empty() &&
         publication.created_at_ms >= approval.execution->label.started_at_ms &&
         std::ranges::count(plan.unmet, "remove", &Unmet::goal) == 0;
}

// A refusal to heal a broker does not apply to its next failure.
std::optional<PlanDecision> without_past_healing(const ApprovalContext& approval) {
  std::optional<PlanDecision> decision = approval.stored;
  if (!decision || decision->sequence >= approval.plan->publication.sequence ||
      !healed_by(*approval.plan).empty()) {
    return std::nullopt;
  }
  decision->healed.emplace();
  if (decision->hold) decision->hold->healing.clear();
  return decision == approval.stored ? std::nullopt : decision;
}

// For a plan that is being run. None unless limits bind it.
std::optional<PlanDecision> freed_from_limits(const ApprovalContext& approval) {
  if (!approval.unattended.limited() || !is_decided(approval)) return std::nullopt;
  PlanDecision decision = *approval.stored;
  const auto is_this = [&](const UnaskedRun& run) { return run.sequence == decision.sequence; };
  if (std::erase_if(decision.unasked, is_this) == 0) return std::nullopt;
  if (outside_its_window(approval) || (has_begun(approval) && approval.execution->window_closed)) {
    throw Conflict(fmt::format(
        "executor.window has closed, so plan {} is ending. Approve the next, which has the rest.",
        decision.sequence));
  }
  return decision;
}

[[noreturn]] void refuse(const ApprovalContext& approval, std::string_view verb) {
  throw Conflict(fmt::format("{}. It cannot be {}.", describe_plan(approval), verb));
}

void require_newest(const ApprovalContext& approval, std::int64_t sequence) {
  const std::int64_t newest = approval.plan ? approval.plan->publication.sequence : 0;
  if (sequence < newest) {
    throw Conflict(fmt::format("plan {} is void: plan {} supersedes it.", sequence, newest));
  }
  if (sequence > newest || !approval.plan) {
    throw Conflict(fmt::format("the plan topic has no whole plan {}. {}", sequence,
                               approval.later_parts ? "Parts of the newest one are missing."
                               : approval.plan      ? fmt::format("The newest is {}.", newest)
                                                    : "It has none yet."));
  }
}

}  // namespace

PlanStatus plan_status(const ApprovalContext& approval) {
  if (approval.plan->plan.entries.empty()) return {PlanState::kEmpty, "it withdraws earlier plans"};
  const std::optional<PlanDecision> decision =
      decision_on(*approval.plan, approval.stored, approval.execution);
  if (decision && (decision->final() || has_begun(approval)))
    return {decision->state, decision->why};
  if (std::string why = why_void(approval); !why.empty()) {
    return {.state = PlanState::kVoid, .why = std::move(why), .pending = true};
  }
  if (const auto restraint = decision ? std::nullopt : restraint_on(approval)) {
    return {.state = PlanState::kAwaitingApproval,
            .why = restraint->why,
            .pending = true,
            .deferred = restraint->passes};
  }
  return {.state = decision ? decision->state : PlanState::kApproved,
          .pending = true,
          .runnable = !approval.cluster_busy() && approval.roll.empty()};
}

std::string describe_plan(const ApprovalContext& approval) {
  const PlanStatus status = plan_status(approval);
  const bool awaiting = status.state == PlanState::kAwaitingApproval;
  return fmt::format("plan {} is {}{}{}", approval.plan->publication.sequence,
                     awaiting ? "awaiting approval" : name_of(status.state),
                     status.why.empty() ? "" : ": ", status.why);
}

std::string why_invalid(const PublishedPlan& plan, const Snapshot& cluster,
                        const std::vector<Mark>& marks, std::vector<Pin> pins) {
  PlanOptions options = plan.plan.options;
  options.pins = std::move(pins);
  const auto drop = [&](BrokerSet& brokers, const BrokerSet& by_mark) {
    std::erase_if(brokers, [&](BrokerId id) {
      return by_mark.contains(id) || cluster.find_broker(id) == nullptr;
    });
  };
  drop(options.remove_brokers, plan.publication.removed_by_mark);
  drop(options.demote_brokers, plan.publication.demoted_by_mark);
  for (const BrokerDir& dir : plan.publication.dirs_by_mark) options.remove_dirs.erase(dir);
  honour_marks(marks, cluster, options);
  PlanProgress progress = plan_progress(plan.plan, cluster, options);
  if (progress.done) return "its partitions have their new lists already";
  if (progress.moving && progress.void_because.empty()) {
    return "something else is moving its partitions";
  }
  return std::move(progress.void_because);
}

std::optional<PlanDecision> approve(const ApprovalContext& approval, std::int64_t sequence) {
  require_newest(approval, sequence);
  const PlanStatus status = plan_status(approval);
  if (status.state == PlanState::kRunning) return freed_from_limits(approval);
  if (status.state == PlanState::kApproved) {
    // One that would start by itself is still freed from the limits.
    if (is_decided(approval) || !approval.unattended.limited()) return std::nullopt;
  } else if (status.state != PlanState::kAwaitingApproval) {
    refuse(approval, "approved");
  }
  PlanDecision decision = decision_for(approval, PlanState::kApproved);
  decision.hold.reset();
  return decision;
}

std::optional<PlanDecision> reject(const ApprovalContext& approval, std::int64_t sequence) {
  require_newest(approval, sequence);
  const PlanStatus status = plan_status(approval);
  if (status.state == PlanState::kRejected) return std::nullopt;

  // Once claimed it may begin at any moment, however it looks from here.
  const bool claimed =
      status.pending && is_decided(approval) && approval.stored->state == PlanState::kRunning;
  if (claimed || status.state == PlanState::kRunning) {
    throw Conflict(fmt::format("plan {} has been started. ?action=cancel ends it.", sequence));
  }
  if (!status.pending) refuse(approval, "rejected");
  return decision_for(approval, PlanState::kRejected);
}

std::optional<PlanDecision> claim(const ApprovalContext& approval) {
  if (!plan_status(approval).runnable) return std::nullopt;
  PlanDecision decision = clearance_for(approval, PlanState::kRunning);
  if (approval.execution) decision.after = approval.execution->label.id;
  return decision;
}

std::optional<PlanDecision> displace(const ApprovalContext& approval) {
  if (!approval.stalled || !approval.cluster_busy() || was_displaced(approval) ||
      healed_by(*approval.plan).empty()) {
    return std::nullopt;
  }
  const PlanState state = plan_status(approval).state;
  const bool cleared =
      state == PlanState::kEmpty ? asks_only_for_a_cancel(approval) : state == PlanState::kApproved;
  if (!cleared) return std::nullopt;
  PlanDecision decision = clearance_for(approval, state);
  decision.displaced = approval.execution->label.id;
  return decision;
}

bool cancelling_stalled_run(const ApprovalContext& approval) {
  return approval.cluster_busy() && was_displaced(approval);
}

bool outside_its_window(const ApprovalContext& approval) {
  return approval.cluster_busy() && owns_execution(approval) && approval.stored &&
         approval.unattended.window_closed(approval.now_ms) &&
         std::ranges::count(approval.stored->unasked, approval.execution->label.sequence,
                            &UnaskedRun::sequence) > 0;
}

bool needs_approval(const ApprovalContext& approval) {
  if (!approval.plan) return false;
  const PlanStatus status = plan_status(approval);
  return status.state == PlanState::kAwaitingApproval && !status.deferred;
}

std::optional<PlanDecision> invalidate(const ApprovalContext& approval, const std::string& why) {
  if (!plan_status(approval).pending) return std::nullopt;
  return decision_for(approval, PlanState::kVoid, why);
}

PlanDecision first_decision(bool lost, std::int64_t now_ms) {
  PlanDecision decision{.state = PlanState::kEmpty, .at_ms = now_ms, .healed = BrokerSet{}};
  if (lost) {
    decision.hold =
        Hold{.why =
                 "the executor's state was lost, and with it any broker marks and pins. Set "
                 "them again before you approve a plan",
             .state_lost = true};
  }
  return decision;
}

bool state_lost(const ApprovalContext& approval) {
  return approval.stored && approval.stored->hold && approval.stored->hold->state_lost;
}

bool held_for_lost_state(const ApprovalContext& approval) {
  return approval.plan && state_lost(approval) &&
         plan_status(approval).state == PlanState::kAwaitingApproval;
}

std::optional<PlanDecision> conclude(const ApprovalContext& approval) {
  if (!has_begun(approval)) return without_past_healing(approval);
  if (approval.cluster_busy()) return std::nullopt;
  PlanDecision decision =
      completed(*decision_on(*approval.plan, approval.stored, approval.execution), approval);
  if (is_decided(approval)) {
    return approval.stored->state == decision.state ? std::nullopt : std::optional(decision);
  }
  if (decision_on(*approval.plan, approval.stored, std::nullopt)) return std::nullopt;
  if (!state_lost(approval)) decision.hold.reset();  // A person has run it.
  return decision;
}

std::int64_t expiry_of(const Publication& plan) {
  return plan.expires_at_ms.value_or(plan.created_at_ms + kDefaultTtl.count());
}

ExecutionLabel label_for(const PublishedPlan& plan, std::int64_t now_ms) {
  const Publication& publication = plan.publication;
  return {.id = fmt::format("{}{}-{}-{}", kOwnExecutions, publication.sequence,
                            publication.created_at_ms, plan_id(plan.plan.entries)),
          .plan_id = plan.plan.id,
          .cluster = plan.plan.cluster,
          .started_at_ms = now_ms,
          .datastream = publication.datastream,
          .sequence = publication.sequence};
}

bool owns_execution(const ApprovalContext& approval) {
  return approval.plan && approval.execution &&
         approval.execution->label.id.starts_with(kOwnExecutions) &&
         approval.execution->label.datastream == approval.plan->publication.datastream;
}

void require_own_execution(const ApprovalContext& approval, std::optional<std::int64_t> sequence) {
  if (!approval.cluster_busy()) throw Conflict("no plan is being run.");
  const ExecutionLabel& label = approval.execution->label;
  if (!owns_execution(approval)) {
    throw Conflict(
        fmt::format("this executor did not start the running plan {}. `weir apply --cancel` and "
                    "`weir apply --throttle` work on any.",
                    label.plan_id));
  }
  if (sequence && sequence != label.sequence) {
    throw Conflict(fmt::format("plan {} is being run, not plan {}.", label.sequence, *sequence));
  }
}

}  // namespace weir::balancer
