#include "connectors/balancer/verify/rack_rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/text.h"

namespace weir::balancer {

RackRule::RackRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options)
    : index_(index), options_(options) {
  const auto placed = [](const Broker& broker) { return broker.alive && !broker.rack.empty(); };
  if (std::ranges::none_of(snapshot.brokers, placed)) return;
  std::map<std::string_view, int> numbers;
  for (const Broker& broker : snapshot.brokers) {
    const bool stays = !options.remove_brokers.contains(broker.id);
    const bool allowed = options.to_brokers.empty() || options.to_brokers.contains(broker.id);
    receives_.push_back(stays && broker.alive && allowed);
    if (broker.rack.empty()) {
      racks_.push_back(kUnknown);
      continue;
    }
    const auto [entry, is_new] = numbers.emplace(broker.rack, names_.size());
    if (is_new) {
      names_.push_back(broker.rack);
      staying_.push_back(0);
      receiving_.push_back(0);
    }
    const int rack = racks_.emplace_back(entry->second);
    if (stays && staying_[rack]++ == 0) ++rack_count_;
    if (receives_.back()) ++receiving_[rack];
  }
}

int RackRule::rack_of(BrokerId broker) const {
  const auto position = index_.find(broker);
  return position == BrokerLookup::kNone ? kUnknown : racks_[position];
}

RackRule::Spread RackRule::spread_of(const BrokerList& replicas) const {
  Spread spread;
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    const int rack = rack_of(replicas[i]);
    if (rack == kUnknown) {
      spread.complete = false;
      continue;
    }
    int here = 1;
    for (std::size_t j = 0; j < i; ++j) here += rack_of(replicas[j]) == rack ? 1 : 0;
    spread.racks += here == 1 ? 1 : 0;
    spread.most = std::max(spread.most, here);
  }
  return spread;
}

// Assigns the replicas to the racks round-robin.
RackRule::Spread RackRule::best_spread(const Counts& brokers, std::size_t replicas) {
  Spread best;
  for (auto left = static_cast<int>(replicas); left > 0; ++best.most) {
    const auto open = std::ranges::count_if(brokers, [&](int n) { return n > best.most; });
    if (open == 0) break;
    if (best.most == 0) best.racks = std::min(left, static_cast<int>(open));
    left -= static_cast<int>(open);
  }
  return best;
}

RackRule::Counts RackRule::counts_of(const BrokerList& replicas) const {
  Counts counts(names_.size());
  for (const BrokerId broker : replicas) {
    if (const int rack = rack_of(broker); rack != kUnknown) ++counts[rack];
  }
  return counts;
}

// The brokers that a new list could be made of: those that may receive, and those that may stay.
// One whose replica is on a failed disk gets no new copy by staying.
RackRule::Counts RackRule::choices_for(const BrokerList& before, const BrokerList& after,
                                       const BrokerList& lost) const {
  Counts choices = receiving_;
  for (const BrokerId broker : before) {
    const int rack = rack_of(broker);
    const bool leaves = std::ranges::count(after, broker) == 0;
    if (rack == kUnknown || (leaves && options_.remove_brokers.contains(broker))) continue;
    const bool receives = receives_[index_.find(broker)];
    if (leaves && std::ranges::count(lost, broker) > 0) {
      choices[rack] -= receives ? 1 : 0;
    } else if (!receives) {
      ++choices[rack];
    }
  }
  return choices;
}

std::string RackRule::show(const BrokerList& replicas) const {
  std::vector<std::string_view> racks;
  for (const BrokerId broker : replicas) {
    racks.push_back(rack_of(broker) == kUnknown ? "?" : names_[rack_of(broker)]);
  }
  return fmt::format("[{}]", fmt::join(racks, ", "));
}

std::string RackRule::check_list(const BrokerList& replicas) const {
  if (names_.empty()) return {};
  const Spread spread = spread_of(replicas);
  if (spread.most < 2 || !spread.complete) return {};
  const Spread best = best_spread(staying_, replicas.size());
  if (spread.racks < best.racks) {
    return fmt::format("spans {} where it could span {}: {}", count_of(spread.racks, "rack"),
                       best.racks, show(replicas));
  }
  if (spread.most > best.most && best.most > 0) {
    return fmt::format("has {} replicas in one rack where {} would do: {}", spread.most, best.most,
                       show(replicas));
  }
  return {};
}

std::string RackRule::check_change(const BrokerList& before, const BrokerList& after,
                                   const BrokerList& lost) const {
  if (names_.empty()) return {};
  const Spread was = spread_of(before);
  const Spread now = spread_of(after);
  const auto change = [&] { return fmt::format("{} becomes {}", show(before), show(after)); };
  if (now.racks < was.racks || now.most > was.most) {
    const Spread best = best_spread(choices_for(before, after, lost), after.size());
    // A broker of unknown rack may well be in a new one.
    if (now.complete && now.racks < std::min(was.racks, best.racks)) {
      return fmt::format("it would span fewer racks: {}", change());
    }
    if (now.most > std::max(was.most, best.most)) {
      return fmt::format("it would have {} replicas in one rack: {}", now.most, change());
    }
  }

  const bool sites = rack_count_ < std::ssize(before) && before.size() == after.size();
  if (!sites || !was.complete || !now.complete || !check_list(before).empty()) return {};
  const Counts held = counts_of(before);
  const bool could_keep =
      std::ranges::equal(held, choices_for(before, after, lost), std::less_equal<>{});
  if (!could_keep || held == counts_of(after)) return {};
  return fmt::format("it would change which rack holds the most replicas: {}", change());
}

}  // namespace weir::balancer
