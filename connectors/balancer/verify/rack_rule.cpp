#include "connectors/balancer/verify/rack_rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"

namespace weir::balancer {

RackRule::RackRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options,
                   const Allowance* allowed)
    : index_(index) {
  const auto placed = [](const Broker& broker) { return broker.alive && !broker.rack.empty(); };
  if (std::ranges::none_of(snapshot.brokers, placed)) return;
  const std::vector<std::string_view> site_names = sites_of(snapshot.brokers);
  std::map<std::string_view, int> numbers;
  std::map<std::string_view, int> site_numbers;
  std::set<int> staying_sites;
  for (std::size_t at = 0; at < snapshot.brokers.size(); ++at) {
    const Broker& broker = snapshot.brokers[at];
    const bool stays =
        !options.remove_brokers.contains(broker.id) && (allowed == nullptr || allowed->holds[at]);
    const bool wanted = options.to_brokers.empty() || options.to_brokers.contains(broker.id);
    stays_.push_back(stays);
    receives_.push_back(stays && broker.alive && wanted);
    if (broker.rack.empty()) {
      racks_.push_back(kUnknown);
      continue;
    }
    const auto [entry, is_new] = numbers.emplace(broker.rack, names_.size());
    if (is_new) {
      names_.push_back(broker.rack);
      sites_.push_back(site_numbers.emplace(site_names[at], site_numbers.size()).first->second);
      staying_.push_back(0);
      receiving_.push_back(0);
    }
    const int rack = racks_.emplace_back(entry->second);
    if (stays && staying_[rack]++ == 0) staying_sites.insert(sites_[rack]);
    if (receives_.back()) ++receiving_[rack];
  }
  site_count_ = site_numbers.size();
  staying_sites_ = staying_sites.size();
  levels_.push_back(kSites);
  if (site_count_ < names_.size()) levels_.push_back(kRacks);
}

int RackRule::rack_of(BrokerId broker) const {
  const auto position = index_.find(broker);
  return position == BrokerLookup::kNone ? kUnknown : racks_[position];
}

int RackRule::place_of(BrokerId broker, Level level) const {
  const int rack = rack_of(broker);
  return rack == kUnknown || level == kRacks ? rack : sites_[rack];
}

std::string_view RackRule::noun_for(Level level) const {
  return level == kSites && levels_.size() > 1 ? "site" : "rack";
}

RackRule::Spread RackRule::spread_of(const BrokerList& replicas, Level level) const {
  Spread spread;
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    const int place = place_of(replicas[i], level);
    if (place == kUnknown) {
      spread.complete = false;
      continue;
    }
    int here = 1;
    for (std::size_t j = 0; j < i; ++j) here += place_of(replicas[j], level) == place ? 1 : 0;
    spread.spanned += here == 1 ? 1 : 0;
    spread.most = std::max(spread.most, here);
  }
  return spread;
}

// Assigns the replicas round-robin to the sites or racks that have a broker left, as long as their
// site is under its limit. It is not complete if some find no place.
RackRule::Spread RackRule::best_spread(Counts brokers, Counts site_limits, Level level,
                                       std::size_t replicas) const {
  Spread best;
  while (replicas > 0 && best.complete) {
    std::vector<bool> served(site_count_);
    int placed = 0;
    for (std::size_t rack = 0; rack < brokers.size() && replicas > 0; ++rack) {
      const int site = sites_[rack];
      if (brokers[rack] <= 0 || site_limits[site] == 0) continue;
      if (level == kSites && served[site]) continue;
      served[site] = true;
      --brokers[rack];
      --site_limits[site];
      --replicas;
      ++placed;
    }
    if (best.most == 0) best.spanned = placed;
    best.complete = placed > 0;
    best.most += best.complete ? 1 : 0;
  }
  return best;
}

// Racks need be no better than the list's spread over the sites allows.
RackRule::Spread RackRule::best_spread_for(const BrokerList& replicas, const Counts& brokers,
                                           Level level) const {
  const int limit =
      level == kSites ? static_cast<int>(replicas.size()) : spread_of(replicas, kSites).most;
  return best_spread(brokers, Counts(site_count_, limit), level, replicas.size());
}

RackRule::Counts RackRule::site_counts_of(const BrokerList& replicas) const {
  Counts counts(site_count_);
  for (const BrokerId broker : replicas) {
    if (const int site = place_of(broker, kSites); site != kUnknown) ++counts[site];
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
    if (rack == kUnknown || (leaves && !stays_[index_.find(broker)])) continue;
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
  for (const Level level : levels_) {
    const Spread spread = spread_of(replicas, level);
    if (spread.most < 2 || !spread.complete) return {};
    const Spread best = best_spread_for(replicas, staying_, level);
    if (spread.spanned < best.spanned) {
      return fmt::format("spans {} where it could span {}: {}",
                         count_of(spread.spanned, noun_for(level)), best.spanned, show(replicas));
    }
    if (spread.most > best.most && best.most > 0) {
      return fmt::format("has {} replicas in one {} where {} would do: {}", spread.most,
                         noun_for(level), best.most, show(replicas));
    }
  }
  return {};
}

// With fewer sites than replicas, a well-spread list keeps its count in each, unless the racks
// gain.
bool RackRule::shifts_majority(const BrokerList& before, const BrokerList& after,
                               const BrokerList& lost) const {
  if (staying_sites_ >= before.size() || before.size() != after.size()) return false;
  const Spread now = spread_of(after, kRacks);
  if (!spread_of(before, kRacks).complete || !now.complete || !check_list(before).empty()) {
    return false;
  }
  const Counts held = site_counts_of(before);
  if (held == site_counts_of(after)) return false;
  const Spread kept = best_spread(choices_for(before, after, lost), held, kRacks, before.size());
  const bool as_good = kept.spanned >= now.spanned && kept.most <= now.most;
  return kept.complete && (as_good || levels_.size() == 1);
}

std::string RackRule::check_change(const BrokerList& before, const BrokerList& after,
                                   const BrokerList& lost) const {
  if (names_.empty()) return {};
  const auto change = [&] { return fmt::format("{} becomes {}", show(before), show(after)); };
  for (const Level level : levels_) {
    const Spread was = spread_of(before, level);
    const Spread now = spread_of(after, level);
    if (now.spanned >= was.spanned && now.most <= was.most) continue;
    const Spread best = best_spread_for(after, choices_for(before, after, lost), level);
    // A broker of unknown rack may well be in a new one.
    if (now.complete && now.spanned < std::min(was.spanned, best.spanned)) {
      return fmt::format("it would span fewer {}s: {}", noun_for(level), change());
    }
    if (now.most > std::max(was.most, best.most)) {
      return fmt::format("it would have {} replicas in one {}: {}", now.most, noun_for(level),
                         change());
    }
  }
  if (!shifts_majority(before, after, lost)) return {};
  return fmt::format("it would change which {} holds the most replicas: {}", noun_for(kSites),
                     change());
}

}  // namespace weir::balancer
