#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "connectors/balancer/planner/goal_status.h"
#include "connectors/balancer/planner/placement.h"
#include "connectors/balancer/planner/rules.h"
#include "connectors/balancer/planner/score.h"

namespace weir::balancer::planning {

// What every part of the search works on: a placement, its score, and a log to undo steps.
// Effort is counted in work, not time, and random numbers have a fixed seed, so a search always
// repeats.
class SearchState {
 public:
  using Mark = std::size_t;

  SearchState(const Problem& problem, Layout layout, const GoalStatus& status)
      : problem_(problem),
        placement_(problem, std::move(layout), status.usage.brokers, status.piled),
        score_(problem, placement_) {}
  SearchState(const SearchState&) = delete;
  SearchState& operator=(const SearchState&) = delete;

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Layout& layout() const { return placement_.layout(); }
  [[nodiscard]] Layout release() && { return std::move(placement_).release(); }
  [[nodiscard]] Score& score() { return score_; }
  [[nodiscard]] const Score& score() const { return score_; }

  // The leadership goes with the replica, unless another broker has more room for the topic's.
  [[nodiscard]] Step move(PartitionIndex partition, BrokerIndex from, BrokerIndex to) const {
    Step step{partition, from, to, leader_after(problem_, layout(), partition, from, to)};
    const BrokerIndex old = layout().leader[partition];
    const LargeTopicIndex topic = old == from ? problem_.large_topic_of(partition) : kNone;
    if (topic == kNone) return step;
    const auto leaders = [&](BrokerIndex at) {
      return placement_.topic_counts().leaders(topic, at);
    };
    if (leaders(step.leader) < leader_band(problem_, topic).limit) return step;
    for (const BrokerIndex other : layout().brokers_of(problem_.partitions[partition])) {
      if (other != kNone && other != from && may_lead(problem_, partition, other) &&
          leaders(other) < leaders(step.leader))
        step.leader = other;
    }
    return step;
  }

  // Whether the rules allow the move, and there is room.
  [[nodiscard]] bool fits(PartitionIndex partition, BrokerIndex from, BrokerIndex to) const {
    return may_move(problem_, layout(), partition, from, to) &&
           placement_.has_room(to, placement_.size_on(partition, to));
  }
  [[nodiscard]] bool can_move(PartitionIndex partition, BrokerIndex from, BrokerIndex to) const {
    return fits(partition, from, to) && !piles_up(move(partition, from, to));
  }

  // Whether the step must be refused because it piles up a large topic. That is allowed only for
  // a goal that comes before `large-topics`.
  [[nodiscard]] bool piles_up(const Step& step) const {
    return !may_pile_ && placement_.spread_change(step).piled > 0;
  }
  [[nodiscard]] bool may_pile() const { return may_pile_; }
  void allow_piling(bool allowed) { may_pile_ = allowed; }

  void apply(const Step& step) { undo_log_.push_back(take(step)); }
  [[nodiscard]] Mark mark() const { return undo_log_.size(); }
  void roll_back(Mark mark) {
    for (; undo_log_.size() > mark; undo_log_.pop_back()) take(undo_log_.back());
  }

  // Calls `visit` with each broker whose load has changed since the mark, some more than once.
  void for_touched(Mark mark, auto&& visit) const {
    for (const Step& undo : std::span(undo_log_).subspan(mark)) {
      for (const BrokerIndex broker :
           {undo.from, undo.to, undo.leader, layout().leader[undo.partition]}) {
        if (broker != kNone) visit(broker);
      }
    }
  }

  void refresh_bands() {
    if (!score_.bands_are_stale()) return;
    score_.level_to(placement_.loads());
    add_work(kStepWork / 2 * std::ssize(problem_.brokers));
  }

  // One unit of work is one candidate examined.
  void add_work(std::int64_t work) { work_ += work; }
  [[nodiscard]] std::int64_t work() const { return work_; }

  // The chains that annealing has tried.
  void add_trials(std::int64_t trials) { trials_ += trials; }
  [[nodiscard]] std::int64_t trials() const { return trials_; }

  // Gives each attempt its own random numbers.
  void reseed(int attempt) { random_state_ += static_cast<std::uint64_t>(attempt); }

  [[nodiscard]] std::size_t random_below(std::size_t count) {
    random_state_ = random_state_ * 6364136223846793005U + 1442695040888963407U;
    return (random_state_ >> 32) * count >> 32;
  }
  [[nodiscard]] double random_fraction() { return static_cast<double>(random_below(1024)) / 1024; }

  // Calls `visit` with all items, or with about `limit` of them that are evenly spaced.
  template <typename Items>
  void sample(const Items& items, std::size_t limit, auto&& visit) {
    const std::size_t count = items.size();
    const std::size_t stride = count <= limit ? 1 : (count + limit - 1) / limit;
    add_work(static_cast<std::int64_t>(count / stride) + 1);
    const std::size_t first = stride == 1 ? 0 : random_below(stride);
    // The visits branch too much for the processor to run ahead to the next cache miss.
    for (std::size_t at = first; stride > 2 && at < count; at += stride)
      __builtin_prefetch(&items[at]);
    for (std::size_t at = first; at < count; at += stride) visit(items[at]);
  }

 private:
  static constexpr std::int64_t kStepWork = 32;

  Step take(const Step& step) {
    const Step undo = placement_.apply(step);
    score_.follow(step, undo.leader);
    add_work(kStepWork);
    return undo;
  }

  const Problem& problem_;
  Placement placement_;
  Score score_;
  std::vector<Step> undo_log_;
  bool may_pile_ = false;
  std::int64_t work_ = 0;
  std::int64_t trials_ = 0;
  std::uint64_t random_state_ = 1;
};

}  // namespace weir::balancer::planning
