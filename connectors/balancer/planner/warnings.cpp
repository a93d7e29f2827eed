#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/rules.h"
#include "weir/units.h"

namespace weir::balancer::planning {
namespace {

using Warnings = std::vector<std::string>;

void warn_of_missing_data(const Outcome& outcome, const PlanOptions& asked, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  if (problem.parts.empty()) return;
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
  if (!asked.goals && problem.has_sizes && problem.has_bytes_in && !problem.wants(kNetworkIn)) {
    warnings.emplace_back(
        "The goal network-in is off, since the disks differ and the network capacity is unknown. "
        "--goals turns it on.");
  }
}

void warn_of_brokers(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  BrokerList down;
  BrokerList unlimited;
  for (const NodeInfo& node : problem.nodes) {
    if (!node.alive && !node.removed) down.push_back(node.id);
    if (node.member && node.fill_limit == kUnlimited) unlimited.push_back(node.id);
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
  BrokerList in_doubt;
  if (problem.dirs.empty() && problem.fewer_takers.empty()) return;
  const Usage start = usage_of(problem, problem.start);
  for (Node node = 0; node < problem.node_count(); ++node) {
    const NodeInfo& info = problem.nodes[node];
    if (info.failed_disk) failed.push_back(info.id);
    if (!info.member || start.nodes[node][kReplicas] > 0) continue;
    const auto shares = [](const LogDir& dir) { return dir.shared_by > 1; };
    if (std::ranges::any_of(outcome.snapshot.brokers[node].log_dirs, shares))
      in_doubt.push_back(info.id);
  }
  if (!failed.empty()) {
    warnings.push_back(
        fmt::format("Replicas on a failed disk of broker {} count as lost, and are replaced on "
                    "other brokers where possible.",
                    fmt::join(failed, ", ")));
  }
  if (!in_doubt.empty()) {
    warnings.push_back(fmt::format(
        "The empty log directories of broker {} are taken to share a volume. If they are disks of "
        "their own, that shows once they hold logs, and the next plan fills them further.",
        fmt::join(in_doubt, ", ")));
  }
}

void warn_of_constraints(const Outcome& outcome, Warnings& warnings) {
  std::vector<std::string_view> names;
  for (std::size_t at = 0; at < outcome.snapshot.topics.size(); ++at) {
    const Topic& topic = outcome.snapshot.topics[at];
    if (topic.constrained && outcome.problem.selected_topics[at]) names.push_back(topic.name);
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
  std::vector<Part> unsized;
  std::vector<Part> unrated;
  std::vector<Part> moving;
  std::vector<Part> misled;
  std::vector<Part> mixed;
  const bool needs_in = problem.wants(kNetworkIn);
  const bool needs_out = problem.wants(kNetworkOut);
  Part part = 0;
  for (const Topic& topic : outcome.snapshot.topics) {
    std::size_t factor = 0;
    for (const Partition& partition : topic.partitions) {
      if (problem.has_sizes && !partition.size_bytes) unsized.push_back(part);
      if ((needs_in && !partition.bytes_in_per_sec) || (needs_out && !partition.bytes_out_per_sec))
        unrated.push_back(part);
      if (partition.leader && *partition.leader != partition.replicas.front())
        misled.push_back(part);
      if (partition.reassigning()) {
        moving.push_back(part);
      } else if (factor == 0) {
        factor = partition.replicas.size();
      } else if (factor != partition.replicas.size() && !problem.options.replication_factor) {
        mixed.push_back(part);
      }
      ++part;
    }
  }
  const auto warn = [&](const std::vector<Part>& parts, std::string_view what,
                        std::string_view effect) {
    if (parts.empty()) return;
    warnings.push_back(fmt::format("{} {} ({}). {}", what, count_of(std::ssize(parts), "partition"),
                                   names_of(outcome.snapshot, problem, parts), effect));
  };
  warn(unsized, "The size is unknown for", "Such a partition moves only off a removed broker.");
  warn(unrated, "The traffic is unknown for", "The network goals count only what is known.");
  warn(moving, "A reassignment is running for", "Such a partition is left alone.");
  warn(mixed, "The replication factor differs from the rest of the topic for",
       "Each keeps its own.");
  warn(
      misled, "The actual leader is not the preferred one for",
      "Goals count preferred leaders, and a preferred leader election makes them the actual ones.");
}

// Where racks are levelled one by one, says so if their brokers end with different loads.
void warn_of_uneven_racks(const Outcome& outcome, Warnings& warnings) {
  const Problem& problem = outcome.problem;
  const Measure measure = problem.wants(kDisk) ? kDisk : kReplicas;
  if (problem.pools.size() < 2 || !problem.has_racks || !problem.wants(measure)) return;
  std::vector<std::pair<double, Node>> levels;
  for (const std::vector<Node>& pool : problem.pools) {
    double load = 0;
    double weight = 0;
    for (const Node node : pool) {
      load += outcome.result.standing.usage.nodes[node][measure];
      weight += problem.nodes[node].weight[measure];
    }
    levels.emplace_back(load / weight, pool.front());
  }
  const auto [low, high] = std::ranges::minmax(levels);
  if (low.first <= 0 || high.first <= low.first * (1 + problem.options.tolerance)) return;
  warnings.push_back(fmt::format(
      "Nearly all data has a replica in every rack, so brokers are levelled within their rack. For "
      "their size, those of rack {} hold {:.0f}% more than those of rack {}. Only more brokers or "
      "disk in rack {} would change that.",
      outcome.snapshot.brokers[high.second].rack, 100 * (high.first / low.first - 1),
      outcome.snapshot.brokers[low.second].rack, outcome.snapshot.brokers[high.second].rack));
}

}  // namespace

std::vector<std::string> warnings_for(const Outcome& outcome, const PlanOptions& asked) {
  Warnings warnings;
  warn_of_missing_data(outcome, asked, warnings);
  warn_of_brokers(outcome, warnings);
  warn_of_disks(outcome, warnings);
  warn_of_constraints(outcome, warnings);
  warn_of_partitions(outcome, warnings);
  warn_of_uneven_racks(outcome, warnings);
  return warnings;
}

}  // namespace weir::balancer::planning
