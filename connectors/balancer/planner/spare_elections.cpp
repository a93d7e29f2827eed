#include "connectors/balancer/planner/spare_elections.h"

#include <vector>

namespace weir::balancer::planning {
namespace {

constexpr std::int64_t kElectionWork = 12'000'000;

// The other elections that may make up for one that is taken back. A topic at its limit on every
// broker needs long chains, but has few partitions to try.
constexpr int kMaxInAnyTopic = 2;
constexpr int kMaxInTopic = 7;

class ElectionRemover {
 public:
  ElectionRemover(SearchState& state, const Objective& objective)
      : state_(state),
        problem_(state.problem()),
        objective_(objective),
        work_limit_(state.work() + kElectionWork) {}

  // Short chains first, since each that succeeds makes the search for longer ones smaller.
  void run(bool in_topic) {
    in_topic_ = in_topic;
    for (int following = 0; following <= (in_topic ? kMaxInTopic : kMaxInAnyTopic);) {
      bool saved = false;
      for (const PartitionIndex partition : list_changed())
        saved |= take_back(partition, following);
      if (!saved) ++following;
    }
  }

 private:
  std::vector<PartitionIndex> list_changed() {
    std::vector<PartitionIndex> changed = changed_partitions(problem_, state_.layout());
    led_.assign(problem_.brokers.size(), {});
    for (const PartitionIndex partition : changed)
      led_[state_.layout().leader[partition]].push_back(partition);
    return changed;
  }

  bool take_back(PartitionIndex partition, int following) {
    const BrokerIndex first = problem_.start.leader[partition];
    if (!holds(state_.layout().brokers_of(problem_.partitions[partition]), first)) return false;
    before_ = rate(state_, objective_);
    piled_ = state_.placement().piled();
    taken_back_ = partition;
    return elect(partition, first, following);
  }

  // Keeps the election if it improves the rating, alone or once the new leader passes another on.
  // NOLINTNEXTLINE(misc-no-recursion): at most `kMaxInTopic` deep.
  bool elect(PartitionIndex partition, BrokerIndex leader, int following) {
    if (leader == kNone || leader == state_.layout().leader[partition] ||
        state_.work() > work_limit_ || !may_lead(problem_, partition, leader))
      return false;
    const SearchState::Mark mark = state_.mark();
    state_.apply({.partition = partition, .leader = leader});
    if (state_.placement().piled() <= piled_ && rate(state_, objective_).beats(before_))
      return true;
    for (std::size_t at = 0; following > 0 && at < led_[leader].size(); ++at) {
      const PartitionIndex next = led_[leader][at];
      if (next == taken_back_ || state_.layout().leader[next] != leader) continue;
      if (in_topic_ && problem_.partitions[next].topic != problem_.partitions[partition].topic)
        continue;
      for (const BrokerIndex other : state_.layout().brokers_of(problem_.partitions[next])) {
        if (elect(next, other, following - 1)) return true;
      }
    }
    state_.roll_back(mark);
    return false;
  }

  SearchState& state_;
  const Problem& problem_;
  const Objective objective_;
  const std::int64_t work_limit_;
  ByBroker<std::vector<PartitionIndex>> led_;  // Those with an entry, at the start of the round.
  PartitionIndex taken_back_;
  bool in_topic_ = false;
  Rating before_;
  int piled_ = 0;
};

}  // namespace

void take_back_elections(SearchState& state, const Objective& objective) {
  const Rating before = rate(state, objective);
  const SearchState::Mark mark = state.mark();
  for (const bool in_topic : {true, false}) ElectionRemover(state, objective).run(in_topic);
  state.refresh_bands();
  if (before.beats(rate(state, objective))) state.roll_back(mark);
  state.refresh_bands();
}

}  // namespace weir::balancer::planning
