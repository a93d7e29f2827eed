#include "connectors/balancer/planner/demoted_leaders.h"

#include <vector>

#include "connectors/balancer/planner/piles.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

// Matches one topic's partitions to the brokers that hold them, by shortest augmenting paths.
class LeaderMatching {
 public:
  explicit LeaderMatching(const Problem& problem)
      : problem_(problem), led_(problem.brokers.size()) {}

  void keep(PartitionIndex partition) {
    led_[problem_.start.leader[partition]].push_back(partition);
  }

  // Finds it a leader, with no broker above the limit.
  bool add(PartitionIndex partition, int limit) {
    ByBroker<Link> links(problem_.brokers.size());
    std::vector<BrokerIndex> reached;
    const auto offer = [&](PartitionIndex offered, BrokerIndex from) {
      for (const BrokerIndex to : problem_.start.brokers_of(problem_.partitions[offered])) {
        if (to == kNone || links[to].partition != kNone || !may_lead(problem_, offered, to))
          continue;
        links[to] = {offered, from};
        reached.push_back(to);
      }
    };
    offer(partition, kNone);
    for (std::size_t at = 0; at < reached.size(); ++at) {
      const BrokerIndex broker = reached[at];
      if (std::ssize(led_[broker]) < limit) {
        pass_along(links, broker);
        return true;
      }
      for (const PartitionIndex other : led_[broker]) {
        if (problem_.partitions[other].mobility != Mobility::kUntouchable) offer(other, broker);
      }
    }
    return reached.empty();  // No limit helps a partition that has no other leader.
  }

 private:
  // A partition that a broker could take, and its present leader.
  struct Link {
    PartitionIndex partition = kNone;
    BrokerIndex from = kNone;
  };

  void pass_along(const ByBroker<Link>& links, BrokerIndex end) {
    for (BrokerIndex to = end; to != kNone; to = links[to].from) {
      led_[to].push_back(links[to].partition);
      if (links[to].from != kNone) std::erase(led_[links[to].from], links[to].partition);
    }
  }

  const Problem& problem_;
  ByBroker<std::vector<PartitionIndex>> led_;
};

}  // namespace

void allow_for_demotions(Problem& problem) {
  if (problem.options.demote_brokers.empty()) return;
  const auto steps_down = [&](PartitionIndex partition) {
    const BrokerInfo& leader = problem.brokers[problem.start.leader[partition]];
    return leader.member && !leader.leads &&
           problem.partitions[partition].mobility != Mobility::kUntouchable;
  };
  for (const LargeTopicIndex topic : problem.large.all.indexes()) {
    LargeTopic& large = problem.large.all[topic];
    if (!large.limited) continue;
    LeaderMatching matching(problem);
    std::vector<PartitionIndex> waiting;
    for (const PartitionIndex partition : problem.topics[large.topic].partitions)
      steps_down(partition) ? waiting.push_back(partition) : matching.keep(partition);
    for (const PartitionIndex partition : waiting) {
      while (!matching.add(partition, leader_band(problem, topic).limit))
        large.leaders.peak = leader_band(problem, topic).limit + 1;
    }
  }
}

}  // namespace weir::balancer::planning
