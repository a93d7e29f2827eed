#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/balancer/capacity/workload.h"

namespace weir::balancer::capacity {

// Whether a workload fits on some brokers of its size.
struct Verdict {
  std::string lacks;  // Empty if it does.
  Amounts fullest;    // The most that a broker has, for each supply with a limit.
};

// Tries a workload on proposed brokers: by arithmetic, and by planning it onto them. Its shapes
// come from shapes_after().
class Trial {
 public:
  // With the loss of a rack or a site, a partition keeps as many replicas as the others can have
  // without holding more of it than before.
  Trial(const Workload& work, Loss loss);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Why no number of brokers would do; empty if some would.
  [[nodiscard]] std::string why_impossible() const;

  // What the shape lacks even if partitions could be cut up; empty if nothing.
  [[nodiscard]] std::string surely_lacks(const Shape& shape) const;

  // Each shape is planned once.
  [[nodiscard]] const Verdict& judge(const Shape& shape);

  // The most that a broker has of each measured supply, where nothing limits it. None if there
  // are too few brokers for a partition's replicas.
  [[nodiscard]] std::optional<Amounts> fullest_without_limits(const Shape& shape);

  [[nodiscard]] std::int64_t replicas() const { return replicas_; }

 private:
  using Figures = std::array<double, kSupplies.size()>;
  struct Totals {
    Figures of_followers{};  // As if each partition had one.
    Figures of_leaders{};
  };
  struct Largest {
    double amount = 0;
    std::string partition;
  };

  void count_partition(const Topic& topic, const Partition& partition, const Figures& leader,
                       const Figures& follower);
  void find_small(const std::vector<std::pair<Partition*, Figures>>& all);
  [[nodiscard]] double least_on_fullest(const Shape& shape, Supply supply) const;
  [[nodiscard]] std::vector<Supply> tightest_first(const Shape& shape) const;
  [[nodiscard]] double pressure(const Shape& shape, Supply supply) const;
  [[nodiscard]] Broker proposed_broker(std::int32_t count, bool limited) const;
  void deal_small_partitions(const Shape& shape);
  [[nodiscard]] Verdict plan_onto(const Shape& shape, const std::vector<Supply>& supplies,
                                  double tolerance, bool limited);

  const Workload& work_;
  Snapshot cluster_;               // Its first few brokers are those that a plan must empty.
  std::vector<Partition*> small_;  // All but the largest few thousand, the larger first.
  std::int32_t widest_ = 0;
  std::int64_t replicas_ = 0;
  std::map<std::int32_t, Totals> by_factor_;
  std::array<Largest, kSupplies.size()> largest_;
  std::map<Shape, Verdict> verdicts_;
};

}  // namespace weir::balancer::capacity
