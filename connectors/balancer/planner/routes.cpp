#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// A replica carries some of every measure, also of those that its broker has no need to change.
constexpr float kSideLoad = 0.3F;

// The mix of load that the broker needs to give, or to take. False if it needs neither.
bool wanted_mix(const SearchState& state, BrokerIndex broker, bool giving, Score::UnitGains& mix) {
  float most = 0;
  for (const Measure measure : kBrokerMeasures) {
    const Band& band = state.score().band(broker, measure);
    const double load = state.placement().loads()[broker][measure];
    const double need = std::max(0.0, giving ? load - band.high : band.low - load);
    mix[measure] = state.score().weight(measure) > 0
                       ? static_cast<float>(need / state.problem().unit[measure])
                       : 0;
    most = std::max(most, mix[measure]);
  }
  if (most == 0) return false;
  for (float& amount : mix) amount = amount / most + kSideLoad;
  return true;
}

// In pairs, which shortens the chain of additions.
float dot_product(const Score::UnitGains& a, const Score::UnitGains& b) {
  float sum = a[0] * b[0] + a[1] * b[1];
#pragma GCC unroll 8
  for (std::size_t at = 2; at + 1 < a.size(); at += 2) sum += a[at] * b[at] + a[at + 1] * b[at + 1];
  return a.size() % 2 == 0 ? sum : sum + a.back() * b.back();
}

bool can_move_along(const SearchState& state, Route route) {
  const Placement& placement = state.placement();
  const BrokerInfo& source = state.problem().brokers[route.from];
  const BrokerInfo& destination = state.problem().brokers[route.to];
  const bool has_arrivals = !placement.group(route.from, kArrived).empty();
  return route.from != route.to && placement.has_room(route.to, 0) &&
         (source.rack == destination.rack || !state.problem().racks_are_closed) &&
         (has_arrivals ||
          (destination.receives && !placement.group(route.from, kOriginal).empty()));
}

// The few candidates with the highest fit, best first.
class Shortlist {
 public:
  explicit Shortlist(std::size_t size) : size_(size) { best_.reserve(size + 1); }

  [[nodiscard]] bool admits(float fit) const { return fit > threshold_; }
  void add(float fit, BrokerIndex broker) {
    const auto at = std::ranges::find_if(best_, [&](auto other) { return fit > other.first; });
    best_.emplace(at, fit, broker);
    if (best_.size() > size_) best_.pop_back();
    if (best_.size() == size_) threshold_ = best_.back().first;
  }
  [[nodiscard]] const std::vector<std::pair<float, BrokerIndex>>& best() const { return best_; }

 private:
  std::size_t size_;
  float threshold_ = -std::numeric_limits<float>::infinity();
  std::vector<std::pair<float, BrokerIndex>> best_;
};

void add_routes(SearchState& state, BrokerIndex broker, bool giving, std::size_t count, bool wide,
                std::vector<Route>& routes) {
  Score::UnitGains mix{};
  if (!wanted_mix(state, broker, giving, mix)) return;
  const Problem& problem = state.problem();
  const BrokerInfo& info = problem.brokers[broker];
  const std::vector<BrokerIndex>& others =
      wide && !problem.racks_are_closed ? problem.members : problem.pools[info.pool];
  const auto route_with = [&](BrokerIndex other) {
    return giving ? Route{broker, other} : Route{other, broker};
  };
  const auto add = [&, first = routes.size()](BrokerIndex other) {
    const Route route = route_with(other);
    const bool known = std::any_of(routes.begin() + first, routes.end(), [&](Route each) {
      return each.from == route.from && each.to == route.to;
    });
    if (!known && can_move_along(state, route)) routes.push_back(route);
  };

  const ByBroker<Score::UnitGains>& unit_gains = state.score().unit_gains(giving);
  const bool crosses_racks =
      problem.has_racks &&
      others.size() != static_cast<std::size_t>(problem.eligible.rack_members[info.rack]);
  Shortlist anywhere(count);
  Shortlist same_rack(1);  // The rules may leave little that can cross racks.
  for (const BrokerIndex other : others) {
    const float fit = dot_product(mix, unit_gains[other]);
    if (anywhere.admits(fit) && can_move_along(state, route_with(other))) anywhere.add(fit, other);
    if (crosses_racks && same_rack.admits(fit) && problem.brokers[other].rack == info.rack &&
        can_move_along(state, route_with(other))) {
      same_rack.add(fit, other);
    }
  }
  state.add_work(std::ssize(others) / 2 + 8);
  for (const auto& [fit, other] : anywhere.best()) add(other);
  for (const auto& [fit, other] : same_rack.best()) add(other);
  if (wide) state.sample(others, count, add);
}

}  // namespace

std::vector<Route> routes_for(SearchState& state, BrokerIndex broker, std::size_t count,
                              bool wide) {
  std::vector<Route> routes;
  for (const bool giving : {true, false}) add_routes(state, broker, giving, count, wide, routes);
  return routes;
}

}  // namespace weir::balancer::planning
