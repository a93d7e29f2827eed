#include "connectors/balancer/import/merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "weir/errors.h"

namespace weir::balancer::input {
namespace {

std::string sources_of(const std::vector<Facts>& inputs) {
  std::set<std::string_view> sources;
  for (const Facts& facts : inputs) sources.insert(facts.source);
  return fmt::format("{}", fmt::join(sources, ", "));
}

// The live cluster first, then by file name and by place in the file.
void sort_by_source(std::vector<Facts>& inputs) {
  std::multimap<std::pair<bool, std::string>, Facts> sorted;
  for (Facts& facts : inputs) {
    std::pair key(!facts.live, facts.source);
    sorted.emplace(std::move(key), std::move(facts));
  }
  inputs.clear();
  for (auto& [key, facts] : sorted) inputs.push_back(std::move(facts));
}

void merge_identity(const std::vector<Facts>& inputs, Snapshot& snapshot) {
  Origin named;
  for (const Facts& facts : inputs) {
    if (snapshot.cluster.empty()) {
      snapshot.cluster = facts.cluster;
      named = {&facts};
    } else if (!facts.cluster.empty() && facts.cluster != snapshot.cluster) {
      contradict("the cluster", excerpt(snapshot.cluster), named, excerpt(facts.cluster), {&facts});
    }
    // The result is as old as its oldest part.
    if (facts.taken_at_ms && (facts.live || !inputs.front().live)) {
      snapshot.taken_at_ms =
          std::min(*facts.taken_at_ms, snapshot.taken_at_ms.value_or(*facts.taken_at_ms));
    }
  }
}

bool lists_replicas(const Facts& facts) {
  return facts.live || (!facts.placements.empty() && facts.coverage != Coverage::kMovesOnly);
}

void warn_of_filters(const std::vector<Facts>& inputs, std::vector<std::string>& warnings) {
  const auto whole = [](const Facts& facts) {
    return lists_replicas(facts) && facts.coverage == Coverage::kWhole;
  };
  if (std::ranges::any_of(inputs, whole)) return;
  for (const Facts& facts : inputs) {
    if (facts.placements.empty()) continue;
    warnings.push_back(
        fmt::format("{} is filtered, so partitions may be missing. Give the unfiltered output of "
                    "`kafka-topics --describe` to see the whole load.",
                    facts.source));
  }
}

}  // namespace

std::string Origin::place() const { return input::place(facts->source, line); }

void contradict(std::string_view subject, std::string_view first, Origin first_origin,
                std::string_view second, Origin second_origin) {
  throw InputError(fmt::format(
      "the inputs contradict each other on {}: {} ({}) but {} ({}). Save them again from one "
      "cluster at one time, or leave one out.",
      subject, first, first_origin.place(), second, second_origin.place()));
}

std::set<BrokerId> brokers_shown_whole(const Facts& facts) {
  std::set<BrokerId> brokers;
  for (const BrokerFact& said : facts.brokers) {
    const auto& dirs = said.broker.log_dirs;
    if (!dirs.empty() && std::ranges::none_of(dirs, &LogDir::failed))
      brokers.insert(said.broker.id);
  }
  return brokers;
}

void GroupedWarnings::add(std::string sentence, std::string name) {
  names_[std::move(sentence)].insert(std::move(name));
}

void GroupedWarnings::overruled(const Facts& file, std::string_view what, std::string name) {
  add(fmt::format("{} differs from the live cluster on {}, and the live value is used for",
                  file.source, what),
      std::move(name));
}

std::vector<std::string> GroupedWarnings::sentences() const {
  constexpr std::size_t kShown = 8;
  std::vector<std::string> sentences;
  for (const auto& [sentence, names] : names_) {
    const std::size_t shown = std::min(names.size(), kShown);
    sentences.push_back(fmt::format(
        "{}: {}{}.", sentence, fmt::join(names.begin(), std::next(names.begin(), shown), ", "),
        shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : ""));
  }
  return sentences;
}

Input merge(std::vector<Facts> inputs) {
  sort_by_source(inputs);
  if (std::ranges::none_of(inputs, lists_replicas)) {
    if (Facts derived = placement_from_logs(inputs); !derived.placements.empty()) {
      inputs.push_back(std::move(derived));
    }
  }
  GroupedWarnings notes;
  place_kubernetes_names(inputs, notes);
  Input result;
  for (const Facts& facts : inputs) {
    result.warnings.insert(result.warnings.end(), facts.warnings.begin(), facts.warnings.end());
    for (const TopicFact& topic : facts.topics) {
      if (!topic.throttles.empty()) result.topic_throttles[topic.name] = topic.throttles;
    }
  }
  warn_of_filters(inputs, result.warnings);
  merge_identity(inputs, result.snapshot);

  MergedTopics merged = merge_topics(inputs, notes);
  result.snapshot.brokers = merge_brokers(inputs, merged, notes);
  result.snapshot.topics = std::move(merged.topics);
  if (result.snapshot.topics.empty() && !inputs.front().live) {
    const bool has_sizes =
        std::ranges::any_of(inputs, [](const Facts& facts) { return !facts.logs.empty(); });
    const std::string cause = fmt::format(
        "{}: nothing here says which brokers hold which partitions. Add the output of "
        "`kafka-topics --describe`, or --bootstrap-server.",
        sources_of(inputs));
    if (has_sizes || result.snapshot.brokers.empty()) throw InputError(cause);
    result.warnings.push_back(cause);
  }
  try {
    normalize(result.snapshot);
  } catch (const InputError& error) {
    refuse(sources_of(inputs), 0, error.what());
  }
  merge_cpu(inputs, result.snapshot);
  for (const Facts& facts : inputs) {
    const auto& disks = facts.disk_history;
    if (disks && (!result.disks || disks->span() > result.disks->span())) result.disks = disks;
  }
  std::ranges::move(notes.sentences(), std::back_inserter(result.warnings));
  return result;
}

}  // namespace weir::balancer::input
