#include "connectors/balancer/execution/throttle_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "connectors/balancer/execution/throttle_values.h"
#include "connectors/balancer/model/plan.h"

namespace weir::balancer::executing {
namespace {

using namespace std::chrono_literals;

constexpr Millis kDecideEvery = 1s;
constexpr Millis kChangeEvery = 5s;
constexpr Millis kSpeedWindow = 11s;  // Kafka's own, within which it copies in bursts.
constexpr Millis kFutileAfter = 15s;
constexpr std::int64_t kLeastRate = 256 << 10;

// The last one repeats, and severe strain skips every other.
constexpr std::array kCuts{0.92, 0.85, 0.75, 0.5, 0.25};
constexpr double kRelief = 0.97;  // Strain that shrinks by less is not shrinking.

constexpr double kFirstStep = 0.01;
constexpr double kStepGrowth = 1.3;
constexpr double kLongestStep = 0.5;
constexpr double kMostUnused = 2;  // A rate that is not used has not been shown to be safe.

}  // namespace

std::int64_t ThrottlePolicy::least_rate() const { return std::min(throttle_, kLeastRate); }

std::int64_t ThrottlePolicy::first_rate() const {
  return automatic_ ? std::clamp(throttle_ / 5, least_rate(), kDefaultThrottle) : throttle_;
}

ThrottlePolicy::State& ThrottlePolicy::state_of(BrokerSide side) {
  const auto known = sides_.find(side);
  if (known != sides_.end()) return known->second;
  return sides_.emplace(side, State{.rate = rate(side), .step = kLongestStep}).first->second;
}

void ThrottlePolicy::choose(std::int64_t throttle, bool automatic,
                            const std::vector<BrokerRate>& stored) {
  if (throttle == throttle_ && automatic == automatic_) return;
  const bool resumes = std::exchange(throttle_, throttle) == 0;
  const bool stays_automatic = std::exchange(automatic_, automatic) && automatic;
  for (auto& [side, state] : sides_) {
    if (stays_automatic && state.rate.copy <= throttle) continue;
    state.rate = {side, stays_automatic ? throttle : first_rate(), state.rate.writes, false,
                  "the throttle was changed"};
    state.back_off.reset();
    state.too_much.reset();
    state.step = kLongestStep;
  }
  if (!resumes) return;
  for (const BrokerRate& rate : stored) {
    State& state = state_of(rate.side);
    state.rate = rate;
    state.rate.copy = std::clamp(rate.copy, least_rate(), throttle_);
    state.rate.backed_off = false;
    state.step = kFirstStep;
  }
}

void ThrottlePolicy::count(const CopyLoads& loads) {
  for (auto& [side, state] : sides_) {
    state.load = {};
    state.has_moves = false;
  }
  for (const auto& [side, load] : loads) {
    State& state = state_of(side);
    state.load = load;
    state.has_moves = true;
    state.total += load.copied;
  }
}

bool ThrottlePolicy::due(Instant now) const { return now >= decided_at_ + kDecideEvery; }

std::set<BrokerSide> ThrottlePolicy::copying() const {
  std::set<BrokerSide> sides;
  for (const auto& [side, state] : sides_) {
    if (state.has_moves || state.speed > 0) sides.insert(side);
  }
  return sides;
}

ThrottlePolicy::Decision ThrottlePolicy::decide(const std::map<BrokerSide, Strain>& strains,
                                                const BrokerSet& silent, Instant now) {
  // All brokers speed up at the same moments, so that one line of the log tells of them.
  const bool may_speed_up =
      now.time_since_epoch() / kChangeEvery != decided_at_.time_since_epoch() / kChangeEvery;
  decided_at_ = now;
  Decision decision;
  for (auto& [side, state] : sides_) {
    auto& totals = state.copied;
    totals.emplace_back(now, state.total);
    while (totals.size() > 1 && now >= totals[1].first + kSpeedWindow) totals.pop_front();
    const std::chrono::duration<double> time = now - totals.front().first;
    const auto bytes = static_cast<double>(state.total - totals.front().second);
    state.speed = bytes > 0 ? bytes / time.count() : 0;

    const BrokerRate before = state.rate;
    allow_for_writes(state);
    if (const auto strain = strains.find(side); strain != strains.end()) {
      if (slow_down(state, strain->second, now)) decision.futile.push_back(side);
    } else if (silent.contains(side.broker)) {
      set(state, static_cast<double>(std::min(state.rate.copy, first_rate())),
          fmt::format("broker {} does not answer", side.broker));
    } else {
      state.calm = true;
    }
    if (may_speed_up && std::exchange(state.calm, false) && now >= state.looked_at + kChangeEvery) {
      speed_up(state);
    }
    state.rate.backed_off = state.back_off.has_value();
    if (state.rate.copy != before.copy || state.rate.writes != before.writes) {
      decision.changes.push_back(state.rate);
    }
  }
  return decision;
}

void ThrottlePolicy::set(State& state, double rate, std::string why) const {
  const std::int64_t next = std::clamp<std::int64_t>(std::llround(rate), least_rate(), throttle_);
  if (std::exchange(state.rate.copy, next) != next) state.rate.why = std::move(why);
}

// Returns whether that has proved futile.
bool ThrottlePolicy::slow_down(State& state, const Strain& strain, Instant now) const {
  const bool passing = strain.level == Strain::Level::kPassing;
  auto rate = static_cast<double>(state.rate.copy);
  if (!state.back_off) {
    if (passing || (throttle_ == least_rate() && state.rate.writes == 0)) return false;
    state.rate.why = strain.cause;
    state.back_off = {.rate_before = rate, .cut_at = now};
    rate = std::min(rate, state.speed);  // Something else may have held the copies back.
  } else if (now < state.looked_at + kChangeEvery) {
    return false;
  }
  BackOff& back_off = *state.back_off;
  state.looked_at = now;
  state.calm = false;
  // Two looks span a burst of copying and the pause after it.
  const double before = std::ranges::max(back_off.strains);
  back_off.strains = {back_off.strains[1], strain.seconds};
  if (passing || strain.seconds < kRelief * before) return false;
  if (state.rate.copy == least_rate()) {
    back_off.futile = now >= back_off.cut_at + kFutileAfter;
    return back_off.futile;
  }
  state.too_much = rate;
  state.step = kFirstStep;
  back_off.cut_at = now;
  back_off.cuts += strain.level == Strain::Level::kSevere ? 1 : 0;
  const std::size_t cut = std::min<std::size_t>(back_off.cuts++, kCuts.size() - 1);
  set(state, rate * kCuts[cut], strain.cause);
  return false;
}

void ThrottlePolicy::speed_up(State& state) const {
  const auto rate = static_cast<double>(state.rate.copy);
  const std::optional<BackOff> ended = std::exchange(state.back_off, std::nullopt);
  if (ended && (ended->futile || state.rate.copy == least_rate())) {
    // Nothing is known of the room that there is now.
    state.too_much.reset();
    state.step = kLongestStep;
    const double again = std::min(ended->rate_before, static_cast<double>(first_rate()));
    if (ended->futile) return set(state, again, "what still lags is not the run's doing");
  }
  double factor = 1 + state.step;
  const bool closes_in = state.too_much && *state.too_much > rate * factor * factor;
  if (closes_in) factor = std::min(std::sqrt(*state.too_much / rate), 1 + kLongestStep);
  const double next =
      automatic_ ? std::min(rate * factor, kMostUnused * state.speed) : rate * factor;
  if (next < rate * (1 + kFirstStep / 2)) return;
  if (!closes_in) state.step = std::min(state.step * kStepGrowth, kLongestStep);
  set(state, next, "the other replicas keep up");
}

// Small changes are left out, so that most runs have just the rate that was asked for.
void ThrottlePolicy::allow_for_writes(State& state) const {
  BrokerRate& rate = state.rate;
  const auto slack = static_cast<double>(rate.total() - rate.writes) / 20;
  // Where no further cut would lower Kafka's rate, the writes give way to the other replicas too.
  const std::int64_t margin = std::llround((kWritesMargin - 1) * state.load.writes);
  const bool gives_way = state.back_off && rate.copy <= std::max(least_rate(), margin);
  const double writes = gives_way ? 0 : state.load.writes;
  if (std::abs(writes - static_cast<double>(rate.writes)) <= slack) return;
  rate.writes = writes > slack ? std::llround(writes) : 0;
  if (!state.back_off) rate.why = "Kafka counts the writes to moving partitions towards the rate";
}

TimeLeft ThrottlePolicy::time_for(BrokerSide side, std::int64_t bytes) const {
  const auto known = sides_.find(side);
  const double speed = known == sides_.end() ? 0 : known->second.speed;
  auto room = static_cast<double>(rate(side).copy);
  // A rate that is not used in full may be far above what the broker has room for.
  if (known != sides_.end() && known->second.too_much) {
    room = std::max(
        {*known->second.too_much, std::min(speed, room), static_cast<double>(least_rate())});
  }
  return {static_cast<double>(bytes) / room, speed};
}

BrokerRate ThrottlePolicy::rate(BrokerSide side) const {
  const auto known = sides_.find(side);
  if (known != sides_.end()) return known->second.rate;
  return {.side = side, .copy = first_rate(), .why = "it has just begun"};
}

std::vector<BrokerRate> ThrottlePolicy::rates() const {
  std::vector<BrokerRate> all;
  for (const auto& [side, state] : sides_) {
    if (automatic_ || state.rate.copy != throttle_ || state.rate.writes > 0) {
      all.push_back(state.rate);
    }
  }
  return all;
}

std::string ThrottlePolicy::setting(BrokerSide side) const {
  const std::int64_t total = rate(side).total();
  const bool as_given = total == throttle_ && (!automatic_ || throttle_ == least_rate());
  if (as_given) return std::to_string(total);
  // Rounded down, unless that would take away much of what is left for copying.
  return computed_rate(total, /*round_up=*/throttle_ < kLeastRate);
}

}  // namespace weir::balancer::executing
