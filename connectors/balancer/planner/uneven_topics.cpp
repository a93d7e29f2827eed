#include <algorithm>

#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/piles.h"

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kTopicsShown = 6;

// How many times the even count the highest piles of each limited topic are, added up.
ByLargeTopic<double> unevenness(const Problem& problem, const GoalStatus& status) {
  ByLargeTopic<std::array<double, 2>> highest(problem.large.all.size());
  for (const Pile& pile : status.piles) {
    double& ratio = highest[pile.topic][pile.of_leaders];
    ratio = std::max(ratio, static_cast<double>(pile.count) / pile.band.high - 1);
  }
  ByLargeTopic<double> sums;
  for (const LargeTopicIndex topic : highest.indexes())
    sums.push_back(problem.large.all[topic].limited ? highest[topic][0] + highest[topic][1] : 0);
  return sums;
}

// Where shares differ, the peak is that of the broker that is furthest above its own even count.
TopicPeaks peaks_of(const Problem& problem, const Layout& layout, LargeTopicIndex topic) {
  ByBroker<int> replicas(problem.brokers.size());
  ByBroker<int> leaders(problem.brokers.size());
  for (const PartitionIndex partition : problem.topics[problem.large.all[topic].topic].partitions) {
    ++leaders[layout.leader[partition]];
    for (const BrokerIndex broker : layout.brokers_of(problem.partitions[partition])) {
      if (broker != kNone) ++replicas[broker];
    }
  }
  const auto peak_on = [&](BrokerIndex broker) {
    return Peak{replicas[broker], replica_band(problem, topic, broker).high};
  };
  const BrokerIndex fullest = std::ranges::max(problem.members, {}, [&](BrokerIndex broker) {
    const Peak peak = peak_on(broker);
    // A rack that a pin keeps the topic from has no even count.
    const double ratio =
        peak.even > 0 ? static_cast<double>(peak.most) / static_cast<double>(peak.even) : 0;
    return std::pair(ratio, peak.most);
  });
  return {peak_on(fullest), {std::ranges::max(leaders), leader_band(problem, topic).high}};
}

}  // namespace

std::vector<TopicOutcome> uneven_topics(const Outcome& outcome, const GoalStatus& start) {
  const Problem& problem = outcome.problem;
  const ByLargeTopic<double> before = unevenness(problem, start);
  const ByLargeTopic<double> after = unevenness(problem, outcome.result.status);
  std::vector<LargeTopicIndex> uneven;
  for (const LargeTopicIndex topic : problem.large.all.indexes()) {
    if (before[topic] + after[topic] > 0) uneven.push_back(topic);
  }
  std::ranges::stable_sort(uneven, std::greater{},
                           [&](LargeTopicIndex topic) { return before[topic] + 2 * after[topic]; });
  uneven.resize(std::min(uneven.size(), kTopicsShown));
  std::vector<TopicOutcome> topics;
  for (const LargeTopicIndex topic : uneven) {
    topics.push_back({topic_of(outcome.snapshot, problem.large.all[topic].topic).name,
                      peaks_of(problem, problem.start, topic),
                      peaks_of(problem, outcome.result.layout, topic)});
  }
  return topics;
}

}  // namespace weir::balancer::planning
