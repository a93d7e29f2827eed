#include "connectors/balancer/planner/even_leaders.h"

#include <algorithm>
#include <utility>

namespace weir::balancer::planning {
namespace {

// Passes one leader of a topic from a broker to one that has at least two fewer. The brokers
// between them each take one partition and give up another, so their counts stay as they are.
class LeaderChains {
 public:
  explicit LeaderChains(SearchState& state)
      : state_(state),
        problem_(state.problem()),
        led_(problem_.brokers.size()),
        reached_by_(problem_.brokers.size()) {}

  void even_out(LargeTopicIndex topic) {
    topic_ = topic;
    const LargeTopic& large = problem_.large.all[topic];
    const TopicBand band = leader_band(problem_, topic);
    const auto tolerated = large.major ? band.low : band.limit;
    std::vector<BrokerIndex> sources = list_leaders();
    for (bool again = true; again;) {
      again = false;
      std::ranges::stable_sort(sources, std::greater{}, [&](BrokerIndex at) { return count(at); });
      for (const BrokerIndex source : sources) {
        if (count(source) > std::max(1, tolerated)) again |= pass_on(source);
      }
    }
    for (const PartitionIndex partition : problem_.topics[large.topic].partitions)
      led_[state_.layout().leader[partition]].clear();
  }

 private:
  [[nodiscard]] int count(BrokerIndex broker) const {
    return state_.placement().topic_counts().leaders(topic_, broker);
  }

  std::vector<BrokerIndex> list_leaders() {
    std::vector<BrokerIndex> leaders;
    for (const PartitionIndex partition :
         problem_.topics[problem_.large.all[topic_].topic].partitions) {
      const BrokerIndex leader = state_.layout().leader[partition];
      if (problem_.partitions[partition].mobility == Mobility::kUntouchable) continue;
      if (led_[leader].empty()) leaders.push_back(leader);
      led_[leader].push_back(partition);
    }
    return leaders;
  }

  // Breadth first, so the chain is a shortest one. Among those, it ends where the topic has
  // fewest leaders, and then where its last step is best for the brokers.
  [[nodiscard]] BrokerIndex find_end(BrokerIndex source, std::vector<BrokerIndex>& reached) {
    BrokerIndex best = kNone;
    std::pair<int, double> best_rank;
    for (std::size_t first = 0, end = 1; best == kNone && first < end;
         first = std::exchange(end, reached.size())) {
      for (std::size_t at = first; at < end; ++at) {
        for (const PartitionIndex partition : led_[reached[at]]) {
          state_.add_work(4);
          for (const BrokerIndex next :
               state_.layout().brokers_of(problem_.partitions[partition])) {
            if (next == kNone || next == source || !may_lead(problem_, partition, next)) continue;
            if (reached_by_[next] == kNone) {
              reached_by_[next] = partition;
              reached.push_back(next);
            }
            if (count(next) + 2 > count(source)) continue;
            const Step step{.partition = partition, .leader = next};
            const std::pair rank(
                -count(next), state_.score().leader_gain(step) - state_.placement().cost_of(step));
            if (best != kNone && rank <= best_rank) continue;
            best = next;
            best_rank = rank;
            reached_by_[next] = partition;
          }
        }
      }
    }
    return best;
  }

  bool pass_on(BrokerIndex source) {
    std::vector<BrokerIndex> reached{source};
    const BrokerIndex end = find_end(source, reached);
    for (BrokerIndex at = end; end != kNone && at != source;) {
      const PartitionIndex partition = reached_by_[at];
      const BrokerIndex old = state_.layout().leader[partition];
      state_.apply({.partition = partition, .leader = at});
      std::erase(led_[old], partition);
      led_[std::exchange(at, old)].push_back(partition);
    }
    for (const BrokerIndex broker : reached) reached_by_[broker] = kNone;
    return end != kNone;
  }

  SearchState& state_;
  const Problem& problem_;
  LargeTopicIndex topic_;
  ByBroker<std::vector<PartitionIndex>> led_;  // Of this topic.
  ByBroker<PartitionIndex> reached_by_;
};

}  // namespace

void even_out_leaders(SearchState& state) {
  const LargeTopics& large = state.problem().large;
  LeaderChains chains(state);
  for (const LargeTopicIndex topic : large.all.indexes()) {
    if (large.all[topic].major || state.placement().piled() > 0) chains.even_out(topic);
  }
  state.refresh_bands();
}

}  // namespace weir::balancer::planning
