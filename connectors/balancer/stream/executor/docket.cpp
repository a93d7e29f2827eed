#include "connectors/balancer/stream/executor/docket.h"

#include <fmt/format.h>

#include "connectors/balancer/stream/balancer/standing.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kOwnExecutions = "executor-";
constexpr Millis kDefaultTtl = std::chrono::hours{24};  // For a plan that names no expiry.

bool has_begun(const Docket& docket) {
  return docket.execution && executes(docket.execution->label, *docket.plan);
}

std::string why_void(const Docket& docket) {
  const Publication& plan = docket.plan->publication;
  if (docket.later_parts) return "a later plan supersedes it, although parts of that are missing";
  if (docket.now_ms >= plan.expires_at_ms.value_or(plan.created_at_ms + kDefaultTtl.count())) {
    return "it is older than balancer.planTtlMs";
  }
  return docket.objection;
}

// Whoever stopped the last plan would not want the next, which is much the same, to run unasked.
std::string why_ask(const Docket& docket) {
  const std::optional<Progress>& run = docket.execution;
  if (docket.stored && docket.stored->state == PlanState::kRejected) {
    return "the plan before it was rejected";
  }
  if (run && run->label.rollback) return "the last execution was a rollback";
  if (run && (run->state == RunState::kCancelled || run->state == RunState::kCancelling)) {
    return "the last execution was cancelled";
  }
  return "";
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
  const std::string ask = docket.automatic && !ruling ? why_ask(docket) : "";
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
  return make_ruling(docket.plan->publication, PlanState::kApproved, docket.now_ms);
}

std::optional<Ruling> reject(const Docket& docket, std::int64_t sequence) {
  require_newest(docket, sequence);
  const Publication& plan = docket.plan->publication;
  const Judgement judgement = judge(docket);
  if (judgement.state == PlanState::kRejected) return std::nullopt;

  // Once claimed it may begin at any moment, however it looks from here.
  const bool claimed = judgement.pending && docket.stored && docket.stored->is_about(plan) &&
                       docket.stored->state == PlanState::kRunning;
  if (claimed || judgement.state == PlanState::kRunning) {
    throw Conflict(fmt::format("plan {} has been started. ?action=cancel ends it.", sequence));
  }
  if (!judgement.pending) refuse(docket, "rejected");
  return make_ruling(plan, PlanState::kRejected, docket.now_ms);
}

std::optional<Ruling> claim(const Docket& docket) {
  if (!judge(docket).runnable) return std::nullopt;
  Ruling ruling = make_ruling(docket.plan->publication, PlanState::kRunning, docket.now_ms);
  if (docket.execution) ruling.after = docket.execution->label.id;
  return ruling;
}

std::optional<Ruling> conclude(const Docket& docket) {
  if (!has_begun(docket) || docket.cluster_busy()) return std::nullopt;
  std::optional<Ruling> ruling = ruling_on(*docket.plan, docket.stored, docket.execution);
  if (!docket.stored) return ruling;
  const bool recorded = docket.stored->is_about(docket.plan->publication)
                            ? docket.stored->state == ruling->state
                            : ruling_on(*docket.plan, docket.stored, std::nullopt).has_value();
  return recorded ? std::nullopt : ruling;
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
