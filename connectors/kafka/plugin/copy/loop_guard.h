#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/plugin/copy/copy_plan.h"
#include "connectors/kafka/plugin/copy/loops.h"

namespace weir::kafka {

struct LoopRules {
  bool marks_origin = false;
  bool starts_unasked = true;  // At the beginning, where nobody has said to.
};

// Holds a topic whose records other datastreams would bring back to it. A datastream joins its
// group before it looks for others, so of two that start at once, one at least sees the other.
class LoopGuard {
 public:
  LoopGuard(const Cluster& destination, const Clock& clock, const LoopRules& rules);

  // `names` are the topics' destinations. Throws RetriableError.
  void survey(const std::vector<WantedTopic>& topics, const std::vector<std::string>& names,
              const std::map<std::string, TopicState>& existing, bool one_cluster);

  // As of the last survey. It fills in the cause of a refusal, unless the topic need only wait.
  [[nodiscard]] bool admits(const WantedTopic& topic, Readiness& readiness);

  void cancel() { readers_.cancel(); }

 private:
  struct Known {
    Copy copy;
    LoopVerdict verdict;
    Instant since;
    bool admitted = false;
  };

  const std::string address_;
  const Clock& clock_;
  const LoopRules rules_;
  ReaderSurvey readers_;
  std::map<std::string, Known> known_;  // By source topic.
  bool marks_origin_ = false;
  const Instant began_ = clock_.now();
  Instant surveyed_at_;
};

}  // namespace weir::kafka
