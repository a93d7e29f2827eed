#include "connectors/balancer/reports/resilience_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/masking.h"
#include "config/text.h"

namespace weir::balancer {
namespace {

constexpr std::array kAvailabilityNames{"all", "unknown", "some", "none"};
constexpr std::array kQuorumNames{"kept", "unknown", "lost"};
constexpr std::array kDataNames{"safe", "unknown", "can be lost"};
constexpr std::array kNoDataLossJson{"true", "\"unknown\"", "false"};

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

std::string to_json(const std::vector<TopicPartitions>& topics) {
  std::vector<std::string> items;
  for (const TopicPartitions& topic : topics) {
    items.push_back(fmt::format(R"({{"topic":{},"partitions":[{}]}})", json_quote(topic.topic),
                                fmt::join(topic.partitions, ",")));
  }
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string to_json(const Scenario& scenario, bool with_partitions) {
  std::string json = fmt::format(R"({{"failure":"{}","site":{})", name_of(scenario.failure),
                                 scenario.site.empty() ? "null" : json_quote(scenario.site));
  json += fmt::format(R"(,"available":"{}","noDataLoss":{},"quorum":"{}","stopsCommits":{})",
                      pick(kAvailabilityNames, scenario.available),
                      pick(kNoDataLossJson, scenario.data), pick(kQuorumNames, scenario.quorum),
                      scenario.stops_commits);
  if (with_partitions) {
    json += fmt::format(R"(,"unwritable":{},"canLoseData":{})", to_json(scenario.unwritable),
                        to_json(scenario.can_lose_data));
  }
  return json + '}';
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
  std::vector<std::string> scenarios;
  for (const Scenario& scenario : resilience.scenarios) {
    scenarios.push_back(to_json(scenario, with_partitions));
  }
  std::vector<std::string> notes;
  for (const std::string& note : resilience.notes) notes.push_back(json_quote(note));
  return fmt::format("{{\"scenarios\":[\n{}],\n\"notes\":[\n{}]}}\n", fmt::join(scenarios, ",\n"),
                     fmt::join(notes, ",\n"));
}

}  // namespace weir::balancer
