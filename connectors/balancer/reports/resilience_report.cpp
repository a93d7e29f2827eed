#include "connectors/balancer/reports/resilience_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/reports/json_line.h"

namespace weir::balancer {
namespace {

constexpr std::array kAvailabilityNames{"all", "unknown", "some", "none"};
constexpr std::array kQuorumNames{"kept", "unknown", "lost"};
constexpr std::array kDataNames{"safe", "unknown", "can be lost"};

std::string_view pick(const auto& names, auto value) {
  return names.at(static_cast<std::size_t>(value));
}

std::int64_t partition_count(const std::vector<TopicPartitions>& topics) {
  std::int64_t count = 0;
  for (const TopicPartitions& topic : topics) count += std::ssize(topic.partitions);
  return count;
}

std::string at_risk(std::string_view harm, const std::vector<TopicPartitions>& topics) {
  constexpr std::size_t kShown = 6;
  if (topics.empty()) return "";
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(kShown, topics.size()); ++i) {
    names.push_back(fmt::format("{} ({})", topics[i].topic, topics[i].partitions.size()));
  }
  if (topics.size() > kShown) {
    names.push_back(fmt::format("{} more topics, which --json lists", topics.size() - kShown));
  }
  return wrap(printable(fmt::format("{} {}: {}", count_of(partition_count(topics), "partition"),
                                    harm, fmt::join(names, ", "))),
              "  ", "    ");
}

nlohmann::ordered_json json_of(const std::vector<TopicPartitions>& topics) {
  auto list = nlohmann::ordered_json::array();
  for (const TopicPartitions& topic : topics) {
    list.push_back({{"topic", topic.topic}, {"partitions", topic.partitions}});
  }
  return list;
}

nlohmann::ordered_json json_of(const Scenario& scenario, bool with_partitions) {
  nlohmann::ordered_json object{{"failure", name_of(scenario.failure)},
                                {"site", nullptr},
                                {"available", pick(kAvailabilityNames, scenario.available)},
                                {"noDataLoss", "unknown"},
                                {"quorum", pick(kQuorumNames, scenario.quorum)},
                                {"stopsCommits", scenario.stops_commits}};
  if (!scenario.site.empty()) object["site"] = scenario.site;
  if (scenario.data != Safety::kUnknown) object["noDataLoss"] = scenario.data == Safety::kSafe;
  if (with_partitions) {
    object["unwritable"] = json_of(scenario.unwritable);
    object["canLoseData"] = json_of(scenario.can_lose_data);
  }
  return object;
}

}  // namespace

std::string resilience_report(const Resilience& resilience) {
  std::size_t width = 0;
  for (const Scenario& scenario : resilience.scenarios) {
    width = std::max(width, printable(describe(scenario)).size());
  }
  const auto row = [&](std::string_view failure, std::string_view writable, std::string_view data,
                       std::string_view quorum) {
    return fmt::format("{:{}}   {:19}   {:17}   {}\n", failure, width, writable, data, quorum);
  };
  std::string table = row("If", "Writable partitions", "Acknowledged data", "Quorum");
  std::string details;
  for (const Scenario& scenario : resilience.scenarios) {
    table += row(printable(describe(scenario)), pick(kAvailabilityNames, scenario.available),
                 pick(kDataNames, scenario.data), pick(kQuorumNames, scenario.quorum));
    const std::string risks = at_risk("can refuse writes", scenario.unwritable) +
                              at_risk("can lose data", scenario.can_lose_data);
    if (!risks.empty())
      details += fmt::format("\nIf {}:\n{}", printable(describe(scenario)), risks);
  }
  std::string notes;
  for (const std::string& note : resilience.notes) notes += wrap(printable(note), "- ", "  ");
  return fmt::format("{}{}\n{}", table, details, notes);
}

std::string to_json(const Resilience& resilience, bool with_partitions) {
  auto scenarios = nlohmann::ordered_json::array();
  for (const Scenario& scenario : resilience.scenarios) {
    scenarios.push_back(json_of(scenario, with_partitions));
  }
  return json_line({{"scenarios", std::move(scenarios)}, {"notes", resilience.notes}});
}

}  // namespace weir::balancer
