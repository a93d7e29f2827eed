#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "connectors/kafka/mirror/copy_plan.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/loop_guard.h"

namespace weir::kafka {

// Makes and grows a stream's destination topics, and holds the sources of those that are unfit.
// One thread at a time, except for cancel().
class TopicKeeper {
 public:
  // Only a keeper whose task is a member of its group is given `loops`.
  TopicKeeper(std::string stream_name, CopyPlan plan, const Cluster& source,
              std::unique_ptr<Destination> destination, const Clock& clock,
              std::optional<LoopRules> loops);

  // Calls `done` for each topic in turn. Throws if either cluster cannot be reached.
  void keep(const std::vector<WantedTopic>& topics,
            const std::function<void(const WantedTopic&, Readiness)>& done);

  [[nodiscard]] const std::string& source_cluster_id() const { return source_cluster_id_; }
  void cancel();

 private:
  void read_source_settings(const std::vector<WantedTopic>& topics);
  [[nodiscard]] TopicState create(const SourceTopic& source);
  void judge(const WantedTopic& wanted, const TopicState& state, Readiness& readiness);
  [[nodiscard]] std::string unfit_settings(const SourceTopic& source,
                                           const TopicState& state) const;
  [[nodiscard]] std::string unknown_settings(const SourceTopic& source,
                                             const TopicState& state) const;
  [[nodiscard]] double spread(const SourceTopic& source, std::int32_t partitions) const;

  std::string stream_name_;
  CopyPlan plan_;
  const Clock& clock_;
  Cluster source_cluster_;
  Admin source_;
  std::unique_ptr<Destination> destination_;
  const KafkaDestination* kafka_;  // Null for another kind.
  std::optional<LoopGuard> loops_;
  std::string source_cluster_id_;
  std::map<std::string, TopicConfig> source_settings_;  // Empty where Kafka does not offer them.
};

}  // namespace weir::kafka
