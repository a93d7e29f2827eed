#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/mirror/cluster_lookups.h"
#include "connectors/kafka/mirror/copy_plan.h"

namespace weir::kafka {

struct LoopRules {
  std::string group_id;
  bool marks_origin = false;
  bool starts_unasked = true;  // At the beginning, where nobody has said to.
};

// Holds a topic whose records other datastreams would bring back to it. A datastream joins its
// group before it looks for others, so of two that start at once, one at least sees the other.
class LoopGuard {
 public:
  LoopGuard(ClusterLookups& destination, std::string address, const Clock& clock,
            const CopyPlan& plan, LoopRules rules);

  // Throws RetriableError.
  void survey(const std::vector<WantedTopic>& topics,
              const std::map<std::string, TopicState>& existing, bool one_cluster,
              const Freshness& freshness);

  // As of the last survey. It fills in the cause of a refusal, unless the topic need only wait.
  [[nodiscard]] bool admits(const WantedTopic& topic, Readiness& readiness);

  // Also as of the last survey: whether it is held or left out for a loop, and whether other
  // datastreams copy its destination back to it.
  [[nodiscard]] bool refuses(const std::string& source_topic) const;
  [[nodiscard]] bool is_copied_back(const std::string& source_topic) const;

 private:
  struct Known {
    Copy copy;
    Instant since;
    bool may_be_left_out = false;
    LoopVerdict verdict;
    Origin origin;
  };

  void judge(const std::string& topic, Known& known, const TopicReaders& readers,
             bool one_cluster) const;

  const std::string address_;
  const Clock& clock_;
  const CopyPlan& plan_;
  const LoopRules rules_;
  ClusterLookups& destination_;
  std::map<std::string, Known> known_;  // By source topic.
  const Instant began_ = clock_.now();
  Instant surveyed_at_;
};

}  // namespace weir::kafka
