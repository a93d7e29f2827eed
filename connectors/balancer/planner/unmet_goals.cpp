#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "config/text.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/reach.h"
#include "weir/units.h"

namespace weir::balancer::planning {
namespace {

struct Cause {
  std::string why;
  std::string hint;
};

std::string amount_of(Measure measure, double load) {
  if (measure == kReplicas || measure == kLeaders) {
    return count_of(std::llround(load), measure == kReplicas ? "replica" : "leader");
  }
  return format_size(load) + (measure == kNetworkIn || measure == kNetworkOut ? "/s" : "");
}

// Finds a broker that the disk limit keeps from taking the replicas, or the inbound traffic, that
// it lacks or that others must shed. It is offered the replicas that need the least room first.
class RoomCheck {
 public:
  RoomCheck(const Outcome& outcome, Measure measure)
      : problem_(outcome.problem),
        layout_(outcome.result.layout),
        standing_(outcome.result.standing),
        measure_(measure) {}

  [[nodiscard]] Node short_of_room() const {
    for (const std::vector<Node>& pool : problem_.pools) {
      if (const Node node = cannot_fill_up(pool); node != kNone) return node;
      if (const Node node = cannot_relieve(pool); node != kNone) return node;
    }
    return kNone;
  }

 private:
  struct Offer {
    Part part;
    Node from;
    double amount;
    double bytes;
  };
  struct Intake {
    double offered = 0;  // What the rules would let it take.
    double fitting = 0;  // How much of that has room.
  };

  [[nodiscard]] double above(Node node, double Band::* edge) const {
    return standing_.usage.nodes[node][measure_] - standing_.bands[node][measure_].*edge;
  }

  // The replicas of the pool's brokers that are above this edge of their bands.
  [[nodiscard]] std::vector<Offer> offers_above(int pool, double Band::* edge) const {
    std::vector<Offer> offers;
    for (Part part = 0; part < problem_.part_count(); ++part) {
      const PartInfo& info = problem_.parts[part];
      const double amount = measure_ == kReplicas ? 1 : info.bytes_in;
      if (info.freedom != Freedom::kFree || amount == 0) continue;
      for (const Node node : layout_.nodes_of(info)) {
        if (node != kNone && problem_.nodes[node].pool == pool && above(node, edge) > 0)
          offers.push_back({part, node, amount, info.size});
      }
    }
    std::ranges::stable_sort(offers, {},
                             [](const Offer& each) { return each.bytes / each.amount; });
    return offers;
  }

  [[nodiscard]] Intake intake(Node node, const std::vector<Offer>& offers, double wanted) const {
    const NodeInfo& info = problem_.nodes[node];
    double room = info.arrival_limit - standing_.usage.nodes[node][kDisk];
    Intake found;
    Part last = kNone;
    for (const Offer& offer : offers) {
      if (found.offered >= wanted) break;
      if (offer.part == last || !may_move(problem_, layout_, offer.part, offer.from, node))
        continue;
      last = offer.part;
      found.offered += offer.amount;
      if (offer.bytes > std::min(room, info.largest_arrival)) continue;
      room -= offer.bytes;
      found.fitting += offer.amount;
    }
    return found;
  }

  [[nodiscard]] Node cannot_fill_up(const std::vector<Node>& pool) const {
    std::optional<std::vector<Offer>> offers;
    for (const Node node : pool) {
      const double lack = -above(node, &Band::low);
      if (lack <= 0 || problem_.nodes[node].arrival_limit == kUnlimited) continue;
      if (!offers) offers = offers_above(problem_.nodes[node].pool, &Band::low);
      const Intake found = intake(node, *offers, lack);
      if (found.offered >= lack && found.fitting < lack) return node;
    }
    return kNone;
  }

  [[nodiscard]] Node cannot_relieve(const std::vector<Node>& pool) const {
    double excess = 0;
    for (const Node node : pool) excess += std::max(0.0, above(node, &Band::high));
    if (excess == 0) return kNone;
    const std::vector<Offer> offers = offers_above(problem_.nodes[pool[0]].pool, &Band::high);
    Intake all;
    Node full = kNone;
    for (const Node node : pool) {
      const Intake found = intake(node, offers, std::min(excess, -above(node, &Band::high)));
      all.offered += found.offered;
      all.fitting += found.fitting;
      if (all.fitting >= excess) return kNone;
      if (full == kNone && found.fitting < found.offered) full = node;
    }
    return all.offered >= excess ? full : kNone;
  }

  const Problem& problem_;
  const Layout& layout_;
  const Standing& standing_;
  const Measure measure_;
};

// Looks for what keeps one measure out of band. Each check either proves its cause or passes.
class Diagnosis {
 public:
  Diagnosis(const Outcome& outcome, Measure measure)
      : outcome_(outcome),
        problem_(outcome.problem),
        standing_(outcome.result.standing),
        measure_(measure),
        outside_(standing_.measures[measure].outside) {}

  [[nodiscard]] Cause cause() const {
    const MeasureStanding& unbudgeted = outcome_.unbudgeted.standing.measures[measure_];
    if (&outcome_.unbudgeted != &outcome_.result &&
        unbudgeted.penalty < standing_.measures[measure_].penalty / 2) {
      return {std::string(kBudgetWhy), std::string(kBudgetHint)};
    }
    if (measure_ < kBrokerMeasures.size()) {
      for (const auto check :
           {&Diagnosis::one_partition, &Diagnosis::fixed_load, &Diagnosis::restriction,
            &Diagnosis::full_disks, &Diagnosis::crowded_rack, &Diagnosis::little_room}) {
        if (std::optional<Cause> found = (this->*check)()) return *found;
      }
    }
    return otherwise();
  }

 private:
  [[nodiscard]] const Band& band(Node node) const { return standing_.bands[node][measure_]; }
  [[nodiscard]] double load(Node node) const { return standing_.usage.nodes[node][measure_]; }
  [[nodiscard]] bool is_over(Node node) const { return load(node) > band(node).high; }
  [[nodiscard]] BrokerId id(Node node) const { return problem_.nodes[node].id; }

  // Calls `visit` with each partition, each broker that it loads above its band, and that load.
  void for_excess_loads(auto&& visit) const {
    const Layout& layout = outcome_.result.layout;
    for (Part part = 0; part < problem_.part_count(); ++part) {
      const PartInfo& info = problem_.parts[part];
      for (Slot slot = info.first; slot < info.end(); ++slot) {
        const Node node = layout.node[slot];
        if (node == kNone || !is_over(node)) continue;
        Loads loads{};
        add_replica(loads, info, problem_.size_on(info, slot, node), +1);
        if (layout.leader[part] == node) add_leader(loads, info, info.factor, +1);
        visit(part, node, loads[measure_]);
      }
    }
  }

  [[nodiscard]] std::optional<Cause> one_partition() const {
    if (measure_ == kReplicas || measure_ == kLeaders) return std::nullopt;
    std::optional<Cause> cause;
    double largest = 0;
    for_excess_loads([&](Part part, Node node, double amount) {
      if (amount <= band(node).high || amount <= largest) return;
      largest = amount;
      cause = {fmt::format("Partition {} alone is {}, and broker {} should have {} at most.",
                           name_of(outcome_.snapshot, problem_, part), amount_of(measure_, amount),
                           id(node), amount_of(measure_, band(node).high)),
               fmt::format("Spread topic {} over more partitions{}.",
                           outcome_.snapshot.topics[problem_.parts[part].topic].name,
                           measure_ <= kDisk ? ", or shorten its retention" : "")};
    });
    return cause;
  }

  [[nodiscard]] std::optional<Cause> fixed_load() const {
    std::vector<double> fixed(problem_.nodes.size());
    for_excess_loads([&](Part part, Node node, double amount) {
      const Freedom freedom = problem_.parts[part].freedom;
      if (freedom == Freedom::kFrozen ||
          (freedom == Freedom::kPinned && !follows_leader(measure_))) {
        fixed[node] += amount;
      }
    });
    for (const Node node : outside_) {
      const double other = problem_.nodes[node].other[measure_];
      if (fixed[node] + other <= band(node).high || !is_over(node)) continue;
      const std::string why = fmt::format(
          "Broker {} has {} that cannot move, and should have {} at most", id(node),
          amount_of(measure_, fixed[node] + other), amount_of(measure_, band(node).high));
      if (other > fixed[node]) {
        return Cause{
            why + ": most belongs to no partition that the metadata shows.",
            "Clear other data from its disk, or plan as a user who may describe every topic."};
      }
      return Cause{
          why +
              ": those partitions are excluded, under placement constraints, being reassigned, of "
              "unknown size or on a down broker.",
          "Select more topics, wait for reassignments, or restore or remove down brokers."};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> restriction() const {
    const bool from = !problem_.options.from_brokers.empty();
    const bool to = !problem_.options.to_brokers.empty();
    if (!from && !to) return std::nullopt;
    const std::string flags = from && to ? "--from-brokers and --to-brokers"
                              : from     ? "--from-brokers"
                                         : "--to-brokers";
    return Cause{fmt::format("Load may move only as {} allow{}.", flags, from && to ? "" : "s"),
                 fmt::format("Name more brokers in {}, or plan without.", flags)};
  }

  [[nodiscard]] std::optional<Cause> full_disks() const {
    if (measure_ == kFill) {
      return Cause{fmt::format("No disk that could take its replicas has room below {:g}%.",
                               100 * problem_.options.max_disk),
                   std::string(kRoomHint)};
    }
    for (const Node node : outside_) {
      const double room = problem_.nodes[node].arrival_limit - standing_.usage.nodes[node][kDisk];
      const double needed = measure_ == kDisk ? band(node).low - load(node) : 0;
      if (!is_over(node) && room <= needed) return at_limit(node);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> little_room() const {
    if (measure_ != kReplicas && measure_ != kNetworkIn) return std::nullopt;
    const Node node = RoomCheck(outcome_, measure_).short_of_room();
    return node == kNone ? std::nullopt : std::optional(at_limit(node));
  }

  [[nodiscard]] Cause at_limit(Node node) const {
    return {fmt::format("Broker {} cannot take more without passing the disk limit of {:g}%.",
                        id(node), 100 * problem_.options.max_disk),
            std::string(kRoomHint)};
  }

  [[nodiscard]] std::optional<Cause> crowded_rack() const {
    const std::optional<RackMisfit> rack = rack_misfit(problem_, standing_.bands, measure_);
    if (!rack) return std::nullopt;
    return Cause{
        fmt::format("To keep partitions spread over the racks, rack {} holds at {} {}, which is "
                    "too {} for its brokers.",
                    outcome_.snapshot.brokers[rack->node].rack, rack->too_small ? "least" : "most",
                    amount_of(measure_, rack->load), rack->too_small ? "much" : "little"),
        "Give the racks equal numbers of brokers, or equal capacity."};
  }

  [[nodiscard]] Cause otherwise() const {
    std::vector<std::string_view> before;
    for (const Measure measure : problem_.measures) {
      if (measure == measure_) break;
      if (measure != kFill) before.push_back(label_of(measure));
    }
    const bool by_topic = measure_ == kTopicLeaders || measure_ == kTopicReplicas;
    const double worst = std::ceil(100 * standing_.measures[measure_].worst);
    Cause cause{
        by_topic ? "No even split was found that the racks and the movable partitions allow"
                 : fmt::format(
                       "The partitions that can move are too few or too large for a band of {:g}%",
                       100 * problem_.options.tolerance),
        by_topic
            ? "Give the racks equal numbers of brokers"
            : fmt::format("Use more partitions, or accept the {:g}% that is left with --tolerance",
                          worst)};
    if (!before.empty()) {
      cause.why += fmt::format(", given the goals before it ({})", fmt::join(before, ", "));
      cause.hint += fmt::format(", or put {} earlier in --goals", label_of(measure_));
    }
    return {cause.why + ".", cause.hint + "."};
  }

  const Outcome& outcome_;
  const Problem& problem_;
  const Standing& standing_;
  const Measure measure_;
  const std::vector<Node>& outside_;
};

}  // namespace

std::vector<Unmet> unmet_goals(const Outcome& outcome) {
  std::vector<Unmet> all;
  for (const Measure measure : outcome.problem.measures) {
    const MeasureStanding& standing = outcome.result.standing.measures[measure];
    if (standing.met()) continue;
    auto [why, hint] = Diagnosis(outcome, measure).cause();
    Unmet unmet{
        .goal = std::string(label_of(measure)), .why = std::move(why), .hint = std::move(hint)};
    for (const Node node : standing.outside)
      unmet.brokers.push_back(outcome.problem.nodes[node].id);
    all.push_back(std::move(unmet));
  }
  return all;
}

}  // namespace weir::balancer::planning
