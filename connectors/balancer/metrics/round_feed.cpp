#include "connectors/balancer/metrics/round_feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "serde/codec/utc_time.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::int64_t kLeastBudget = 250'000;  // Series, about 12 MB.
constexpr std::int64_t kRoundOverhead = 32;     // What an empty round weighs, in series.
constexpr std::size_t kFinishedKept = 64;
constexpr std::size_t kMostRacks = 100'000;

// The history keeps about seven digits. A rate that has not changed keeps all of its own.
void use_mean(std::optional<double> mean, std::optional<double>& rate) {
  if (mean && !(rate && std::abs(*mean - *rate) <= *rate * 1e-6)) rate = mean;
}

}  // namespace

RoundFeed::RoundFeed(std::string cluster, Millis window, const std::int64_t& horizon_ms)
    : ClusterFeed(CpuHistory::Unit::kCores),
      cluster_(std::move(cluster)),
      horizon_ms_(horizon_ms),
      rates_(window),
      requests_(window) {}

Refusal RoundFeed::add(const Reading& reading) {
  if (reading.series == Series::kUnknown && !in_future(reading.time_ms)) cpu_counters_.add(reading);
  auto open = open_.find(reading.time_ms);
  if (open == open_.end()) {
    const bool too_late = reading.time_ms <= closed_to_ms_;
    if (too_late && !is_rate(reading.series) && reading.rack.empty()) return std::nullopt;
    if (finished(reading.time_ms)) return std::nullopt;
    if (too_late) {
      remember(reading);
      return std::nullopt;
    }
    open = open_.try_emplace(reading.time_ms, reading.time_ms).first;
    open_series_ += kRoundOverhead;
  }
  Round& round = open->second;
  const std::int64_t size_before = round.size();
  Refusal refusal = round.add(reading);
  open_series_ += round.size() - size_before;
  whole_series_ = std::max(whole_series_, round.size());
  if (round.complete()) finish(open);
  while (open_series_ > std::max(kLeastBudget, whole_series_ * 5 / 2)) {
    const auto future = open_.upper_bound(horizon_ms_);
    give_up(future == open_.end() ? open_.begin() : future);
  }
  return refusal;
}

bool RoundFeed::finished(std::int64_t time_ms) const {
  return std::ranges::find(finished_, time_ms) != finished_.end();
}

std::int64_t RoundFeed::eviction_cost() const {
  const bool known = newest_ms_ || fault_ || awaited_round() != nullptr;
  return known ? open_series_ + complete_rounds_ * kLeastBudget + 1 : 0;
}

Round RoundFeed::take(Rounds::iterator open) {
  Round round = std::move(open_.extract(open).mapped());
  open_series_ -= round.size() + kRoundOverhead;
  round.close();
  return round;
}

// Keeps what outlives its round: a rate or a rack.
void RoundFeed::remember(const Reading& reading) {
  if (is_rate(reading.series)) {
    rates_.add(combine(reading.topic_print, reading.partition), resource_of(reading.series),
               reading.time_ms, reading.value);
  } else if (reading.series == Series::kTopicRequests) {
    requests_.add(reading.topic_print, kNetworkIn, reading.time_ms, reading.value);
  } else if (reading.series == Series::kBrokerUp && !reading.rack.empty()) {
    if (racks_.size() > kMostRacks) racks_.erase(std::prev(racks_.end()));
    Rack& rack = racks_[BrokerId{reading.broker}];
    if (reading.time_ms >= rack.seen_ms || in_future(rack.seen_ms)) {
      rack = {std::string(reading.rack), reading.time_ms};
    }
  }
}

void RoundFeed::remember(const Round& round) {
  const auto keep = [&](const Reading& reading) { remember(reading); };
  for (const ResourceId resource : kResourceIds) round.replay(rate_series(resource), keep);
  round.replay(Series::kTopicRequests, keep);
  round.replay(Series::kBrokerUp, keep);
}

void RoundFeed::give_up(Rounds::iterator open) {
  const Round round = take(open);
  if (in_future(round.time_ms())) return;
  closed_to_ms_ = std::max(closed_to_ms_, round.time_ms());
  remember(round);
}

void RoundFeed::finish(Rounds::iterator open) {
  Round round = take(open);
  finished_.push_back(round.time_ms());
  if (finished_.size() > kFinishedKept) finished_.pop_front();
  if (Refusal refusal = round.contradiction()) {
    fault_ = {round.time_ms(), std::move(*refusal)};
  } else if (round.time_ms() > newest_ms_ ||
             (in_future(*newest_ms_) && !in_future(round.time_ms()))) {
    adopt(std::move(round));
  }
}

void RoundFeed::adopt(Round round) {
  const std::int64_t time_ms = round.time_ms();
  try {
    if (newest_ && measures_cpu(*newest_)) (void)snapshot_noting_cpu(*newest_);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the new round replaces it.
  }
  newest_.reset();
  snapshot_.reset();
  const std::int64_t superseded_after = in_future(time_ms) ? horizon_ms_ : -1;
  for (auto open = open_.upper_bound(superseded_after);
       open != open_.end() && open->first < time_ms;) {
    give_up(open++);
  }
  if (!in_future(time_ms)) closed_to_ms_ = std::max(closed_to_ms_, time_ms);
  if (fault_ && (fault_->time_ms < time_ms || in_future(fault_->time_ms))) fault_.reset();
  whole_series_ = round.size();
  for (const auto& [time, open] : open_) whole_series_ = std::max(whole_series_, open.size());

  const FingerprintSet partitions = round.partitions();
  rates_.reserve(partitions.size());
  rates_.admit(time_ms);
  requests_.admit(time_ms);
  remember(round);
  rates_.keep_only(partitions);
  brokers_without_data_ = round.brokers_without_data();
  std::erase_if(racks_, [&](const auto& rack) {
    return rack.second.seen_ms < time_ms &&
           !std::ranges::binary_search(brokers_without_data_, rack.first);
  });
  newest_ms_ = time_ms;
  newest_ = std::move(round);
  ++complete_rounds_;
}

bool RoundFeed::measures_cpu(const Round& round) const {
  return !in_future(round.time_ms()) && (round.has(Series::kCpuUsed) || !cpu_counters_.empty());
}

// Once for each round.
Snapshot RoundFeed::snapshot_noting_cpu(const Round& round) {
  Snapshot snapshot = round.to_snapshot();
  if (!in_future(round.time_ms())) cpu_history_.advance_to(round.time_ms());
  if (measures_cpu(round)) cpu_history_.add(snapshot, cpu_counters_.apply_to(snapshot));
  return snapshot;
}

std::shared_ptr<const Snapshot> RoundFeed::snapshot() {
  if (!newest_) return snapshot_;
  try {
    Snapshot snapshot = snapshot_noting_cpu(*newest_);
    add_memories(snapshot);
    set_snapshot(std::move(snapshot));
  } catch (const InputError& error) {
    fault_ = {*std::exchange(newest_ms_, std::nullopt), error.what()};
  }
  newest_.reset();
  return snapshot_;
}

void RoundFeed::add_memories(Snapshot& snapshot) {
  snapshot.cluster = cluster_;
  for (Broker& broker : snapshot.brokers) {
    const auto rack = racks_.find(broker.id);
    if (!broker.alive && broker.rack.empty() && rack != racks_.end()) {
      broker.rack = rack->second.name;
    }
  }
  for (Topic& topic : snapshot.topics) {
    const Fingerprint topic_print = fingerprint(topic.name);
    use_mean(requests_.mean(topic_print, kNetworkIn, *newest_ms_), topic.requests_per_sec);
    for (Partition& partition : topic.partitions) {
      const Fingerprint key = combine(topic_print, partition.index);
      for (const ResourceId resource : kResourceIds) {
        use_mean(rates_.mean(key, resource, *newest_ms_), partition.rates[resource]);
      }
    }
  }
}

// The newest round under way. One in the future counts only for want of any other.
const Round* RoundFeed::awaited_round() const {
  const Round* future = nullptr;
  for (auto open = open_.rbegin(); open != open_.rend(); ++open) {
    if (!open->second.has_known_series()) continue;
    if (!in_future(open->first)) return &open->second;
    if (future == nullptr && !newest_ms_) future = &open->second;
  }
  return future;
}

std::string RoundFeed::describe(const Round& round, bool idle) const {
  const std::string time = serde::format_utc(round.time_ms());
  if (!round.expected()) {
    return fmt::format(
        "the rest of the round at {}: it has {} series, and weir_round_series, which says how "
        "many to expect, is missing",
        time, round.size());
  }
  const std::int64_t missing = *round.expected() - round.size();
  std::string text = fmt::format("the rest of the round at {}: it has {} of {} series, {} missing",
                                 time, round.size(), *round.expected(), missing);
  if (round.size() <= kSmallCluster || (idle && missing <= kSmallCluster)) {
    const std::vector<std::string> absent = round.absent_series(kExamples);
    if (!absent.empty()) text += fmt::format("; it has no {}", fmt::join(absent, ", "));
  }
  return text;
}

Shortfall RoundFeed::shortfall(bool idle) {
  for (auto& [time, open] : open_) {
    open_series_ -= open.size();
    open.settle();
    open_series_ += open.size();
  }
  Shortfall shortfall{.brokers_without_data = brokers_without_data_};
  const Round* round = awaited_round();
  if (fault_ && (round == nullptr || round->time_ms() < fault_->time_ms)) {
    shortfall.waiting_for = fmt::format("a new round, as the one at {} cannot be used: {}",
                                        serde::format_utc(fault_->time_ms), fault_->cause);
  } else if (round != nullptr) {
    shortfall.waiting_for = describe(*round, idle);
    if (!newest_ms_ && round->size() <= kSmallCluster) {
      shortfall.brokers_without_data = round->brokers_without_data();
    }
  } else if (!newest_ms_) {
    shortfall.waiting_for = "a first round: no sample so far is of a series that weir knows";
  }
  return shortfall;
}

}  // namespace weir::balancer
