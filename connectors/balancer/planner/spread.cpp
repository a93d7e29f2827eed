#include "connectors/balancer/planner/spread.h"

#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

// The replicas that fit where no rack takes more than `per_rack`, and no site more than its limit.
int places_within(const Problem& problem, const ByRack<std::int32_t>& members, int per_rack,
                  BySite<std::int32_t> site_limits) {
  int places = 0;
  for (const RackIndex rack : members.indexes()) {
    std::int32_t& left = site_limits[problem.site_of[rack]];
    const int taken = std::min({members[rack], per_rack, left});
    left -= taken;
    places += taken;
  }
  return places;
}

BySite<std::int32_t> each_site(const Problem& problem, int limit) {
  return BySite<std::int32_t>(problem.site_count, limit);
}

BySite<std::int32_t> site_counts(const Problem& problem, std::span<const BrokerIndex> brokers) {
  BySite<std::int32_t> held = each_site(problem, 0);
  for (const BrokerIndex broker : brokers) {
    if (broker != kNone) ++held[problem.site_of[problem.brokers[broker].rack]];
  }
  return held;
}

void spread_over_racks(const Problem& problem, const ByRack<std::int32_t>& members, int factor,
                       const BySite<std::int32_t>& site_limits, RackSpread& best) {
  best.racks = std::min(factor, places_within(problem, members, 1, site_limits));
  best.most = 1;
  while (best.most < factor && places_within(problem, members, best.most, site_limits) < factor)
    ++best.most;
}

}  // namespace

int count_in_rack(const Problem& problem, std::span<const BrokerIndex> brokers, RackIndex rack) {
  int count = 0;
  for (const BrokerIndex broker : brokers)
    count += broker != kNone && problem.brokers[broker].rack == rack;
  return count;
}

int count_in_site(const Problem& problem, std::span<const BrokerIndex> brokers, SiteIndex site) {
  int count = 0;
  for (const BrokerIndex broker : brokers)
    count += broker != kNone && problem.site_of[problem.brokers[broker].rack] == site;
  return count;
}

RackSpread spread_of(const Problem& problem, std::span<const BrokerIndex> brokers) {
  RackSpread spread;
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    if (brokers[at] == kNone) continue;
    const RackIndex rack = problem.brokers[brokers[at]].rack;
    const int earlier = count_in_rack(problem, brokers.first(at), rack);
    const int in_site = problem.has_sites
                            ? count_in_site(problem, brokers.first(at), problem.site_of[rack])
                            : earlier;
    spread.racks += earlier == 0;
    spread.most = std::max(spread.most, earlier + 1);
    spread.sites += in_site == 0;
    spread.most_in_site = std::max(spread.most_in_site, in_site + 1);
  }
  return spread;
}

RackSpread best_spread(const Problem& problem, const ByRack<std::int32_t>& members, int factor) {
  const auto places = [&](int limit) {
    return places_within(problem, members, factor, each_site(problem, limit));
  };
  RackSpread best{.sites = std::min(factor, places(1)), .most_in_site = 1};
  while (best.most_in_site < factor && places(best.most_in_site) < factor) ++best.most_in_site;
  spread_over_racks(problem, members, factor, each_site(problem, best.most_in_site), best);
  return best;
}

void set_best_spreads(const Problem& problem, EligibleBrokers& eligible, int widest) {
  eligible.site_racks = each_site(problem, 0);
  eligible.live_racks = eligible.live_sites = 0;
  for (const RackIndex rack : eligible.rack_members.indexes()) {
    if (eligible.rack_members[rack] == 0) continue;
    ++eligible.live_racks;
    eligible.live_sites += eligible.site_racks[problem.site_of[rack]]++ == 0;
  }
  eligible.best.clear();
  eligible.rack_limit.clear();
  for (int factor = 0; factor <= widest; ++factor) {
    eligible.best.push_back(best_spread(problem, eligible.rack_members, factor));
    eligible.rack_limit.push_back(eligible.best.back().most);
  }
}

// A best list is filled in three rounds: one replica for each site, one for each further rack, and
// the rest. Each round takes replicas that exist before it makes new ones.
int moves_to_spread(const Problem& problem, const EligibleBrokers& eligible, int factor,
                    std::span<RackIndex> racks) {
  const RackSpread& best = eligible.best[factor];
  std::ranges::sort(racks, {},
                    [&](RackIndex rack) { return std::pair(problem.site_of[rack], rack); });
  int first_in_site = 0;
  int first_in_rack = 0;
  int others = 0;
  for (std::size_t at = 0; at < racks.size(); ++first_in_site) {
    const SiteIndex site = problem.site_of[racks[at]];
    int spanned = 0;
    int repeated = 0;
    for (int in_rack = 0; at < racks.size() && problem.site_of[racks[at]] == site; ++at) {
      in_rack = in_rack > 0 && racks[at] == racks[at - 1] ? in_rack + 1 : 1;
      spanned += in_rack == 1;
      repeated += in_rack > 1 && in_rack <= best.most;
    }
    first_in_rack += std::min(spanned, best.most_in_site) - 1;
    others += std::min(repeated, std::max(0, best.most_in_site - eligible.site_racks[site]));
  }
  return factor - std::min(first_in_site, best.sites) -
         std::min(first_in_rack, best.racks - best.sites) - std::min(others, factor - best.racks);
}

bool keeps_spread(const Problem& problem, const ByRack<std::int32_t>& members,
                  std::span<const BrokerIndex> before, std::span<const BrokerIndex> after) {
  const RackSpread old = spread_of(problem, before);
  const RackSpread now = spread_of(problem, after);
  if (now.is_as_good_as(old)) return true;
  const int factor = replica_count(after);
  RackSpread best = best_spread(problem, members, factor);
  // A list that crowds a site gets no excuse for its racks from the limit that it does not keep.
  if (now.most_in_site > best.most_in_site)
    spread_over_racks(problem, members, factor, each_site(problem, now.most_in_site), best);
  return now.is_as_good_as({.racks = std::min(old.racks, best.racks),
                            .most = std::max(old.most, best.most),
                            .sites = std::min(old.sites, best.sites),
                            .most_in_site = std::max(old.most_in_site, best.most_in_site)});
}

bool can_keep_site_counts(const Problem& problem, const EligibleBrokers& eligible,
                          std::span<const BrokerIndex> brokers) {
  const BySite<std::int32_t> held = site_counts(problem, brokers);
  const int factor = replica_count(brokers);
  const RackSpread& best = eligible.best[factor];
  return places_within(problem, eligible.rack_members, 1, held) >= best.racks &&
         places_within(problem, eligible.rack_members, best.most, held) == factor;
}

bool shifts_site_counts(const Problem& problem, const ByRack<std::int32_t>& members,
                        std::span<const BrokerIndex> before, std::span<const BrokerIndex> after) {
  const int factor = replica_count(before);
  const RackSpread old = spread_of(problem, before);
  const RackSpread now = spread_of(problem, after);
  if (factor != replica_count(after) || now.sites > old.sites ||
      now.most_in_site < old.most_in_site)
    return false;
  const BySite<std::int32_t> held = site_counts(problem, before);
  return !std::ranges::equal(held, site_counts(problem, after)) &&
         places_within(problem, members, 1, held) >= now.racks &&
         places_within(problem, members, now.most, held) == factor;
}

}  // namespace weir::balancer::planning
