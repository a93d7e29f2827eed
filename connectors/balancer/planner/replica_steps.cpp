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

double swap_gain(const Score& score, Route route, const Transfer& out, const Transfer& back) {
  const auto both_ends = [&](Measure measure, double sent) {
    return score.gain(route.from, measure, -sent) + score.gain(route.to, measure, sent);
  };
  double gain = score.gain(route.from, kDisk, back.arriving - out.leaving) +
                score.gain(route.to, kDisk, out.arriving - back.leaving) +
                both_ends(kNetworkIn, out.bytes_in - back.bytes_in) + out.topic_gain +
                back.topic_gain;
  if (out.replicas != back.replicas) gain += both_ends(kReplicas, out.replicas - back.replicas);
  if (score.weighs_leadership()) {
    gain += both_ends(kLeaders, out.leaders - back.leaders) +
            both_ends(kNetworkOut, out.bytes_out - back.bytes_out);
  }
  return gain + score.gain(route.from, kFill, back.arriving - out.leaving);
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

// This is the planner's inner loop. It ranks a replica by what its shelf says of it, and looks at
// the partition, which is far away in memory, only for one that beats the best so far.
void offer_moves(Workspace& space, Route route, std::size_t sample, Choice& choice) {
  const Score& score = space.score();
  const Placement& placement = space.placement();
  const auto [from, to] = route;
  const bool needs_partition = score.weighs_leadership() || score.weighs_topics();
  const bool overfull = score.gain(from, kFill, -placement.loads()[from][kFill]) > 0;
  const double count_gain = score.gain(from, kReplicas, -1) + score.gain(to, kReplicas, +1);
  const double cost_of_byte = 1 / space.problem().unit[kDisk];

  for (const Shelf shelf : {kArrived, kSettled}) {
    space.sample(placement.shelf(from, shelf), sample, [&](const Replica& replica) {
      const double copy = replica.size + replica.growth;
      double gain = count_gain + score.gain(from, kDisk, -replica.size) +
                    score.gain(to, kDisk, copy) + score.gain(from, kNetworkIn, -replica.bytes_in) +
                    score.gain(to, kNetworkIn, replica.bytes_in);
      if (overfull) gain += score.gain(from, kFill, -replica.size);
      if (needs_partition) {
        const Step step = space.move(replica.part, from, to);
        gain += score.leader_gain(step.part, step.leader) + score.topic_gain(step);
        space.spend(2);
      }
      const double price = copy * cost_of_byte + kMoveCharge;
      const double cost = shelf == kSettled ? price : replica.home == to ? -price : 0;
      if (!choice.is_beaten_by(gain, cost)) return;
      space.spend(4);
      if (!space.can_move(replica.part, from, to)) return;
      const Step step = space.move(replica.part, from, to);
      choice.offer(score.gain(step), placement.cost_of(step), step);
    });
  }
}

void offer_swaps(Workspace& space, Route route, std::size_t sample, Choice& choice) {
  const Route reverse{route.to, route.from};
  const std::vector<Transfer> outs = transfers_along(space, route, sample);
  const std::vector<Transfer> backs = transfers_along(space, reverse, sample);
  space.spend(std::ssize(outs) * std::ssize(backs));
  for (const Transfer& out : outs) {
    for (const Transfer& back : backs) {
      const double gain = swap_gain(space.score(), route, out, back);
      const double cost = out.cost + back.cost;
      if (!choice.is_beaten_by(gain, cost)) continue;
      if (fits_in_turn(space.placement(), route, out, back) ||
          fits_in_turn(space.placement(), reverse, back, out)) {
        choice.offer(gain, cost, out.step, back.step);
      }
    }
  }
}

}  // namespace weir::balancer::planning
