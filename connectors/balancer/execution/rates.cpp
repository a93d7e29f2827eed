// Between the moves and the ThrottlePolicy: what they copy and are written, and what it decides.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "connectors/balancer/execution/state_machine.h"

namespace weir::balancer {
namespace {

using namespace executing;

constexpr std::size_t kRatesInANotice = 8;

// The first is the one that receives.
std::vector<BrokerSide> sides_of(const MoveStep& step, std::optional<BrokerId> source) {
  std::vector<BrokerSide> sides{{*step.broker, CopyDirection::kReceive}};
  if (source && !step.to.empty()) sides.push_back({*source, CopyDirection::kSend});
  return sides;
}

std::vector<Notice> notices_of(const std::vector<BrokerRate>& changes) {
  std::map<std::string_view, std::vector<std::string>> by_cause;
  for (const BrokerRate& rate : changes) by_cause[rate.why].push_back(describe(rate));
  std::vector<Notice> notices;
  for (auto& [why, rates] : by_cause) {
    if (rates.size() > kRatesInANotice) {
      rates[kRatesInANotice] = fmt::format("and {} more", rates.size() - kRatesInANotice);
      rates.resize(kRatesInANotice + 1);
    }
    notices.push_back(
        {Notice::Kind::kThrottle, fmt::format("{}: {}", fmt::join(rates, ", "), why)});
  }
  return notices;
}

}  // namespace

std::optional<ProbeRequest> ReassignmentStateMachine::next_probe(Instant now) const {
  if (execution_.progress.ended() || control_.policy.copying().empty()) return std::nullopt;
  return control_.lag.next_probe(now);
}

void ReassignmentStateMachine::follow_and_count(ActiveMove& c, Tick& tick) {
  MoveTracker& tracker = c.tracker;
  const MoveStep step = *c.move.step;
  const std::int64_t before = tracker.copied;
  const Instant progress_at = tracker.progress_at;
  const bool known = !tracker.inherited;
  follow(c, tick);
  tracker.crowds_out = 0;
  const Partition* partition = c.found.partition;
  if (partition == nullptr || !step.broker || !throttles_.applies(c.entry.partition, step)) return;

  const bool runs = c.move.step && !c.outcome;
  const bool arrived = !c.move.step && (step.to.empty() || c.move.at == step.to);
  if (runs) tracker.source = partition->leader;
  const std::int64_t copied = arrived ? partition->bytes_to_copy() : tracker.copied;
  for (const BrokerSide side : sides_of(step, tracker.source)) {
    CopyLoad& load = tick.loads[side];
    if (known) load.copied += std::max<std::int64_t>(copied - before, 0);
    if (tracker.progress_at > progress_at) tick.gaining.insert(side);
    if (!runs || tick.view.offline(*partition, *step.broker)) continue;
    load.heals |= tick.rules.urgent(c.entry, *partition);
    // A leader's throttle counts what it sends to the followers that are in sync, too.
    const BrokerList others =
        without(partition->isr.value_or(BrokerList{}), {*step.broker, side.broker});
    const bool sends = side.direction == CopyDirection::kSend;
    load.writes += tracker.write_rate * static_cast<double>(1 + (sends ? others.size() : 0));

    // Kafka shares a rate evenly, so with too many others this copy would get less than its writes.
    const auto room = static_cast<double>(control_.policy.rate(side).copy) + tracker.write_rate;
    const double limit = execution_.plan.settings.concurrency;
    const double copies = std::floor(room / std::max(1.0, kWritesMargin * tracker.write_rate));
    tracker.crowds_out = std::max(
        tracker.crowds_out, static_cast<std::int32_t>(limit - std::clamp(copies, 1.0, limit)));
  }
  // One that has stalled must not keep healing from its brokers.
  if (tick.now >= tracker.progress_at + execution_.plan.settings.stall_after)
    tracker.crowds_out = 0;
}

// A copy that loses ground only until the others on its brokers have ended has not stalled.
void ReassignmentStateMachine::wait_its_turn(ActiveMove& c, const Tick& tick) {
  MoveTracker& tracker = c.tracker;
  if (tracker.crowds_out == 0 || tracker.copied <= tracker.copied_at_progress) return;
  const auto gains = [&](BrokerSide side) { return tick.gaining.contains(side); };
  if (std::ranges::none_of(sides_of(*c.move.step, tracker.source), gains)) return;
  tracker.progress_at = tick.now;
  tracker.copied_at_progress = tracker.copied;
  tracker.least_left = c.found.partition->size_bytes.value_or(0) - tracker.copied;
}

TimesLeft ReassignmentStateMachine::times_left() const {
  TimesLeft times;
  if (!execution_.progress.auto_throttle) return times;
  const auto add = [&](BrokerSide side, std::int64_t bytes) {
    times[side] = control_.policy.time_for(side, bytes);
  };
  for (const auto& [id, bytes] : backlog_.traffic().in) add({id, CopyDirection::kReceive}, bytes);
  for (const auto& [id, bytes] : backlog_.traffic().out) add({id, CopyDirection::kSend}, bytes);
  return times;
}

void ReassignmentStateMachine::adjust_rates(Tick& tick) {
  ThrottlePolicy& policy = control_.policy;
  policy.count(tick.loads);
  if (!policy.due(tick.now) || execution_.progress.ended()) return;
  const std::set<BrokerSide> copying = policy.copying();
  control_.lag.set_times_left(times_left());
  ThrottlePolicy::Decision decision =
      policy.decide(control_.lag.strains(copying, execution_.progress.auto_throttle),
                    control_.lag.silent_brokers(), tick.now);
  for (const BrokerSide side : decision.futile) {
    control_.lag.excuse(side, copying, /*all=*/tick.loads[side].heals);
  }
  std::erase_if(decision.changes, [&](const BrokerRate& rate) { return !is_throttled(rate); });
  std::ranges::move(notices_of(decision.changes), std::back_inserter(control_.notices));
}

bool ReassignmentStateMachine::is_throttled(const BrokerRate& rate) const {
  const auto& held = execution_.state.throttles.rates;
  const auto next = held.lower_bound({rate.side.broker, {}});
  return next != held.end() && next->first.first == rate.side.broker;
}

// Overload may be what keeps the journal from being written, so backing off cannot wait for that.
// It need not, where the journal has the broker's earlier rate already.
void ReassignmentStateMachine::send_adjustments(std::vector<SettingChange> changes, Tick& tick) {
  for (SettingChange& change : changes) {
    const std::pair key{*change.broker, change.key};
    const auto stored = stored_.throttles.rates.find(key);
    const bool covered = !stored_.handed_over && stored != stored_.throttles.rates.end() &&
                         !stored->second.written.empty() &&
                         stored->second.earlier == execution_.state.throttles.rates.at(key).earlier;
    (covered ? tick.decision.before_store : tick.decision.actions.raise)
        .push_back(std::move(change));
  }
}

}  // namespace weir::balancer
