#include "connectors/balancer/executor/docket.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/state/standing.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kOwnExecutions = "executor-";
constexpr Millis kDefaultTtl = std::chrono::hours{24};  // For a plan that names no expiry.

bool has_begun(const Docket& docket) {
  return docket.execution && executes(docket.execution->label, *docket.plan);
}

bool was_displaced(const Docket& docket) {
  return docket.execution && docket.stored && !docket.stored->displaced.empty() &&
         docket.stored->displaced == docket.execution->label.id;
}

std::string why_void(const Docket& docket) {
  if (docket.later_parts) return "a later plan supersedes it, although parts of that are missing";
  if (docket.now_ms >= expiry_of(docket.plan->publication)) {
    return "it is older than balancer.planTtlMs";
  }
  return docket.objection;
}

// Whoever stopped the last plan would not want the next, which is much the same, to run unasked.
std::optional<Hold> hold_on(const Docket& docket) {
  const Ruling stored = docket.stored.value_or(Ruling{});
  if (stored.hold && stored.hold->state_lost) return stored.hold;
  BrokerSet healing = stored.hold ? stored.hold->healing : BrokerSet{};
  const auto with_stopped_healing = [&](std::string why) {
    healing.merge(stored.healed.value_or(healed_by(*docket.plan)));
    return Hold{std::move(why), healing};
  };
  if (stored.state == PlanState::kRejected) {
    return with_stopped_healing("the plan before it was rejected");
  }
  const std::optional<Progress>& run = docket.execution;
  if (run && run->label.rollback && !was_displaced(docket)) {
    return Hold{"the last execution was a rollback", healing};
  }
  if (run && (run->state == RunState::kCancelled || run->state == RunState::kCancelling) &&
      !was_displaced(docket)) {
    const std::string why = "the last execution was cancelled";
    const bool ruled =
        stored.state == PlanState::kCancelled ||
        (stored.state == PlanState::kRunning && stored.sequence == run->label.sequence);
    return ruled ? with_stopped_healing(why) : Hold{why, healing};
  }
  return stored.hold;
}

// Empty if the plan needs no approval in auto mode.
std::string why_ask(const Docket& docket) {
  const std::optional<Hold> hold = hold_on(docket);
  if (!hold) return "";
  const bool heals_anew = !std::ranges::includes(hold->healing, healed_by(*docket.plan));
  return heals_anew && !hold->state_lost ? "" : hold->why;
}

bool is_ruled(const Docket& docket) {
  return docket.stored && docket.stored->is_about(docket.plan->publication);
}

// Adds what the rulings on later plans must know.
Ruling completed(Ruling ruling, const Docket& docket) {
  ruling.healed = healed_by(*docket.plan);
  ruling.hold = is_ruled(docket) ? docket.stored->hold : hold_on(docket);
  if (docket.stored) ruling.displaced = docket.stored->displaced;
  return ruling;
}

Ruling ruling_for(const Docket& docket, PlanState state, std::string why = "") {
  return completed(make_ruling(docket.plan->publication, state, docket.now_ms, std::move(why)),
                   docket);
}

// An empty plan heals if the cancel alone takes the last replicas off its brokers.
bool asks_only_for_a_cancel(const Docket& docket) {
  const auto& [plan, publication] = *docket.plan;
  return docket.automatic && why_ask(docket).empty() && why_void(docket).empty() &&
         publication.created_at_ms >= docket.execution->label.started_at_ms &&
         std::ranges::count(plan.unmet, "remove", &Unmet::goal) == 0;
}

// A refusal to heal a broker does not apply to its next failure.
std::optional<Ruling> without_past_healing(const Docket& docket) {
  std::optional<Ruling> ruling = docket.stored;
  if (!ruling || ruling->sequence >= docket.plan->publication.sequence ||
      !healed_by(*docket.plan).empty()) {
    return std::nullopt;
  }
  ruling->healed.emplace();
  if (ruling->hold) ruling->hold->healing.clear();
  return ruling == docket.stored ? std::nullopt : ruling;
}

[[noreturn]] void refuse(const Docket& docket, std::string_view verb) {
  throw Conflict(fmt::format("{}. It cannot be {}.", describe_plan(docket), verb));
}

void require_newest(const Docket& docket, std::int64_t sequence) {
  const std::int64_t newest = docket.plan ? docket.plan->publication.sequence : 0;
  if (sequence < newest) {
    throw Conflict(fmt::format("plan {} is void: plan {} supersedes it.", sequence, newest));
  }
  if (sequence > newest || !docket.plan) {
    throw Conflict(fmt::format("the plan topic has no whole plan {}. {}", sequence,
                               docket.later_parts ? "Parts of the newest one are missing."
                               : docket.plan      ? fmt::format("The newest is {}.", newest)
                                                  : "It has none yet."));
  }
}

}  // namespace

Judgement judge(const Docket& docket) {
  if (docket.plan->plan.entries.empty()) return {PlanState::kEmpty, "it withdraws earlier plans"};
  const std::optional<Ruling> ruling = ruling_on(*docket.plan, docket.stored, docket.execution);
  if (ruling && (ruling->final() || has_begun(docket))) return {ruling->state, ruling->why};
  if (std::string why = why_void(docket); !why.empty()) {
    return {.state = PlanState::kVoid, .why = std::move(why), .pending = true};
  }
  const std::string ask =
      !ruling && (docket.automatic || state_lost(docket)) ? why_ask(docket) : "";
  if (!ruling && (!docket.automatic || !ask.empty())) {
    return {.state = PlanState::kAwaitingApproval, .why = ask, .pending = true};
  }
  return {.state = ruling ? ruling->state : PlanState::kApproved,
          .pending = true,
          .runnable = !docket.cluster_busy()};
}

std::string describe_plan(const Docket& docket) {
  const Judgement judgement = judge(docket);
  const bool awaiting = judgement.state == PlanState::kAwaitingApproval;
  return fmt::format("plan {} is {}{}{}", docket.plan->publication.sequence,
                     awaiting ? "awaiting approval" : name_of(judgement.state),
                     judgement.why.empty() ? "" : ": ", judgement.why);
}

std::string find_objection(const PublishedPlan& plan, const Snapshot& cluster,
                           const std::vector<Mark>& marks) {
  PlanOptions options = plan.plan.options;
  const auto drop = [&](BrokerSet& brokers, const BrokerSet& by_mark) {
    std::erase_if(brokers, [&](BrokerId id) {
      return by_mark.contains(id) || cluster.find_broker(id) == nullptr;
    });
  };
  drop(options.remove_brokers, plan.publication.removed_by_mark);
  drop(options.demote_brokers, plan.publication.demoted_by_mark);
  honour_marks(marks, cluster, options);
  Standing standing = standing_of(plan.plan, cluster, options);
  if (standing.done) return "its partitions have their new lists already";
  if (standing.moving && standing.void_because.empty()) {
    return "something else is moving its partitions";
  }
  return std::move(standing.void_because);
}

std::optional<Ruling> approve(const Docket& docket, std::int64_t sequence) {
  require_newest(docket, sequence);
  const Judgement judgement = judge(docket);
  if (judgement.state == PlanState::kApproved || judgement.state == PlanState::kRunning) {
    return std::nullopt;
  }
  if (judgement.state != PlanState::kAwaitingApproval) refuse(docket, "approved");
  Ruling ruling = ruling_for(docket, PlanState::kApproved);
  ruling.hold.reset();
  return ruling;
}

std::optional<Ruling> reject(const Docket& docket, std::int64_t sequence) {
  require_newest(docket, sequence);
  const Judgement judgement = judge(docket);
  if (judgement.state == PlanState::kRejected) return std::nullopt;

  // Once claimed it may begin at any moment, however it looks from here.
  const bool claimed =
      judgement.pending && is_ruled(docket) && docket.stored->state == PlanState::kRunning;
  if (claimed || judgement.state == PlanState::kRunning) {
    throw Conflict(fmt::format("plan {} has been started. ?action=cancel ends it.", sequence));
  }
  if (!judgement.pending) refuse(docket, "rejected");
  return ruling_for(docket, PlanState::kRejected);
}

std::optional<Ruling> claim(const Docket& docket) {
  if (!judge(docket).runnable) return std::nullopt;
  Ruling ruling = ruling_for(docket, PlanState::kRunning);
  if (docket.execution) ruling.after = docket.execution->label.id;
  return ruling;
}

std::optional<Ruling> displace(const Docket& docket) {
  if (!docket.stalled || !docket.cluster_busy() || was_displaced(docket) ||
      healed_by(*docket.plan).empty()) {
    return std::nullopt;
  }
  const PlanState state = judge(docket).state;
  const bool cleared =
      state == PlanState::kEmpty ? asks_only_for_a_cancel(docket) : state == PlanState::kApproved;
  if (!cleared) return std::nullopt;
  Ruling ruling = ruling_for(docket, state);
  ruling.displaced = docket.execution->label.id;
  return ruling;
}

bool making_way(const Docket& docket) { return docket.cluster_busy() && was_displaced(docket); }

std::optional<Ruling> invalidate(const Docket& docket, const std::string& why) {
  if (!judge(docket).pending) return std::nullopt;
  return ruling_for(docket, PlanState::kVoid, why);
}

Ruling first_ruling(bool lost, std::int64_t now_ms) {
  Ruling ruling{.state = PlanState::kEmpty, .at_ms = now_ms, .healed = BrokerSet{}};
  if (lost) {
    ruling.hold = Hold{.why =
                           "the executor's state was lost, and with it any broker marks. Set "
                           "them again before you approve a plan",
                       .state_lost = true};
  }
  return ruling;
}

bool state_lost(const Docket& docket) {
  return docket.stored && docket.stored->hold && docket.stored->hold->state_lost;
}

bool held_for_lost_state(const Docket& docket) {
  return docket.plan && state_lost(docket) && judge(docket).state == PlanState::kAwaitingApproval;
}

std::optional<Ruling> conclude(const Docket& docket) {
  if (!has_begun(docket)) return without_past_healing(docket);
  if (docket.cluster_busy()) return std::nullopt;
  Ruling ruling = completed(*ruling_on(*docket.plan, docket.stored, docket.execution), docket);
  if (is_ruled(docket)) {
    return docket.stored->state == ruling.state ? std::nullopt : std::optional(ruling);
  }
  if (ruling_on(*docket.plan, docket.stored, std::nullopt)) return std::nullopt;
  if (!state_lost(docket)) ruling.hold.reset();  // A person has run it.
  return ruling;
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

bool owns_execution(const Docket& docket) {
  return docket.plan && docket.execution &&
         docket.execution->label.id.starts_with(kOwnExecutions) &&
         docket.execution->label.datastream == docket.plan->publication.datastream;
}

void require_own_execution(const Docket& docket, std::optional<std::int64_t> sequence) {
  if (!docket.cluster_busy()) throw Conflict("no plan is being run.");
  const ExecutionLabel& label = docket.execution->label;
  if (!owns_execution(docket)) {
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
