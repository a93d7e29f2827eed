#include "connectors/balancer/publisher/policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/publisher/publish_threshold.h"
#include "connectors/balancer/verify/verify.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// Twice Kafka's default file.delete.delay.ms.
constexpr Millis kDeletionDelay = std::chrono::minutes{2};

// Twice the time that a CPU fit needs from nothing.
constexpr Millis kCpuPause = std::chrono::hours{2};

// How much of `span` is left at `now_ms`, if any is.
std::optional<Millis> left_of(Millis span, std::optional<std::int64_t> since_ms,
                              std::int64_t now_ms) {
  if (!since_ms || now_ms - *since_ms >= span.count()) return std::nullopt;
  return span - Millis{now_ms - *since_ms};
}

constexpr std::string_view kNoOrdinaryPlan = "load is not balanced meanwhile";

PolicyDecision nothing_useful(const Plan& plan, const Outage& outage) {
  std::string why(outage.any() ? kNoOrdinaryPlan : "no move is worth making");
  for (const Unmet& unmet : plan.unmet) why += fmt::format("; {}: {}", unmet.goal, unmet.why);
  return {outage.any() ? Phase::kDegraded : Phase::kNoUsefulPlan, why};
}

// A plan without goals puts a removed broker's replicas wherever they fit. This makes the same
// number of copies, but to the brokers that hold least, so that they need not move again.
Plan with_even_targets(Plan plain, const Snapshot& round) {
  PlanOptions options = plain.options;
  if (options.remove_brokers.empty() || plain.moves == 0) return plain;
  options.from_brokers = options.remove_brokers;
  std::vector<Goal> goals{Goal::kLargeTopics, Goal::kDisk, Goal::kReplicas};
  if (plain.bytes_moved == 0) std::erase(goals, Goal::kDisk);
  // The first goal may need changes of leader in other partitions, which healing does not make.
  for (const int left_out : {0, 1}) {
    options.goals.emplace(goals.begin() + left_out, goals.end());
    Plan even = make_plan(round, options);
    if (even.moves != plain.moves || even.entries.size() != plain.entries.size() ||
        even.bytes_moved != plain.bytes_moved ||
        !find_breaches(round, even.entries, plain.options).empty()) {
      continue;
    }
    plain.entries = std::move(even.entries);
    plain.id = std::move(even.id);
    plain.leader_changes = even.leader_changes;
    plain.brokers = std::move(even.brokers);
    break;
  }
  return plain;
}

// Also where no plan can repair that, which is then not called balanced.
bool breaks_pins(const Snapshot& round, const PlanOptions& options) {
  return !options.pins.empty() &&
         std::ranges::count(verify_plan(round, {}, options).warnings, kPinRule, &Finding::rule) > 0;
}

// Likewise.
bool fills_removed_dirs(const Snapshot& round, const PlanOptions& options) {
  if (options.remove_dirs.empty()) return false;
  for (const Topic& topic : round.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.log_dirs.size(); ++at) {
        if (has_dir(options.remove_dirs, partition.replicas[at], partition.log_dirs[at]))
          return true;
      }
    }
  }
  return false;
}

// No fault, since a setting or a mark outlives the disk that it emptied. But it may be a typo.
std::string unknown_dirs(const PlanOptions& options, const Snapshot& round) {
  std::string text;
  for (const BrokerDir& dir : options.remove_dirs) {
    if (const std::string why = why_unknown(dir, round); !why.empty()) {
      text += fmt::format("; a directory to empty is passed over, as {}", why);
    }
  }
  return text;
}

bool healing_is_due(const DownBroker& broker) { return broker.healing == Healing::kDue; }

PolicyDecision unsafe(const Finding& breach) {
  return {Phase::kFailed,
          fmt::format("a plan failed verification and was not published: {}. This is a fault "
                      "in weir; report it with the balancer's snapshot.",
                      describe(breach))};
}

std::string why_ended(const PlanDecision& decision) {
  const std::string how = decision.state == PlanState::kDone ? "has been run"
                          : decision.state == PlanState::kVoid
                              ? "is void"
                              : fmt::format("was {}", name_of(decision.state));
  return fmt::format("plan {} {}{}{}", decision.sequence, how, decision.why.empty() ? "" : ": ",
                     decision.why);
}

}  // namespace

Policy::Policy(PolicySettings settings, std::int64_t started_ms)
    : settings_(std::move(settings)), started_ms_(started_ms) {}

void Policy::set_published(std::shared_ptr<const PublishedPlan> last, bool cut_off) {
  last_ = std::move(last);
  cut_off_ = cut_off;
  ended_.reset();
  done_seen_ms_.reset();
  current_.progress.reset();
}

PolicyDecision Policy::decide(const PolicyInput& input) {
  if (auto wait = wait_for_metrics(input)) return *wait;
  note_cpu_goal(input);
  PlanOptions options = options_for(input);
  assess_outage(input, options.remove_brokers);
  if (!outage_.any()) return decide_on_round(input, std::move(options));

  // Shares mean little while some brokers are missing, and healing must carry no routine move.
  options.goals.emplace();
  options.rack_repair = false;
  PolicyDecision decision = decide_on_round(input, std::move(options));
  if (decision.phase == Phase::kFailed) return decision;
  decision.why = fmt::format("{}; {}", describe(outage_, input.now_ms), decision.why);
  if (stall_holds_back_healing(input)) {
    decision.why +=
        "; an execution has stalled, which an executor cancels to heal, as does `weir apply "
        "--cancel`";
  }
  return decision;
}

void Policy::assess_outage(const PolicyInput& input, const BrokerSet& removed) {
  if (std::exchange(outage_round_, input.round) != input.round) {
    outage_ = outage_of(*input.round);
    std::map<BrokerId, std::int64_t> failed;
    for (const DownBroker& broker : outage_.brokers) {
      if (!broker.failed_disk) continue;
      failed.insert(*disk_failed_at_ms_.try_emplace(broker.id, input.now_ms).first);
    }
    disk_failed_at_ms_ = std::move(failed);
  }
  const Liveness& liveness = input.liveness;
  const std::int64_t settled_ms =
      liveness.changed_at_ms ? *liveness.changed_at_ms + settings_.settle.count() : 0;
  for (DownBroker& broker : outage_.brokers) {
    const auto& times = broker.failed_disk ? disk_failed_at_ms_ : liveness.down_since_ms;
    const auto since = times.find(broker.id);
    broker.since_ms = since != times.end() ? since->second : input.now_ms;
    broker.heals_at_ms.reset();
    if (broker.failed_disk || removed.contains(broker.id)) {
      broker.healing = settled_ms > input.now_ms ? Healing::kLater : Healing::kDue;
      if (broker.healing == Healing::kLater) broker.heals_at_ms = settled_ms;
    } else if (!settings_.heal_after) {
      broker.healing = Healing::kOff;
    } else if (too_many_down(outage_.brokers.size() - disk_failed_at_ms_.size(), liveness)) {
      broker.healing = Healing::kTooManyDown;
    } else {
      broker.healing = Healing::kLater;
      broker.heals_at_ms = std::max(settled_ms, broker.since_ms + settings_.heal_after->count());
    }
  }
}

// A plan does not list a failed disk whose replicas it cannot replace, so there its age decides.
bool Policy::last_plan_overlooks(const DownBroker& broker) const {
  if (!healing_is_due(broker)) return false;
  if (!broker.failed_disk) return !last_->plan.options.remove_brokers.contains(broker.id);
  return last_->publication.created_at_ms < broker.since_ms &&
         !healed_by(*last_).contains(broker.id);
}

// Not if the stalled execution is itself that broker's healing.
bool Policy::stall_holds_back(const DownBroker& broker, const PolicyInput& input) const {
  const ExecutionPlan& run = input.stalled->plan;
  if (!healing_is_due(broker)) return false;
  if (!broker.failed_disk) return !run.gone_brokers.contains(broker.id);
  return !last_ || !executes(run.label, *last_) || last_plan_overlooks(broker);
}

bool Policy::stall_holds_back_healing(const PolicyInput& input) const {
  return input.stalled && std::ranges::any_of(outage_.brokers, [&](const DownBroker& broker) {
           return stall_holds_back(broker, input);
         });
}

std::shared_ptr<const Snapshot> Policy::round_after_cancel(const PolicyInput& input) {
  if (after_cancel_.round != input.round || after_cancel_.execution != input.stalled) {
    after_cancel_ = {input.round, input.stalled,
                     std::make_shared<Snapshot>(as_if_cancelled(*input.round, *input.stalled))};
  }
  return after_cancel_.result;
}

PolicyDecision Policy::decide_on_round(const PolicyInput& input, PlanOptions options) {
  if (auto wait = wait_for_roll(input)) return *wait;
  const std::int64_t now_ms = input.now_ms;
  std::shared_ptr<const Snapshot> round = input.round;
  const std::optional<PolicyDecision> running = wait_for_execution(input);
  if (!stall_holds_back_healing(input)) {
    healing_unannounced_ = false;
    after_cancel_ = {};
    if (running) return *running;
  } else {
    // Even an empty plan is published then: the cancel alone may take the last replica off a
    // broker.
    healing_unannounced_ =
        !last_ || last_->publication.created_at_ms < input.stalled->plan.label.started_at_ms ||
        std::ranges::any_of(
            outage_.brokers, [&](const DownBroker& broker) { return last_plan_overlooks(broker); });
    round = round_after_cancel(input);
  }
  if (const auto left = left_of(settings_.settle, input.liveness.changed_at_ms, now_ms)) {
    return {Phase::kSettling,
            fmt::format("the live brokers changed, and must stay the same for another {} "
                        "(balancer.settleMs)",
                        format_duration(*left))};
  }

  if (round != current_.round || options != current_.options) {
    current_ = {.round = std::move(round), .options = std::move(options)};
  }
  for (const Broker& broker : current_.round->brokers) {
    if (broker.free_bytes) disk_known_at_ms_[broker.id] = now_ms;
  }
  if (auto wait = wait_for_last_plan(input)) return *wait;
  if (auto wait = wait_for_silent_brokers(now_ms)) return *wait;
  if (current_.outcome && !outstanding()) return *current_.outcome;
  if (!current_.needed) {
    // Where a broker cannot be healed, only planning tells why.
    current_.needed = std::ranges::any_of(outage_.brokers, healing_is_due) ||
                      needs_plan(*current_.round, current_.options, settings_.trigger) ||
                      breaks_pins(*current_.round, current_.options) ||
                      fills_removed_dirs(*current_.round, current_.options);
  }
  if (!*current_.needed && !outstanding()) {
    last_outcome_.reset();
    if (outage_.any()) return {Phase::kDegraded, std::string(kNoOrdinaryPlan)};
    return {Phase::kBalanced,
            fmt::format("no rule or mark needs a move, and every broker is within {:g}% of its "
                        "share (balancer.triggerTolerance){}",
                        100 * settings_.trigger, unknown_dirs(current_.options, *current_.round))};
  }
  return wait_for_turn(now_ms).value_or(PolicyDecision{Phase::kPlanning, why_plan()});
}

std::optional<Plan> Policy::plan(std::int64_t now_ms) {
  planned_at_ms_ = now_ms;
  last_outcome_.reset();
  try {
    Plan plan = make_plan(*current_.round, current_.options);
    if (outage_.any()) plan = with_even_targets(std::move(plan), *current_.round);
    if (current_.needed == true && should_publish(plan)) {
      const auto breaches = find_breaches(*current_.round, plan.entries, plan.options);
      if (breaches.empty()) return plan;
      last_outcome_ = unsafe(breaches.front());
    } else if (current_.needed == true) {
      last_outcome_ = nothing_useful(plan, outage_);
    }
    current_.outcome = last_outcome_;
    if (outstanding()) return without_changes(std::move(plan));
  } catch (const InputError& error) {
    current_.outcome = last_outcome_ = {Phase::kFailed, error.what()};
  }
  return std::nullopt;
}

Publication Policy::publication_for(const PolicyInput& input) const {
  Publication publication{.created_at_ms = input.now_ms,
                          .expires_at_ms = input.now_ms + settings_.plan_ttl.count()};
  const BrokerSet down = settings_.heal_after ? brokers_to_heal(input.liveness, *current_.round,
                                                                *settings_.heal_after, input.now_ms)
                                              : BrokerSet{};
  for (const BrokerId id : current_.options.remove_brokers) {
    if (settings_.options.remove_brokers.contains(id)) continue;
    (down.contains(id) ? publication.healed : publication.removed_by_mark).insert(id);
  }
  for (const BrokerId id : current_.options.demote_brokers) {
    if (!settings_.options.demote_brokers.contains(id)) publication.demoted_by_mark.insert(id);
  }
  for (const BrokerDir& dir : current_.options.remove_dirs) {
    if (!settings_.options.remove_dirs.contains(dir)) publication.dirs_by_mark.insert(dir);
  }
  return publication;
}

std::optional<PolicyDecision> Policy::wait_for_metrics(const PolicyInput& input) const {
  const std::int64_t fresh_ms =
      input.round ? input.round->taken_at_ms.value_or(started_ms_) : started_ms_;
  const Millis age{input.now_ms - fresh_ms};
  if (age > settings_.max_age) {
    return PolicyDecision{Phase::kStale,
                          fmt::format("no complete round of metrics for {}, which is over "
                                      "balancer.maxAge; check what writes the source topic",
                                      format_duration(age))};
  }
  if (!input.caught_up) {
    return PolicyDecision{Phase::kCatchingUp, "the source topic has not been read to its end"};
  }
  if (!input.round) return PolicyDecision{Phase::kNoMetrics, "no round of metrics is complete yet"};
  return std::nullopt;
}

// Its brokers go down and lose their leaders on purpose, so even healing waits.
std::optional<PolicyDecision> Policy::wait_for_roll(const PolicyInput& input) {
  if (!input.roll) return std::nullopt;
  if (input.roll->holds_plans_back(input.now_ms)) {
    rolling_until_ms_ = input.now_ms;
    return PolicyDecision{
        input.roll->is_left_alone(input.now_ms) ? Phase::kDegraded : Phase::kWaiting,
        describe(*input.roll)};
  }
  if (!rolling_until_ms_) rolling_until_ms_ = std::min(input.roll->updated_at_ms, input.now_ms);
  if (input.round->taken_at_ms > rolling_until_ms_) return std::nullopt;
  return PolicyDecision{Phase::kWaiting,
                        "the newest round of metrics is from during a rolling restart"};
}

// Lists are judged only once nothing moves, so those on the way cannot void a plan.
std::optional<PolicyDecision> Policy::wait_for_execution(const PolicyInput& input) {
  if (!input.execution) return std::nullopt;
  const Progress& run = *input.execution;
  if (!run.ended()) {
    moving_until_ms_ = input.now_ms;
    const bool ours = last_ && executes(run.label, *last_);
    return PolicyDecision{
        Phase::kRunning,
        fmt::format(
            "{} is being run: {} of {} entries are done. `weir apply --status` "
            "says by whom",
            ours ? fmt::format("plan {}", last_->publication.sequence) : "a plan from elsewhere",
            run.done, run.entries)};
  }
  if (ended_execution_ != run.label.id) {
    ended_execution_ = run.label.id;
    const std::int64_t ended_ms = std::min(run.updated_at_ms, input.now_ms);  // Another clock's.
    moving_until_ms_ = std::max(moving_until_ms_, ended_ms);
  }
  if (input.round->taken_at_ms > moving_until_ms_) return std::nullopt;
  return PolicyDecision{Phase::kWaiting,
                        "an execution has ended since the newest round of metrics"};
}

// Without one broker's disk, shares are worked out another way and a level cluster looks skewed.
std::optional<PolicyDecision> Policy::wait_for_silent_brokers(std::int64_t now_ms) const {
  for (const Broker& broker : current_.round->brokers) {
    const auto known = disk_known_at_ms_.find(broker.id);
    if (!broker.alive || broker.free_bytes || known == disk_known_at_ms_.end()) continue;
    if (const auto left = left_of(settings_.settle, known->second, now_ms)) {
      return PolicyDecision{
          Phase::kSettling,
          fmt::format("broker {} is up but has stopped reporting its disk, and has "
                      "another {} to do so (balancer.settleMs)",
                      broker.id, format_duration(*left))};
    }
  }
  return std::nullopt;
}

PlanOptions Policy::options_for(const PolicyInput& input) const {
  const Snapshot& round = *input.round;
  PlanOptions options = settings_.options;

  // A setting outlives the broker that it drained.
  const auto gone = [&](BrokerId id) { return round.find_broker(id) == nullptr; };
  std::erase_if(options.remove_brokers, gone);
  std::erase_if(options.demote_brokers, gone);

  honour_marks(input.marks, round, options);
  options.pins = input.pins;
  if (settings_.heal_after) {
    options.remove_brokers.merge(
        brokers_to_heal(input.liveness, round, *settings_.heal_after, input.now_ms));
  }
  return options;
}

std::optional<PolicyDecision> Policy::wait_for_last_plan(const PolicyInput& input) {
  const std::int64_t now_ms = input.now_ms;
  ended_.reset();
  if (!outstanding() || cut_off_ || healing_unannounced_) return std::nullopt;
  if (!current_.progress) {
    current_.progress = plan_progress(last_->plan, *current_.round, current_.options);
    const auto& goals = last_->plan.options.goals;
    const auto overlooked = [&](const DownBroker& broker) { return last_plan_overlooks(broker); };
    if ((outage_.any() && goals && !goals->empty()) ||
        std::ranges::any_of(outage_.brokers, overlooked)) {
      current_.progress->void_because = "it does not allow for that";
    }
  }
  PlanProgress& progress = *current_.progress;
  if (progress.done) {
    done_seen_ms_ = done_seen_ms_.value_or(now_ms);
    return std::nullopt;
  }
  if (progress.void_because.empty() &&
      !left_of(settings_.plan_ttl, last_->publication.created_at_ms, now_ms)) {
    progress.void_because = "it is older than balancer.planTtlMs";
  }
  ended_ = decision_on(*last_, input.decision, input.execution);
  if (ended_ && !ended_->final()) ended_.reset();
  if ((ended_ || !progress.void_because.empty()) && !progress.moving) return std::nullopt;

  const std::int64_t sequence = last_->publication.sequence;
  if (!progress.begun) {
    return PolicyDecision{Phase::kStanding, fmt::format("plan {} has not been run yet", sequence)};
  }
  return PolicyDecision{Phase::kRunning,
                        fmt::format("plan {} is being run: {} of {} entries are done", sequence,
                                    progress.entries_done, last_->plan.entries.size())};
}

std::optional<PolicyDecision> Policy::wait_for_turn(std::int64_t now_ms) const {
  // Unless its premises have changed, the next plan would be much the same.
  if (ended_ && current_.needed == true && current_.progress->void_because.empty()) {
    if (const auto left = left_of(settings_.snooze, ended_->at_ms, now_ms)) {
      return PolicyDecision{Phase::kWaiting,
                            fmt::format("{}; it plans again in {} (balancer.snoozeMs)", why_plan(),
                                        format_duration(*left))};
    }
  }
  if (const auto left = left_of(settings_.interval, planned_at_ms_, now_ms)) {
    // The same verdict is likely next time, and health should not flicker in between.
    const Phase outdated = outage_.any() ? Phase::kNoUsefulPlan : Phase::kDegraded;
    if (last_outcome_ && last_outcome_->phase != outdated) return last_outcome_;
    return PolicyDecision{Phase::kWaiting,
                          fmt::format("{}; it plans again in {} (balancer.intervalMs)", why_plan(),
                                      format_duration(*left))};
  }
  if (current_.needed == true && left_of(kDeletionDelay, done_seen_ms_, now_ms) &&
      space_still_held(last_->plan, *current_.round)) {
    return PolicyDecision{Phase::kWaiting, why_plan() + "; the brokers have yet to free its space"};
  }
  return std::nullopt;
}

std::string Policy::why_plan() const {
  if (cut_off_) return "the last plan on the topic lacks parts";
  if (healing_unannounced_ || (outage_.any() && !outstanding())) return "replicas must move";
  if (!outstanding()) return "a rule or a mark needs moves, or a broker is far from its share";
  const std::int64_t sequence = last_->publication.sequence;
  if (current_.progress->done) return fmt::format("plan {} is done", sequence);
  if (ended_) return why_ended(*ended_);
  return fmt::format("plan {} is void: {}", sequence, current_.progress->void_because);
}

void Policy::note_cpu_goal(const PolicyInput& input) {
  const bool on = input.round->cpu && input.round->cpu->is_on();
  if (on) cpu_on_at_ms_ = input.now_ms;
  if (!cpu_on_at_ms_ && last_ &&
      std::ranges::count(last_->plan.goals, Goal::kCpu, &GoalOutcome::goal) > 0)
    cpu_on_at_ms_ = started_ms_;
  cpu_is_paused_ =
      !on && !settings_.options.goals && left_of(kCpuPause, cpu_on_at_ms_, input.now_ms);
}

// The network goals may have given way to cpu. Were they met in its pause, that would be undone.
bool Policy::gains_enough(const Plan& plan) const {
  if (!cpu_is_paused_) return passes_publish_threshold(plan, settings_.trigger);
  Plan judged = plan;
  std::erase_if(judged.goals,
                [](const GoalOutcome& each) { return resource_of(each.goal).has_value(); });
  return passes_publish_threshold(judged, settings_.trigger);
}

bool Policy::should_publish(const Plan& plan) const {
  if (gains_enough(plan)) return true;
  if (plan.entries.empty() || (!plan.options.max_bytes && !plan.options.max_moves)) return false;

  // Under a budget each plan gains little, so judge the whole way that it is a step on.
  PlanOptions unlimited = current_.options;
  unlimited.max_bytes.reset();
  unlimited.max_moves.reset();
  return gains_enough(make_plan(*current_.round, unlimited));
}

bool Policy::outstanding() const {
  return cut_off_ || healing_unannounced_ || (last_ && !last_->plan.entries.empty());
}

}  // namespace weir::balancer
