#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "connectors/balancer/planner/placement.h"
#include "connectors/balancer/planner/rules.h"
#include "connectors/balancer/planner/score.h"

namespace weir::balancer::planning {

// What every part of the search works on: a placement, its score, and a journal to undo steps.
// Effort is counted in work, not time, and chance has a fixed seed, so a search always repeats.
class Workspace {
 public:
  using Mark = std::size_t;

  Workspace(const Problem& problem, Layout layout, const Usage& usage)
      : problem_(problem),
        placement_(problem, std::move(layout), usage.nodes),
        score_(problem, placement_) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Layout& layout() const { return placement_.layout(); }
  [[nodiscard]] Layout release() && { return std::move(placement_).release(); }
  [[nodiscard]] Score& score() { return score_; }
  [[nodiscard]] const Score& score() const { return score_; }

  [[nodiscard]] Step move(Part part, Node from, Node to) const {
    return {part, from, to, leader_after(problem_, layout(), part, from, to)};
  }
  [[nodiscard]] bool can_move(Part part, Node from, Node to) const {
    return may_move(problem_, layout(), part, from, to) &&
           placement_.has_room(to, placement_.size_on(part, to));
  }

  void apply(const Step& step) { journal_.push_back(take(step)); }
  [[nodiscard]] Mark mark() const { return journal_.size(); }
  void roll_back(Mark mark) {
    for (; journal_.size() > mark; journal_.pop_back()) take(journal_.back());
  }

  // Calls `visit` with each broker whose load has changed since the mark, some more than once.
  void for_touched(Mark mark, auto&& visit) const {
    for (const Step& undo : std::span(journal_).subspan(mark)) {
      for (const Node node : {undo.from, undo.to, undo.leader, layout().leader[undo.part]}) {
        if (node != kNone) visit(node);
      }
    }
  }

  void refresh_bands() {
    if (!score_.bands_are_stale()) return;
    score_.level_to(placement_.loads());
    spend(kStepWork / 2 * problem_.node_count());
  }

  // One unit of work is one look at one candidate.
  void spend(std::int64_t work) { work_ += work; }
  [[nodiscard]] std::int64_t work() const { return work_; }

  // Leads the search down another path than the usual one, which is that of attempt 0.
  void vary(int attempt) { chance_ += static_cast<std::uint64_t>(attempt); }

  // A number below `count`.
  [[nodiscard]] std::size_t pick(std::size_t count) {
    chance_ = chance_ * 6364136223846793005U + 1442695040888963407U;
    return (chance_ >> 32) * count >> 32;
  }
  [[nodiscard]] double fraction() { return static_cast<double>(pick(1024)) / 1024; }

  // Calls `visit` with all items, or with about `limit` of them that are evenly spaced.
  template <typename Items>
  void sample(const Items& items, std::size_t limit, auto&& visit) {
    const std::size_t count = items.size();
    const std::size_t stride = count <= limit ? 1 : (count + limit - 1) / limit;
    spend(static_cast<std::int64_t>(count / stride) + 1);
    for (std::size_t at = stride == 1 ? 0 : pick(stride); at < count; at += stride)
      visit(items[at]);
  }

 private:
  static constexpr std::int64_t kStepWork = 32;

  Step take(const Step& step) {
    const Step undo = placement_.apply(step);
    score_.follow(step, undo.leader);
    spend(kStepWork);
    return undo;
  }

  const Problem& problem_;
  Placement placement_;
  Score score_;
  std::vector<Step> journal_;
  std::int64_t work_ = 0;
  std::uint64_t chance_ = 1;
};

}  // namespace weir::balancer::planning
