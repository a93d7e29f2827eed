#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/formats/input/merge.h"

namespace weir::balancer::input {

Facts placement_from_logs(std::span<const Facts> inputs) {
  std::map<std::pair<std::string_view, std::int32_t>, BrokerList> holders;
  std::set<std::string_view> sources;
  for (const Facts& facts : inputs) {
    for (const Logs& of : facts.logs) {
      if (of.dir.empty()) continue;  // Metrics are one broker's, so most replicas would be missing.
      sources.insert(facts.source);
      for (const Log& log : of.logs) {
        if (!log.future) holders[{log.topic, log.partition}].push_back(*of.broker);
      }
    }
  }
  for (const Facts& facts : inputs) {
    for (const Placement& move : facts.placements) {
      holders.erase({move.topic, move.partition.index});
    }
  }

  Facts derived{.source = fmt::format("{}", fmt::join(sources, ", "))};
  // The order is unknown. One that spreads leaders evenly gives a plan no reason to change it.
  std::map<BrokerId, std::int64_t> led;
  for (auto& [name, replicas] : holders) {
    std::ranges::sort(replicas);
    replicas.erase(std::unique(replicas.begin(), replicas.end()), replicas.end());
    const auto leader =
        std::ranges::min_element(replicas, {}, [&](BrokerId id) { return led[id]; });
    ++led[*leader];
    std::rotate(replicas.begin(), leader, replicas.end());
    derived.placements.push_back(
        {std::string(name.first), {.index = name.second, .replicas = std::move(replicas)}});
  }
  derived.warnings.push_back(fmt::format(
      "{}: replicas are taken from log directories, which do not show preferred leaders, running "
      "moves, or replicas on brokers that are down or were not asked. Add the output of "
      "`kafka-topics --describe` before you run a plan.",
      derived.source));
  return derived;
}

}  // namespace weir::balancer::input
