#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "config/text.h"
#include "config/units.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/reach.h"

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
            &Diagnosis::full_disks, &Diagnosis::crowded_rack}) {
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
              ": those partitions are excluded, being reassigned, of unknown size or on a down "
              "broker.",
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
    const std::string hint = "Add disk space or brokers, shorten retention, or raise --max-disk.";
    const double limit = 100 * problem_.options.max_disk;
    if (measure_ == kFill) {
      return Cause{fmt::format("No disk that could take its replicas has room below {:g}%.", limit),
                   hint};
    }
    for (const Node node : outside_) {
      const double room = problem_.nodes[node].arrival_limit - standing_.usage.nodes[node][kDisk];
      const double needed = measure_ == kDisk ? band(node).low - load(node) : 0;
      if (is_over(node) || room > needed) continue;
      return Cause{
          fmt::format("Broker {} cannot take more without passing the disk limit of {:g}%.",
                      id(node), limit),
          hint};
    }
    return std::nullopt;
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
