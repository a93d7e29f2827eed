#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/execution/progress.h"
#include "connectors/balancer/state/published_plan.h"
#include "weir/persisted_map.h"

namespace weir::balancer {

enum class PlanState {
  kAwaitingApproval,
  kApproved,
  kRunning,
  kDone,
  kRejected,
  kCancelled,
  kVoid,
  kEmpty,
};

inline constexpr std::array<std::string_view, 8> kPlanStateNames{
    "awaiting-approval", "approved", "running", "done", "rejected", "cancelled", "void", "empty"};

constexpr std::string_view name_of(PlanState state) {
  return kPlanStateNames[static_cast<std::size_t>(state)];
}

// Why plans wait for approval even in auto mode. An approval ends it.
struct Hold {
  std::string why;
  BrokerSet healing;        // A plan that heals any other broker does not wait.
  bool state_lost = false;  // Every plan waits.
  bool operator==(const Hold&) const = default;
};

// A plan that an executor began without approval.
struct UnaskedRun {
  std::int64_t sequence = 0;
  std::int64_t at_ms = 0;
  std::int64_t bytes = 0;
  bool operator==(const UnaskedRun&) const = default;
};

// What a user or an executor has decided about one published plan. An executor's first decision is
// about none, and has sequence 0.
struct PlanDecision {
  std::int64_t sequence = 0;
  std::int64_t created_at_ms = 0;  // The plan's. Sequences start again if topic and store are lost.
  PlanState state = PlanState::kApproved;
  std::int64_t at_ms = 0;
  std::string why;

  // kRunning is stored before the execution is. This is the id of the cluster's execution until
  // then, by which a successor can tell a run that never began.
  std::string after;

  std::optional<BrokerSet> healed;  // See healed_by(). Unknown in the first release's decisions.
  std::optional<Hold> hold;         // One that began before this plan, and outlasts it.
  std::string displaced;            // The id of the last execution that was cancelled to heal.
  std::vector<UnaskedRun> unasked;  // The last, and those that count towards the day's ceiling.

  [[nodiscard]] bool is_about(const Publication& plan) const {
    return sequence == plan.sequence && created_at_ms == plan.created_at_ms;
  }
  [[nodiscard]] bool final() const {
    return state != PlanState::kApproved && state != PlanState::kRunning;
  }
  bool operator==(const PlanDecision&) const = default;
};

[[nodiscard]] PlanDecision make_decision(const Publication& plan, PlanState state,
                                         std::int64_t at_ms, std::string why = "");

// Whether the execution is a run of this plan, by an executor or by `weir apply`.
[[nodiscard]] bool executes(const ExecutionLabel& label, const PublishedPlan& plan);

// What holds for the plan, given its balancer's stored decision and its cluster's latest execution.
[[nodiscard]] std::optional<PlanDecision> decision_on(const PublishedPlan& plan,
                                                      const std::optional<PlanDecision>& stored,
                                                      const std::optional<Progress>& execution);

// The newest decision on one balancer's plans. It is kept with the cluster's marks and executions,
// where the balancer and every executor meet. Throws for a value of a newer version.
class StoredDecision {
 public:
  StoredDecision(std::shared_ptr<PersistedMap> store, std::string_view cluster_id,
                 std::string_view plan_topic, std::string_view balancer);

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] std::optional<PlanDecision> read() const;

  // Stores what `change` makes of the current one, unless that is none. It is called again after a
  // lost race. Returns whether it stored one; throws RetriableError if that is unknown.
  bool change(
      const std::function<std::optional<PlanDecision>(const std::optional<PlanDecision>&)>& change);

 private:
  [[nodiscard]] std::optional<PlanDecision> decode(const std::optional<Stored>& stored) const;

  std::shared_ptr<PersistedMap> store_;
  std::string key_;
};

}  // namespace weir::balancer
