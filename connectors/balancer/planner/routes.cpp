#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

static_assert(kBrokerMeasures.size() == 6, "add_routes spells the sum out, for speed");

// A replica carries some of every measure, also of those that its broker has no need to change.
constexpr float kSideLoad = 0.3F;

// The mix of load that the broker wants to give, or to take. False if it wants nothing.
bool wanted_mix(const Workspace& space, Node node, bool giving, Score::Appetite& mix) {
  float most = 0;
  for (const Measure measure : kBrokerMeasures) {
    const Band& band = space.score().band(node, measure);
    const double load = space.placement().loads()[node][measure];
    const double need = std::max(0.0, giving ? load - band.high : band.low - load);
    mix[measure] = space.score().weight(measure) > 0
                       ? static_cast<float>(need / space.problem().unit[measure])
                       : 0;
    most = std::max(most, mix[measure]);
  }
  if (most == 0) return false;
  for (float& amount : mix) amount = amount / most + kSideLoad;
  return true;
}

bool can_trade(const Workspace& space, Route route) {
  const Placement& placement = space.placement();
  const NodeInfo& giver = space.problem().nodes[route.from];
  const NodeInfo& taker = space.problem().nodes[route.to];
  const bool has_arrivals = !placement.shelf(route.from, kArrived).empty();
  return route.from != route.to && placement.has_room(route.to, 0) &&
         (giver.rack == taker.rack || !space.problem().racks_are_closed) &&
         (has_arrivals || (taker.receives && !placement.shelf(route.from, kSettled).empty()));
}

// The few candidates with the highest appeal, best first.
class Shortlist {
 public:
  explicit Shortlist(std::size_t size) : size_(size) { best_.reserve(size + 1); }

  [[nodiscard]] bool admits(float appeal) const { return appeal > bar_; }
  void add(float appeal, Node node) {
    const auto at = std::ranges::find_if(best_, [&](auto other) { return appeal > other.first; });
    best_.emplace(at, appeal, node);
    if (best_.size() > size_) best_.pop_back();
    if (best_.size() == size_) bar_ = best_.back().first;
  }
  [[nodiscard]] const std::vector<std::pair<float, Node>>& best() const { return best_; }

 private:
  std::size_t size_;
  float bar_ = -std::numeric_limits<float>::infinity();
  std::vector<std::pair<float, Node>> best_;
};

void add_routes(Workspace& space, Node node, bool giving, std::size_t count, bool wide,
                std::vector<Route>& routes) {
  Score::Appetite mix{};
  if (!wanted_mix(space, node, giving, mix)) return;
  const Problem& problem = space.problem();
  const NodeInfo& info = problem.nodes[node];
  const std::vector<Node>& others =
      wide && !problem.racks_are_closed ? problem.members : problem.pools[info.pool];
  const auto route_with = [&](Node other) {
    return giving ? Route{node, other} : Route{other, node};
  };
  const auto add = [&, first = routes.size()](Node other) {
    const Route route = route_with(other);
    const bool known = std::any_of(routes.begin() + first, routes.end(), [&](Route each) {
      return each.from == route.from && each.to == route.to;
    });
    if (!known && can_trade(space, route)) routes.push_back(route);
  };

  const std::vector<Score::Appetite>& appetites = space.score().appetites(giving);
  const bool crosses_racks =
      problem.has_racks &&
      others.size() != static_cast<std::size_t>(problem.takers.rack_members[info.rack]);
  Shortlist anywhere(count);
  Shortlist same_rack(1);  // The rules may leave little that can cross racks.
  for (const Node other : others) {
    const Score::Appetite& has = appetites[other];
    const float appeal = (mix[0] * has[0] + mix[1] * has[1]) + (mix[2] * has[2] + mix[3] * has[3]) +
                         (mix[4] * has[4] + mix[5] * has[5]);
    if (anywhere.admits(appeal) && can_trade(space, route_with(other))) anywhere.add(appeal, other);
    if (crosses_racks && same_rack.admits(appeal) && problem.nodes[other].rack == info.rack &&
        can_trade(space, route_with(other))) {
      same_rack.add(appeal, other);
    }
  }
  space.spend(std::ssize(others) / 2 + 8);
  for (const auto& [appeal, other] : anywhere.best()) add(other);
  for (const auto& [appeal, other] : same_rack.best()) add(other);
  if (wide) space.sample(others, count, add);
}

}  // namespace

std::vector<Route> routes_for(Workspace& space, Node node, std::size_t count, bool wide) {
  std::vector<Route> routes;
  for (const bool giving : {true, false}) add_routes(space, node, giving, count, wide, routes);
  return routes;
}

}  // namespace weir::balancer::planning
