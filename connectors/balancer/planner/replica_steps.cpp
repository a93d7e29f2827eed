#include <optional>

#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// What passing one replica, or only its leadership, along a route does to the two ends.
struct Transfer {
  Step step;
  double leaving = 0;  // Bytes.
  double arriving = 0;
  double bytes_in = 0;
  double replicas = 0;
  double leaders = 0;
  double bytes_out = 0;
  double topic_gain = 0;
  double cost = 0;
};

Transfer transfer_of(const Workspace& space, Route route, const Step& step) {
  const PartInfo& info = space.problem().parts[step.part];
  Transfer transfer{.step = step,
                    .topic_gain = space.score().topic_gain(step),
                    .cost = space.placement().cost_of(step)};
  if (step.from != kNone) {
    transfer.leaving = space.placement().size_on(step.part, route.from);
    transfer.arriving = space.placement().size_on(step.part, route.to);
    transfer.bytes_in = info.bytes_in;
    transfer.replicas = 1;
  }
  if (space.layout().leader[step.part] == route.from) {
    transfer.leaders = 1;
    transfer.bytes_out = info.sent_by_leader(info.factor);
  }
  return transfer;
}

std::vector<Transfer> transfers_along(Workspace& space, Route route, std::size_t sample) {
  const Problem& problem = space.problem();
  std::vector<Transfer> transfers;
  transfers.reserve(2 * sample);
  for (const Shelf shelf : {kArrived, kSettled}) {
    space.sample(space.placement().shelf(route.from, shelf), sample, [&](const Replica& replica) {
      const Part part = replica.part;
      if (may_move(problem, space.layout(), part, route.from, route.to)) {
        transfers.push_back(transfer_of(space, route, space.move(part, route.from, route.to)));
      } else if (space.score().weighs_leadership() && space.layout().leader[part] == route.from &&
                 holds(space.layout().nodes_of(problem.parts[part]), route.to) &&
                 may_lead(problem, part, route.to)) {
        transfers.push_back(transfer_of(space, route, {.part = part, .leader = route.to}));
      }
    });
  }
  space.spend(8 * std::ssize(transfers));
  return transfers;
}

// Keeps a ceiling on a gain above it, whatever the rounding.
constexpr double kHeadroom = 1 + 1e-9;

// One measure at both ends of a route.
struct Ends {
  Gauge from;
  Gauge to;

  Ends(const Score& score, Route route, Measure measure)
      : from(score.gauge(route.from, measure)), to(score.gauge(route.to, measure)) {}
  [[nodiscard]] double gain(double sent) const { return from.gain(-sent) + to.gain(sent); }
  [[nodiscard]] double most_gain() const { return (from.now + to.now) * kHeadroom; }
};

class SwapGauge {
 public:
  SwapGauge(const Score& score, Route route)
      : fill_(score.gauge(route.from, kFill)),
        disk_(score, route, kDisk),
        network_in_(score, route, kNetworkIn),
        replicas_(score, route, kReplicas),
        leaders_(score, route, kLeaders),
        network_out_(score, route, kNetworkOut),
        weighs_leadership_(score.weighs_leadership()),
        most_of_rest_(fill_.now * kHeadroom + replicas_.most_gain() + leaders_.most_gain() +
                      network_out_.most_gain()) {}

  // Nothing if the first few terms already show that the swap cannot beat the choice.
  [[nodiscard]] std::optional<double> gain(const Transfer& out, const Transfer& back,
                                           const Choice& choice) const {
    double sum = disk_.from.gain(back.arriving - out.leaving) +
                 disk_.to.gain(out.arriving - back.leaving) +
                 network_in_.gain(out.bytes_in - back.bytes_in) + out.topic_gain + back.topic_gain;
    if (!choice.is_beaten_by(sum + most_of_rest_, out.cost + back.cost)) return std::nullopt;
    if (out.replicas != back.replicas) sum += replicas_.gain(out.replicas - back.replicas);
    if (weighs_leadership_) {
      sum += leaders_.gain(out.leaders - back.leaders) +
             network_out_.gain(out.bytes_out - back.bytes_out);
    }
    return sum + fill_.gain(back.arriving - out.leaving);
  }

 private:
  Gauge fill_;
  Ends disk_;
  Ends network_in_;
  Ends replicas_;
  Ends leaders_;
  Ends network_out_;
  bool weighs_leadership_;
  double most_of_rest_;
};

// The most that leadership and topics can add to a move's gain. Leadership passes to a third broker
// only where some may not lead.
double most_partition_gain(const Workspace& space, Route route) {
  const PlanOptions& options = space.problem().options;
  const Score& score = space.score();
  if (score.weighs_topics() || !options.demote_brokers.empty() || !options.remove_brokers.empty())
    return kUnlimited;
  return Ends(score, route, kLeaders).most_gain() + Ends(score, route, kNetworkOut).most_gain();
}

constexpr int kScansBeforeHeap = 4;

struct Prospect {
  double merit = 0;
  Replica replica;
  std::int32_t route = 0;
  std::uint32_t order = 0;  // Among equals, the first one seen is the best.
};

constexpr auto kIsWorse = [](const Prospect& a, const Prospect& b) {
  return a.merit < b.merit || (a.merit == b.merit && a.order > b.order);
};

void add_prospects(Workspace& space, std::span<const Route> routes, std::int32_t at,
                   std::size_t sample, const Choice& choice, std::vector<Prospect>& prospects) {
  const Route route = routes[at];
  const Score& score = space.score();
  const Placement& placement = space.placement();
  const bool needs_partition = score.weighs_leadership() || score.weighs_topics();
  const double most_added = needs_partition ? most_partition_gain(space, route) : 0;
  const double count_gain =
      score.gain(route.from, kReplicas, -1) + score.gain(route.to, kReplicas, +1);
  const NodeInfo& taker = space.problem().nodes[route.to];
  // A little more than there is, since a shelf's sizes are rounded.
  const double room = (taker.arrival_limit - placement.loads()[route.to][kDisk]) * (1 + 1e-6);
  const double cost_of_byte = 1 / space.problem().unit[kDisk];
  const Gauge fill = score.gauge(route.from, kFill);
  const Gauge from_disk = score.gauge(route.from, kDisk);
  const Gauge to_disk = score.gauge(route.to, kDisk);
  const Gauge from_network = score.gauge(route.from, kNetworkIn);
  const Gauge to_network = score.gauge(route.to, kNetworkIn);

  for (const Shelf shelf : {kArrived, kSettled}) {
    space.sample(placement.shelf(route.from, shelf), sample, [&](const Replica& replica) {
      if (replica.size > room) return;
      double gain = count_gain + from_disk.gain(-replica.size) + to_disk.gain(replica.size) +
                    from_network.gain(-replica.bytes_in) + to_network.gain(replica.bytes_in);
      if (fill.now > 0) gain += fill.gain(-replica.size);
      const double price = replica.size * cost_of_byte + kMoveCharge;
      const double cost = shelf == kSettled ? price : replica.home == route.to ? -price : 0;
      if (needs_partition) {
        space.spend(2);
        if (!choice.is_beaten_by(gain + most_added, cost)) return;
        const Step step = space.move(replica.part, route.from, route.to);
        gain += score.leader_gain(step.part, step.leader) + score.topic_gain(step);
      }
      if (choice.is_beaten_by(gain, cost))
        prospects.push_back({Choice::merit_of(gain, cost), replica, at,
                             static_cast<std::uint32_t>(prospects.size())});
    });
  }
}

// Whether there is room for `first` to go along the route and then for `second` to come back.
bool fits_in_turn(const Placement& placement, Route route, const Transfer& first,
                  const Transfer& second) {
  return (first.replicas == 0 || placement.has_room(route.to, first.arriving)) &&
         (second.replicas == 0 || placement.has_room(route.from, second.arriving, first.leaving));
}

}  // namespace

bool Choice::take(Workspace& space) const {
  if (!found()) return false;
  if (second_.part == kNone) {
    space.apply(first_);
    return true;
  }
  // A pair's gain is an estimate: it leaves out third brokers, and steps within one topic.
  const Workspace::Mark mark = space.mark();
  double net = 0;
  for (const Step& step : {first_, second_}) {
    net += space.score().gain(step) - kWorth * space.placement().cost_of(step);
    space.apply(step);
  }
  if (net <= 0) space.roll_back(mark);
  return net > 0;
}

// The planner's inner loop. A replica is ranked by what its shelf says of it, and its partition,
// which is far away in memory, is looked at only if no better one has passed.
void offer_moves(Workspace& space, std::span<const Route> routes, std::size_t sample,
                 Choice& choice) {
  std::vector<Prospect> prospects;
  prospects.reserve(2 * sample * routes.size());
  for (std::int32_t at = 0; at < std::ssize(routes); ++at)
    add_prospects(space, routes, at, sample, choice, prospects);
  // The racks may forbid nearly all of one route, which is then given up.
  std::vector<std::size_t> refusals;
  bool is_heap = false;  // A scan is quicker for the first few, and they mostly suffice.
  int scans = 0;
  while (!prospects.empty()) {
    const auto best =
        is_heap ? prospects.begin() : std::ranges::max_element(prospects, {}, &Prospect::merit);
    const auto [merit, replica, at, order] = *best;
    if (merit <= choice.merit()) return;
    const Route route = routes[at];
    space.placement().prefetch(replica);
    space.spend(8 + std::ssize(prospects) / 16);
    if (space.can_move(replica.part, route.from, route.to)) {
      const Step step = space.move(replica.part, route.from, route.to);
      if (choice.offer(space.score().gain(step), space.placement().cost_of(step), step)) return;
    }
    if (is_heap) std::ranges::pop_heap(prospects, kIsWorse);
    prospects.erase(is_heap ? prospects.end() - 1 : best);
    refusals.resize(routes.size());
    const bool closes = ++refusals[at] >= sample / 8 + 4;
    if (closes)
      std::erase_if(prospects,
                    [closed = at](const Prospect& each) { return each.route == closed; });
    if (is_heap ? closes : ++scans == kScansBeforeHeap) {
      std::ranges::make_heap(prospects, kIsWorse);
      is_heap = true;
    }
  }
}

void offer_swaps(Workspace& space, Route route, std::size_t sample, Choice& choice) {
  const Route reverse{route.to, route.from};
  const std::vector<Transfer> outs = transfers_along(space, route, sample);
  const std::vector<Transfer> backs = transfers_along(space, reverse, sample);
  space.spend(std::ssize(outs) * std::ssize(backs));
  const SwapGauge gauge(space.score(), route);
  for (const Transfer& out : outs) {
    for (const Transfer& back : backs) {
      const std::optional<double> gain = gauge.gain(out, back, choice);
      const double cost = out.cost + back.cost;
      if (!gain || !choice.is_beaten_by(*gain, cost)) continue;
      if (fits_in_turn(space.placement(), route, out, back) ||
          fits_in_turn(space.placement(), reverse, back, out)) {
        choice.offer(*gain, cost, out.step, back.step);
      }
    }
  }
}

}  // namespace weir::balancer::planning
