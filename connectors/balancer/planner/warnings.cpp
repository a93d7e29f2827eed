#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "config/text.h"
#include "connectors/balancer/model/cpu_load.h"
#include "connectors/balancer/model/sites.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/removed_dirs.h"
#include "connectors/balancer/planner/rules.h"
#include "weir/units.h"

namespace weir::balancer::planning {
namespace {

using Warnings = std::vector<std::string>;

void warn_of_missing_data(const Outcome& outcome, const PlanOptions& asked, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  if (problem.partitions.empty()) return;
  if (!problem.has_sizes) {
    warnings.emplace_back(
        "No partition has a size, so only counts are balanced, and the bytes to move are unknown.");
  }
  if (!problem.has_racks && problem.members.size() > 1) {
    warnings.emplace_back(
        "No broker has a rack, so a partition's replicas may share a site. --rack supplies racks.");
  }
  for (const Goal goal : asked.goals.value_or(std::vector<Goal>{})) {
    if (problem.wants(measure_of(goal))) continue;
    warnings.push_back(
        fmt::format("The goal {} is left out, since the input has no data for it.", name_of(goal)));
  }
  if (asked.goals || !problem.has_sizes) return;
  if (outcome.snapshot.cpu && !problem.wants(kCpu))
    warnings.push_back(
        fmt::format("The goal cpu is off, as {}.", why_cpu_is_off(outcome.snapshot)));
  for (const ResourceId resource : kResourceIds) {
    if (!problem.has_rates[resource] || problem.wants(measure_of(resource))) continue;
    warnings.push_back(
        fmt::format("The goal {} is off, since the disks differ and the {} capacity is unknown. "
                    "--goals turns it on.",
                    kResources[resource].name, kResources[resource].device));
  }
}

void warn_of_brokers(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  BrokerList down;
  BrokerList unlimited;
  for (const BrokerInfo& broker : problem.brokers) {
    if (!broker.alive && !broker.removed) down.push_back(broker.id);
    if (broker.member && broker.disk_limit == kUnlimited) unlimited.push_back(broker.id);
  }
  if (!down.empty()) {
    warnings.push_back(
        fmt::format("Partitions with a replica on a down broker ({}) are left alone. "
                    "--remove-brokers replaces those replicas.",
                    fmt::join(down, ", ")));
  }
  if (!problem.has_sizes || unlimited.empty()) return;
  const std::string which = unlimited.size() == problem.members.size()
                                ? "any broker"
                                : fmt::format("broker {}", fmt::join(unlimited, ", "));
  warnings.push_back(
      fmt::format("No disk capacity or free space is known for {}, so shares are equal and "
                  "--max-disk cannot be checked there. --capacity supplies one.",
                  which));
}

void warn_of_disks(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  BrokerList failed;
  BrokerList maybe_shared;
  if (problem.dirs.empty() && problem.reduced_eligible.empty()) return;
  const Usage start = usage_of(problem, problem.start);
  for (const BrokerIndex broker : problem.brokers.indexes()) {
    const BrokerInfo& info = problem.brokers[broker];
    if (info.failed_disk) failed.push_back(info.id);
    if (!info.member || start.brokers[broker][kReplicas] > 0) continue;
    const auto shares = [](const LogDir& dir) { return dir.shared_by > 1; };
    if (std::ranges::any_of(broker_of(outcome.snapshot, broker).log_dirs, shares))
      maybe_shared.push_back(info.id);
  }
  if (!failed.empty()) {
    warnings.push_back(
        fmt::format("Replicas on a failed disk of broker {} count as lost, and are replaced on "
                    "other brokers where possible.",
                    fmt::join(failed, ", ")));
  }
  if (!maybe_shared.empty()) {
    warnings.push_back(fmt::format(
        "The empty log directories of broker {} are taken to share a volume. If they are disks of "
        "their own, that shows once they hold logs, and the next plan fills them further.",
        fmt::join(maybe_shared, ", ")));
  }
}

void warn_of_constraints(const Outcome& outcome, Warnings& warnings) {
  std::vector<std::string_view> names;
  for (const TopicIndex at : outcome.problem.topics.indexes()) {
    const Topic& topic = topic_of(outcome.snapshot, at);
    if (topic.constrained && outcome.problem.topics[at].selected) names.push_back(topic.name);
  }
  if (names.empty()) return;
  constexpr std::ptrdiff_t kShown = 50;
  const std::ptrdiff_t more = std::max<std::ptrdiff_t>(0, std::ssize(names) - kShown);
  warnings.push_back(fmt::format("Topics with placement constraints are left alone: {}{}.",
                                 fmt::join(names.begin(), names.end() - more, ", "),
                                 more > 0 ? fmt::format(" and {} more", more) : ""));
}

void warn_of_partitions(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  std::vector<PartitionIndex> unsized;
  std::map<std::string_view, std::vector<PartitionIndex>> unrated;  // By device.
  std::vector<PartitionIndex> moving;
  std::vector<PartitionIndex> not_preferred;
  std::vector<PartitionIndex> mixed;
  PartitionIndex index(0);
  for (const Topic& topic : outcome.snapshot.topics) {
    std::size_t factor = 0;
    for (const Partition& partition : topic.partitions) {
      if (problem.has_sizes && !partition.size_bytes) unsized.push_back(index);
      for (const ResourceId resource : kResourceIds) {
        if (partition.rates[resource] || !problem.wants(measure_of(resource))) continue;
        std::vector<PartitionIndex>& partitions = unrated[kResources[resource].device];
        if (partitions.empty() || partitions.back() != index) partitions.push_back(index);
      }
      if (partition.leader && *partition.leader != partition.replicas.front())
        not_preferred.push_back(index);
      if (partition.reassigning()) {
        moving.push_back(index);
      } else if (factor == 0) {
        factor = partition.replicas.size();
      } else if (factor != partition.replicas.size() && !problem.options.replication_factor) {
        mixed.push_back(index);
      }
      ++index;
    }
  }
  const auto warn = [&](const std::vector<PartitionIndex>& partitions, std::string_view what,
                        std::string_view effect) {
    if (partitions.empty()) return;
    warnings.push_back(fmt::format("{} {} ({}). {}", what,
                                   count_of(std::ssize(partitions), "partition"),
                                   names_of(outcome.snapshot, problem, partitions), effect));
  };
  warn(unsized, "The size is unknown for",
       "Such a partition moves only off a removed broker, or for a pin.");
  for (const auto& [device, partitions] : unrated) {
    warn(partitions, "The traffic is unknown for",
         fmt::format("The {} goals count only what is known.", device));
  }
  warn(moving, "A reassignment is running for", "Such a partition is left alone.");
  warn(mixed, "The replication factor differs from the rest of the topic for",
       "Each keeps its own.");
  warn(
      not_preferred, "The actual leader is not the preferred one for",
      "Goals count preferred leaders, and a preferred leader election makes them the actual ones.");
}

bool pins_divide(const Problem& problem, Measure measure) {
  const auto set_of = [&](BrokerIndex broker) { return problem.brokers[broker].pin_set[measure]; };
  return std::ranges::adjacent_find(problem.members, std::not_equal_to{}, set_of) !=
         problem.members.end();
}

// Where racks are levelled one by one, says so if their brokers end with different loads.
void warn_of_uneven_racks(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  const Measure measure = problem.wants(kDisk) ? kDisk : kReplicas;
  if (problem.pools.size() < 2 || !problem.has_racks || !problem.wants(measure)) return;
  if (problem.shares_follow_pins || pins_divide(problem, measure)) return;
  std::vector<std::pair<double, BrokerIndex>> levels;
  for (const std::vector<BrokerIndex>& pool : problem.pools) {
    double load = 0;
    double weight = 0;
    for (const BrokerIndex broker : pool) {
      load += outcome.result.status.usage.brokers[broker][measure];
      weight += problem.brokers[broker].weight[measure];
    }
    levels.emplace_back(load / weight, pool.front());
  }
  const auto [low, high] = std::ranges::minmax(levels);
  if (low.first <= 0 || high.first <= low.first * (1 + problem.options.tolerance)) return;
  const bool by_site = problem.pool_kinds[PoolIndex(0)] == PoolKind::kSite;
  const std::vector<std::string_view> sites = sites_of(outcome.snapshot.brokers);
  const auto place_of = [&](BrokerIndex broker) -> std::string_view {
    return by_site ? sites[broker.value()] : broker_of(outcome.snapshot, broker).rack;
  };
  warnings.push_back(fmt::format(
      "Nearly all data has a replica in every {0}, so brokers are levelled within their {0}. For "
      "their size, those of {0} {1} hold {2:.0f}% more than those of {0} {3}. Only more brokers or "
      "disk in {0} {1} would change that.",
      by_site ? "site" : "rack", place_of(high.second), 100 * (high.first / low.first - 1),
      place_of(low.second)));
}

void warn_of_pins(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  std::ranges::move(doubts_about(problem.options.pins, outcome.snapshot),
                    std::back_inserter(warnings));
  if (!problem.has_pins) return;
  if (problem.shares_follow_pins) {
    warnings.emplace_back(
        "Pins rule out equal shares, so each broker's is that of the most even spread they allow.");
  }
  std::vector<std::string_view> goals;
  for (const Measure measure : problem.measures) {
    if (measure == kDiskLimit || measure >= kBrokerMeasures.size()) continue;
    if (pins_divide(problem, measure)) goals.push_back(label_of(measure));
  }
  if (goals.empty()) return;
  warnings.push_back(fmt::format(
      "Pins divide the brokers into sets, and these goals level each set by itself: {}.",
      fmt::join(goals, ", ")));
}

}  // namespace

std::vector<std::string> warnings_for(const Outcome& outcome, const PlanOptions& asked) {
  Warnings warnings;
  warn_of_missing_data(outcome, asked, warnings);
  warn_of_brokers(outcome, warnings);
  warn_of_disks(outcome, warnings);
  warn_of_closed_dirs(outcome.snapshot, outcome.problem, asked, warnings);
  warn_of_constraints(outcome, warnings);
  warn_of_partitions(outcome, warnings);
  warn_of_uneven_racks(outcome, warnings);
  warn_of_pins(outcome, warnings);
  return warnings;
}

}  // namespace weir::balancer::planning
