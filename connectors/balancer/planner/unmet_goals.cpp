#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "config/text.h"
#include "connectors/balancer/model/cpu_load.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/reach.h"
#include "connectors/balancer/planner/removed_dirs.h"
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
  if (measure == kCpu) return format_cores(load);
  return is_resource(measure) ? kResources[resource_of(measure)].format(load) : format_size(load);
}

// Finds a broker that the disk limit keeps from taking the replicas, or the traffic, that it lacks
// or that others must shed. The replicas that need the least room are tried first.
class RoomCheck {
 public:
  RoomCheck(const Outcome& outcome, Measure measure)
      : problem_(outcome.problem),
        layout_(outcome.result.layout),
        status_(outcome.result.status),
        measure_(measure) {}

  [[nodiscard]] BrokerIndex short_of_room() const {
    for (const std::vector<BrokerIndex>& pool : problem_.pools) {
      if (const BrokerIndex broker = cannot_fill_up(pool); broker != kNone) return broker;
      if (const BrokerIndex broker = cannot_relieve(pool); broker != kNone) return broker;
    }
    return kNone;
  }

 private:
  struct Candidate {
    PartitionIndex partition;
    BrokerIndex from;
    double amount;
    double bytes;
  };
  struct Intake {
    double offered = 0;  // What the rules would let it take.
    double fitting = 0;  // How much of that has room.
  };

  [[nodiscard]] double above(BrokerIndex broker, double Band::* edge) const {
    return status_.usage.brokers[broker][measure_] - status_.bands[broker][measure_].*edge;
  }

  // The replicas of the pool's brokers that are above this edge of their bands.
  [[nodiscard]] std::vector<Candidate> candidates_above(PoolIndex pool, double Band::* edge) const {
    std::vector<Candidate> candidates;
    for (const PartitionIndex partition : problem_.partitions.indexes()) {
      const PartitionInfo& info = problem_.partitions[partition];
      const double amount = info.data_load(measure_, info.size);
      if (info.mobility != Mobility::kMovable || amount == 0) continue;
      for (const BrokerIndex broker : layout_.brokers_of(info)) {
        if (broker != kNone && problem_.brokers[broker].pool == pool && above(broker, edge) > 0)
          candidates.push_back({partition, broker, amount, info.size});
      }
    }
    std::ranges::stable_sort(candidates, {},
                             [](const Candidate& each) { return each.bytes / each.amount; });
    return candidates;
  }

  [[nodiscard]] Intake intake(BrokerIndex broker, const std::vector<Candidate>& candidates,
                              double wanted) const {
    const BrokerInfo& info = problem_.brokers[broker];
    double room = info.arrival_limit - status_.usage.brokers[broker][kDisk];
    Intake found;
    PartitionIndex last = kNone;
    for (const Candidate& candidate : candidates) {
      if (found.offered >= wanted) break;
      if (candidate.partition == last ||
          !may_move(problem_, layout_, candidate.partition, candidate.from, broker))
        continue;
      last = candidate.partition;
      found.offered += candidate.amount;
      if (candidate.bytes > std::min(room, info.largest_arrival)) continue;
      room -= candidate.bytes;
      found.fitting += candidate.amount;
    }
    return found;
  }

  [[nodiscard]] BrokerIndex cannot_fill_up(const std::vector<BrokerIndex>& pool) const {
    std::optional<std::vector<Candidate>> candidates;
    for (const BrokerIndex broker : pool) {
      const double lack = -above(broker, &Band::low);
      if (lack <= 0 || problem_.brokers[broker].arrival_limit == kUnlimited) continue;
      if (!candidates) candidates = candidates_above(problem_.brokers[broker].pool, &Band::low);
      const Intake found = intake(broker, *candidates, lack);
      if (found.offered >= lack && found.fitting < lack) return broker;
    }
    return kNone;
  }

  [[nodiscard]] BrokerIndex cannot_relieve(const std::vector<BrokerIndex>& pool) const {
    double excess = 0;
    for (const BrokerIndex broker : pool) excess += std::max(0.0, above(broker, &Band::high));
    if (excess == 0) return kNone;
    const std::vector<Candidate> candidates =
        candidates_above(problem_.brokers[pool[0]].pool, &Band::high);
    Intake all;
    BrokerIndex full = kNone;
    for (const BrokerIndex broker : pool) {
      const Intake found =
          intake(broker, candidates, std::min(excess, -above(broker, &Band::high)));
      all.offered += found.offered;
      all.fitting += found.fitting;
      if (all.fitting >= excess) return kNone;
      if (full == kNone && found.fitting < found.offered) full = broker;
    }
    return all.offered >= excess ? full : kNone;
  }

  const Problem& problem_;
  const Layout& layout_;
  const GoalStatus& status_;
  const Measure measure_;
};

// Looks for what keeps one measure out of band. Each check either proves its cause or passes.
class Diagnosis {
 public:
  Diagnosis(const Outcome& outcome, Measure measure)
      : outcome_(outcome),
        problem_(outcome.problem),
        status_(outcome.result.status),
        measure_(measure),
        outside_(status_.measures[measure].outside) {}

  [[nodiscard]] Cause cause() const {
    const MeasureStatus& unbudgeted = outcome_.unbudgeted.status.measures[measure_];
    if (&outcome_.unbudgeted != &outcome_.result &&
        unbudgeted.penalty < status_.measures[measure_].penalty / 2) {
      return {std::string(kBudgetWhy), std::string(kBudgetHint)};
    }
    if (measure_ == kLargeTopics) return piled_topic();
    if (measure_ < kBrokerMeasures.size()) {
      for (const auto check :
           {&Diagnosis::no_width, &Diagnosis::one_partition, &Diagnosis::fixed_load,
            &Diagnosis::restriction, &Diagnosis::full_disks, &Diagnosis::crowded_rack,
            &Diagnosis::little_room, &Diagnosis::heavy_topic}) {
        if (std::optional<Cause> found = (this->*check)()) return *found;
      }
    }
    return otherwise();
  }

 private:
  [[nodiscard]] const Band& band(BrokerIndex broker) const {
    return status_.bands[broker][measure_];
  }
  [[nodiscard]] double load(BrokerIndex broker) const {
    return status_.usage.brokers[broker][measure_];
  }
  [[nodiscard]] bool is_over(BrokerIndex broker) const { return load(broker) > band(broker).high; }
  [[nodiscard]] BrokerId id(BrokerIndex broker) const { return problem_.brokers[broker].id; }

  // Calls `visit` with each partition, each broker that it loads above its band, and that load.
  void for_excess_loads(auto&& visit) const {
    const Layout& layout = outcome_.result.layout;
    for (const PartitionIndex partition : problem_.partitions.indexes()) {
      const PartitionInfo& info = problem_.partitions[partition];
      for (const SlotIndex slot : info.slots()) {
        const BrokerIndex broker = layout.broker[slot];
        if (broker == kNone || !is_over(broker)) continue;
        Loads loads{};
        add_replica(loads, info, problem_.size_on(info, slot, broker), +1);
        if (layout.leader[partition] == broker) add_leader(loads, info, info.factor, +1);
        visit(partition, broker, loads[measure_]);
      }
    }
  }

  [[nodiscard]] std::optional<Cause> no_width() const {
    if (outcome_.least_tolerance == 0 || measure_ == kDiskLimit || measure_ == kReplicas ||
        measure_ == kLeaders || status_.measures[measure_].worst > 1.001 * outcome_.least_tolerance)
      return std::nullopt;
    return Cause{
        fmt::format("Whole replicas fit no band of {:g}%, so it is levelled to within {:g}%.",
                    100 * problem_.options.tolerance, 100 * outcome_.least_tolerance),
        "Give a --tolerance above 0."};
  }

  [[nodiscard]] std::optional<Cause> one_partition() const {
    if (measure_ == kReplicas || measure_ == kLeaders) return std::nullopt;
    std::optional<Cause> cause;
    double largest = 0;
    for_excess_loads([&](PartitionIndex partition, BrokerIndex broker, double amount) {
      if (amount <= band(broker).high || amount <= largest) return;
      largest = amount;
      cause = {
          fmt::format("Partition {} alone is {}, and broker {} should have {} at most.",
                      name_of(outcome_.snapshot, problem_, partition), amount_of(measure_, amount),
                      id(broker), amount_of(measure_, band(broker).high)),
          fmt::format("Spread topic {} over more partitions{}.",
                      topic_of(outcome_.snapshot, problem_.partitions[partition].topic).name,
                      measure_ <= kDisk ? ", or shorten its retention" : "")};
    });
    return cause;
  }

  [[nodiscard]] std::optional<Cause> fixed_load() const {
    ByBroker<double> fixed(problem_.brokers.size());
    for_excess_loads([&](PartitionIndex partition, BrokerIndex broker, double amount) {
      const Mobility mobility = problem_.partitions[partition].mobility;
      if (mobility == Mobility::kUntouchable ||
          (mobility == Mobility::kUnknownSize && !follows_leader(measure_))) {
        fixed[broker] += amount;
      }
    });
    for (const BrokerIndex broker : outside_) {
      const double other = problem_.brokers[broker].other[measure_];
      if (fixed[broker] + other <= band(broker).high || !is_over(broker)) continue;
      const std::string why = fmt::format(
          "Broker {} has {} that cannot move, and should have {} at most", id(broker),
          amount_of(measure_, fixed[broker] + other), amount_of(measure_, band(broker).high));
      if (other > fixed[broker] && measure_ == kCpu) {
        return Cause{why + ": its traffic does not explain that use.",
                     "Find what else runs on that machine, or give it more cores."};
      }
      if (other > fixed[broker]) {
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
    return Cause{fmt::format("Replicas may move only as {} allow{}.", flags, from && to ? "" : "s"),
                 fmt::format("Name more brokers in {}, or plan without.", flags)};
  }

  [[nodiscard]] std::optional<Cause> full_disks() const {
    if (measure_ == kDiskLimit) {
      return Cause{fmt::format("No disk that could take its replicas has room below {:g}%.",
                               100 * problem_.options.max_disk),
                   std::string(kRoomHint)};
    }
    for (const BrokerIndex broker : outside_) {
      const double room =
          problem_.brokers[broker].arrival_limit - status_.usage.brokers[broker][kDisk];
      const double needed = measure_ == kDisk ? band(broker).low - load(broker) : 0;
      const bool closed = is_all_cordoned(outcome_.snapshot, problem_, broker);
      if (!is_over(broker) && (closed || room <= needed)) return at_limit(broker);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> little_room() const {
    if (std::ranges::count(kNonDiskDataMeasures, measure_) == 0) return std::nullopt;
    const BrokerIndex broker = RoomCheck(outcome_, measure_).short_of_room();
    return broker == kNone ? std::nullopt : std::optional(at_limit(broker));
  }

  [[nodiscard]] Cause at_limit(BrokerIndex broker) const {
    if (is_all_cordoned(outcome_.snapshot, problem_, broker)) {
      return {fmt::format("Broker {} cannot take more, as its log directories are cordoned.",
                          id(broker)),
              std::string(kCordonHint)};
    }
    return {fmt::format("Broker {} cannot take more without passing the disk limit of {:g}%.",
                        id(broker), 100 * problem_.options.max_disk),
            std::string(kRoomHint)};
  }

  [[nodiscard]] std::optional<Cause> crowded_rack() const {
    const std::optional<RackConflict> rack = rack_conflict(problem_, status_.bands, measure_);
    if (!rack) return std::nullopt;
    return Cause{
        fmt::format("To keep partitions spread over the racks, rack {} holds at {} {}, which is "
                    "too {} for its brokers.",
                    broker_of(outcome_.snapshot, rack->broker).rack,
                    rack->too_small ? "least" : "most", amount_of(measure_, rack->load),
                    rack->too_small ? "much" : "little"),
        "Give the racks equal numbers of brokers, or equal capacity."};
  }

  [[nodiscard]] Cause piled_topic() const {
    const Pile& pile = *std::ranges::find_if(status_.piles, &Pile::is_too_high);
    const TopicIndex topic = problem_.large.all[pile.topic].topic;
    return {
        fmt::format("Broker {} ends with {} of topic {}, where {} would be even. No other "
                    "place was found, given the changes that are forced and the goals before this "
                    "one.",
                    id(pile.broker), count_of(pile.count, pile.of_leaders ? "leader" : "replica"),
                    topic_of(outcome_.snapshot, topic).name, pile.band.high),
        "Let more brokers receive and lead, or make room on their disks."};
  }

  // The usual cause on a small cluster: a few partitions are each more than the band is wide, and
  // the rest would have to make up for them.
  [[nodiscard]] std::optional<Cause> heavy_topic() const {
    if (measure_ == kReplicas || measure_ == kLeaders) return std::nullopt;
    PartitionIndex heaviest = kNone;
    double largest = 0;
    for_excess_loads([&](PartitionIndex partition, BrokerIndex broker, double amount) {
      const double part = amount / band(broker).share;
      if (amount <= band(broker).high - band(broker).low || part <= largest) return;
      heaviest = partition;
      largest = part;
    });
    if (heaviest == kNone || problem_.options.tolerance == 0) return std::nullopt;
    const TopicIndex topic = problem_.partitions[heaviest].topic;
    const std::string& name = topic_of(outcome_.snapshot, topic).name;
    return Cause{
        fmt::format("Partition {} is {:.0f}% of a broker's share, and its topic has {}. No way was "
                    "found to make up for that with other partitions{}.",
                    name_of(outcome_.snapshot, problem_, heaviest), 100 * largest,
                    count_of(problem_.topics[topic].partitions.size(), "partition"),
                    given_goals_before()),
        fmt::format("Spread topic {} more evenly or over more partitions, {}.", name,
                    other_ways())};
  }

  [[nodiscard]] std::vector<std::string_view> goals_before() const {
    std::vector<std::string_view> before;
    for (const Measure measure : problem_.measures) {
      if (measure == measure_) break;
      if (measure != kDiskLimit) before.push_back(label_of(measure));
    }
    return before;
  }

  [[nodiscard]] std::string given_goals_before() const {
    const std::vector<std::string_view> before = goals_before();
    return before.empty()
               ? ""
               : fmt::format(", given the goals before it ({})", fmt::join(before, ", "));
  }

  [[nodiscard]] std::string or_put_it_earlier() const {
    return goals_before().empty()
               ? ""
               : fmt::format(", or put {} earlier in --goals", label_of(measure_));
  }

  [[nodiscard]] std::string other_ways() const {
    return fmt::format("or accept the {:g}% that is left with --tolerance{}",
                       std::ceil(100 * status_.measures[measure_].worst), or_put_it_earlier());
  }

  [[nodiscard]] Cause otherwise() const {
    if (measure_ == kTopicLeaders || measure_ == kTopicReplicas) {
      return {
          fmt::format("No even split was found that the racks and the movable partitions allow{}.",
                      given_goals_before()),
          fmt::format("Give the racks equal numbers of brokers{}.", or_put_it_earlier())};
    }
    return {
        fmt::format("The partitions that can move are too few or too large for a band of {:g}%{}.",
                    100 * problem_.options.tolerance, given_goals_before()),
        fmt::format("Use more partitions, {}.", other_ways())};
  }

  const Outcome& outcome_;
  const Problem& problem_;
  const GoalStatus& status_;
  const Measure measure_;
  const std::vector<BrokerIndex>& outside_;
};

}  // namespace

std::vector<Unmet> unmet_goals(const Outcome& outcome) {
  std::vector<Unmet> all;
  for (const Measure measure : outcome.problem.measures) {
    const MeasureStatus& status = outcome.result.status.measures[measure];
    if (status.met()) continue;
    auto [why, hint] = Diagnosis(outcome, measure).cause();
    Unmet unmet{
        .goal = std::string(label_of(measure)), .why = std::move(why), .hint = std::move(hint)};
    for (const BrokerIndex broker : status.outside)
      unmet.brokers.push_back(outcome.problem.brokers[broker].id);
    all.push_back(std::move(unmet));
  }
  return all;
}

}  // namespace weir::balancer::planning
