#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/publisher/outage.h"
#include "connectors/balancer/restart/roll.h"
#include "connectors/balancer/state/liveness.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/plan_decision.h"
#include "connectors/balancer/state/plan_progress.h"
#include "connectors/balancer/state/published_plan.h"
#include "connectors/balancer/state/stalled_run.h"
#include "weir/units.h"

namespace weir::balancer {

struct PolicySettings {
  PlanOptions options;
  double trigger = 0;
  Millis interval{};
  Millis max_age{};
  Millis settle{};
  Millis plan_ttl{};
  Millis snooze{};
  std::optional<Millis> heal_after;
};

enum class Phase {
  kStarting,
  kCatchingUp,
  kNoMetrics,
  kStale,
  kSettling,
  kStanding,
  kRunning,
  kBalanced,
  kWaiting,
  kPlanning,
  kNoUsefulPlan,
  kDegraded,
  kFailed,
};

inline constexpr std::array<std::string_view, 13> kPhaseNames{
    "starting", "catching-up", "no-metrics", "stale",          "settling", "standing", "running",
    "balanced", "waiting",     "planning",   "no-useful-plan", "degraded", "failed"};

constexpr std::string_view name_of(Phase phase) {
  return kPhaseNames[static_cast<std::size_t>(phase)];
}

struct PolicyDecision {
  Phase phase = Phase::kStarting;
  std::string why;
  bool operator==(const PolicyDecision&) const = default;
};

// All that the policy decides from, at one moment.
struct PolicyInput {
  std::int64_t now_ms = 0;
  bool caught_up = false;
  std::shared_ptr<const Snapshot> round;  // The newest complete one, with its time; null if none.
  Liveness liveness;
  std::vector<Mark> marks;
  std::vector<Pin> pins;
  std::optional<Progress> execution;  // The cluster's latest, whoever runs it.
  std::optional<Roll> roll;           // Likewise.
  std::optional<PlanDecision> decision;
  std::shared_ptr<const Execution> stalled;  // That execution, if StallWatch says so.
};

// When a balancer publishes, and what. It reads no clock, store or socket: the Publisher calls
// decide() as often as it likes, calls plan() on kPlanning, and reports what reached the topic.
class Policy {
 public:
  Policy(PolicySettings settings, std::int64_t started_ms);

  // The newest whole plan on the topic, if any. `cut_off` says that parts of a later one follow it
  // and the rest is lost, so that readers need a new plan either way.
  void set_published(std::shared_ptr<const PublishedPlan> last, bool cut_off = false);

  // Cheap unless the round or the marks are new. Throws InputError if the settings do not fit the
  // cluster.
  [[nodiscard]] PolicyDecision decide(const PolicyInput& input);

  // The verified plan to publish, if there is one; an empty one withdraws the last.
  [[nodiscard]] std::optional<Plan> plan(std::int64_t now_ms);

  // What readers need to know of that plan: when it expires, and why it spares some brokers.
  [[nodiscard]] Publication publication_for(const PolicyInput& input) const;

  // As of the last decide().
  [[nodiscard]] const Outage& outage() const { return outage_; }

 private:
  // The answers for one round under one set of options, each worked out once.
  struct Assessment {
    std::shared_ptr<const Snapshot> round;
    PlanOptions options;
    std::optional<PlanProgress> progress;
    std::optional<bool> needed;
    std::optional<PolicyDecision> outcome;  // Of planning, where that published nothing.
  };

  // A round as it will be once a stalled execution is cancelled.
  struct AfterCancel {
    std::shared_ptr<const Snapshot> round;
    std::shared_ptr<const Execution> execution;
    std::shared_ptr<const Snapshot> result;
  };

  void assess_outage(const PolicyInput& input, const BrokerSet& removed);
  [[nodiscard]] PolicyDecision decide_on_round(const PolicyInput& input, PlanOptions options);
  [[nodiscard]] bool last_plan_overlooks(const DownBroker& broker) const;
  [[nodiscard]] bool stall_holds_back(const DownBroker& broker, const PolicyInput& input) const;
  [[nodiscard]] bool stall_holds_back_healing(const PolicyInput& input) const;
  [[nodiscard]] std::shared_ptr<const Snapshot> round_after_cancel(const PolicyInput& input);
  [[nodiscard]] std::optional<PolicyDecision> wait_for_metrics(const PolicyInput& input) const;
  [[nodiscard]] std::optional<PolicyDecision> wait_for_roll(const PolicyInput& input);
  [[nodiscard]] std::optional<PolicyDecision> wait_for_execution(const PolicyInput& input);
  [[nodiscard]] std::optional<PolicyDecision> wait_for_silent_brokers(std::int64_t now_ms) const;
  [[nodiscard]] PlanOptions options_for(const PolicyInput& input) const;
  [[nodiscard]] std::optional<PolicyDecision> wait_for_last_plan(const PolicyInput& input);
  [[nodiscard]] std::optional<PolicyDecision> wait_for_turn(std::int64_t now_ms) const;
  [[nodiscard]] std::string why_plan() const;
  void note_cpu_goal(const PolicyInput& input);
  [[nodiscard]] bool gains_enough(const Plan& plan) const;
  [[nodiscard]] bool should_publish(const Plan& plan) const;
  [[nodiscard]] bool outstanding() const;

  PolicySettings settings_;
  std::int64_t started_ms_;
  std::shared_ptr<const PublishedPlan> last_;
  bool cut_off_ = false;
  bool healing_unannounced_ = false;   // A stalled execution is in its way, and no plan says so.
  std::optional<PlanDecision> ended_;  // The last plan's, if it is final and the plan is not done.
  std::string ended_execution_;
  std::int64_t moving_until_ms_ = 0;  // A round up to this time may show an execution half-way.
  std::optional<std::int64_t> rolling_until_ms_;  // Likewise for a rolling restart.
  std::optional<std::int64_t> done_seen_ms_;
  std::optional<std::int64_t> planned_at_ms_;
  std::optional<std::int64_t> cpu_on_at_ms_;
  bool cpu_is_paused_ = false;  // The goal was on a short while ago, and may soon be again.
  std::optional<PolicyDecision> last_outcome_;
  std::map<BrokerId, std::int64_t> disk_known_at_ms_;
  std::shared_ptr<const Snapshot> outage_round_;
  Outage outage_;
  std::map<BrokerId, std::int64_t> disk_failed_at_ms_;
  AfterCancel after_cancel_;
  Assessment current_;
};

}  // namespace weir::balancer
