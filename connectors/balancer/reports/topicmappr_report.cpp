#include "connectors/balancer/reports/topicmappr_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/reports/json_line.h"

namespace weir::balancer::topicmappr {
namespace {

double gb(auto bytes) { return static_cast<double>(bytes) / kGb; }

std::string percent(std::int64_t part, std::int64_t whole) {
  if (whole <= 0) return "n/a";
  return fmt::format("{:.2f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

// How many other brokers each broker shares a replica list with.
std::string degrees(const std::vector<BrokerList>& lists) {
  std::map<BrokerId, BrokerSet> partners;
  for (const BrokerList& list : lists) {
    for (const BrokerId id : list) partners[id].insert(list.begin(), list.end());
  }
  std::vector<std::size_t> counts;
  double sum = 0;
  for (const auto& [id, others] : partners) {
    sum += static_cast<double>(counts.emplace_back(others.size() - 1));
  }
  if (counts.empty()) return "0/0/0.00";
  return fmt::format("{}/{}/{:.2f}", std::ranges::min(counts), std::ranges::max(counts),
                     sum / static_cast<double>(counts.size()));
}

std::string explain(const Obstacles& obstacles) {
  std::vector<std::string> causes;
  const auto add = [&](std::int64_t count, std::string_view cause) {
    if (count > 0) causes.push_back(fmt::format("{} {}", count_of(count, "partition"), cause));
  };
  add(obstacles.over_source_limit, "would free too much here (raise --tolerance)");
  add(obstacles.under_destination_limit,
      "would take the destination below its limit (raise --tolerance, or add brokers)");
  add(obstacles.over_max_disk, "would take every destination above --max-disk");
  add(obstacles.no_destination,
      "had no destination: each broker is a target, holds a replica, or is in the wrong rack");
  add(obstacles.too_small, "under --partition-size-threshold");
  add(obstacles.beyond_partition_limit, "not looked at (raise --partition-limit)");
  if (causes.empty()) return "no movable partition is left";
  return fmt::format("{}", fmt::join(causes, "; "));
}

class Report {
 public:
  Report(const Offload& offload, const Options& options)
      : offload_(offload), pool_(offload.pool), run_(offload.run), options_(options) {}

  std::string write(bool verbose) && {
    section("Topics", pool_.topics);
    section("Topics excluded", pool_.excluded_topics);
    broker_list();
    targets();
    parameters();
    relocations(verbose);
    map_changes();
    distribution();
    storage();
    section("Left in place", offload_.notices);
    if (!options_.scale || !offload_.warnings.empty()) {
      section("WARN",
              offload_.warnings.empty() ? std::vector<std::string>{"[none]"} : offload_.warnings);
    }
    return std::move(text_);
  }

 private:
  void heading(std::string_view title) { text_ += fmt::format("\n{}:\n", title); }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += "  " + printable(fmt::format(format, std::forward<Args>(args)...)) + '\n';
  }

  void section(std::string_view title, const std::vector<std::string>& lines) {
    if (!lines.empty()) heading(title);
    for (const std::string& each : lines) line("{}", each);
  }

  [[nodiscard]] BrokerId id_of(std::size_t broker) const {
    return pool_.brokers[broker].broker->id;
  }

  void broker_list() {
    heading("Validating broker list");
    std::int64_t added = 0;
    for (const PoolBroker& each : pool_.brokers) {
      if (each.broker->rack.empty())
        line("Broker {} does not have a rack.id defined", each.broker->id);
      if (each.mapped) continue;
      line("New broker {}", each.broker->id);
      ++added;
    }
    if (added > 0) {
      line("-");
      line("{} additional brokers added", added);
      line("-");
    }
    line("OK");
  }

  void targets() {
    const std::string rule =
        options_.storage_threshold_gb > 0
            ? fmt::format(" (< {:.2f}GB storage free)", options_.storage_threshold_gb)
        : options_.storage_threshold > 0
            ? fmt::format(" (>= {:.2f}% threshold below hmean)", 100 * options_.storage_threshold)
            : "";
    heading("Brokers targeted for partition offloading" + rule);
    for (const PoolBroker& each : pool_.brokers) {
      if (each.target) line("{}", each.broker->id);
    }
    if (std::ranges::none_of(pool_.brokers, &PoolBroker::target)) line("[none]");
  }

  void parameters() {
    heading("Reassignment parameters");
    line("Ignoring partitions smaller than {}MB", options_.min_partition_bytes / kMb);
    line("Free storage mean, harmonic mean: {:.2f}GB, {:.2f}GB", gb(pool_.mean),
         gb(pool_.harmonic_mean));
    line("Broker free storage limits (with a {:.2f}% tolerance from mean):", 100 * run_.tolerance);
    line("  Sources limited to <= {:.2f}GB", gb(pool_.mean * (1 + run_.tolerance)));
    line("  Destinations limited to >= {:.2f}GB", gb(pool_.mean * (1 - run_.tolerance)));
  }

  void relocations(bool verbose) {
    std::vector<std::vector<Relocation>> by_source(pool_.brokers.size());
    for (const Relocation& move : run_.relocations) by_source[move.from].push_back(move);
    for (const std::size_t source : targets_in_turn(pool_)) {
      heading(fmt::format("Broker {} relocations planned", id_of(source)));
      for (const Relocation& move : by_source[source]) {
        const PoolPartition& moved = pool_.partitions[move.partition];
        line("[{:.2f}GB] {} p{} -> {}", gb(move.bytes), moved.topic->name, moved.partition->index,
             id_of(move.to));
      }
      if (by_source[source].empty()) line("[none]");
      if (verbose) line("Nothing more could move: {}", explain(run_.obstacles[source]));
    }
    line("-");
    line("Total relocation volume: {:.2f}GB", gb(run_.bytes));
  }

  void map_changes() {
    heading("Partition map changes");
    for (std::size_t i = 0; i < pool_.partitions.size(); ++i) {
      const Partition& partition = *pool_.partitions[i].partition;
      const BrokerList& list = offload_.lists[i];
      const std::string_view label = list == partition.replicas ? "no-op"
                                     : std::ranges::is_permutation(list, partition.replicas)
                                         ? "preferred leader"
                                         : "replaced broker";
      line("{} p{}: [{}] -> [{}] {}", pool_.partitions[i].topic->name, partition.index,
           fmt::join(partition.replicas, " "), fmt::join(list, " "), label);
    }
  }

  void distribution() {
    std::vector<BrokerList> before;
    for (const PoolPartition& each : pool_.partitions) before.push_back(each.partition->replicas);
    heading("Broker distribution");
    line("degree [min/max/avg]: {} -> {}", degrees(before), degrees(offload_.lists));
    line("-");
    std::map<BrokerId, std::int64_t> leads;
    std::map<BrokerId, std::int64_t> holds;
    for (const BrokerList& list : offload_.lists) {
      ++leads[list.front()];
      for (const BrokerId id : list) ++holds[id];
    }
    for (const auto& [id, total] : holds) {
      line("Broker {} - leader: {}, follower: {}, total: {}", id, leads[id], total - leads[id],
           total);
    }
  }

  void storage() {
    std::vector<std::int64_t> mapped;
    for (const PoolBroker& each : pool_.brokers) {
      if (each.mapped) mapped.push_back(each.free);
    }
    const Spread before = spread_of(mapped);
    const Spread after = spread_of(run_.free);
    heading("Storage free change estimations");
    line("range: {:.2f}GB -> {:.2f}GB", gb(before.range()), gb(after.range()));
    line("range spread: {} -> {}", percent(before.range(), before.min),
         percent(after.range(), after.min));
    line("std. deviation: {:.2f}GB -> {:.2f}GB", gb(before.deviation), gb(after.deviation));
    line("min-max: {:.2f}GB, {:.2f}GB -> {:.2f}GB, {:.2f}GB", gb(before.min), gb(before.max),
         gb(after.min), gb(after.max));
    line("-");
    for (std::size_t i = 0; i < pool_.brokers.size(); ++i) {
      const std::int64_t was = pool_.brokers[i].free;
      const std::int64_t change = run_.free[i] - was;
      line("Broker {}: {:.2f} -> {:.2f} ({:+.2f}GB, {})", id_of(i), gb(was), gb(run_.free[i]),
           gb(change), percent(change, was));
    }
  }

  const Offload& offload_;
  const Pool& pool_;
  const Run& run_;
  const Options& options_;
  std::string text_;
};

}  // namespace

std::string report(const Offload& offload, const Options& options, bool verbose) {
  return Report(offload, options).write(verbose);
}

std::string partition_map(std::span<const PlanEntry> entries) {
  auto partitions = nlohmann::ordered_json::array();
  for (const PlanEntry& entry : entries) {
    nlohmann::ordered_json item{
        {"topic", entry.topic}, {"partition", entry.partition}, {"replicas", entry.replicas}};
    if (!entry.log_dirs.empty()) item["log_dirs"] = entry.log_dirs;
    partitions.push_back(std::move(item));
  }
  return json_line({{"version", 1}, {"partitions", std::move(partitions)}});
}

}  // namespace weir::balancer::topicmappr
