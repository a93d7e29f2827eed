#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/mirror/copy_plan.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/topic_settings.h"

namespace weir::kafka {

// Carries later changes of source topics' settings to their destinations. What it has carried is in
// the map topic; where that is refused, it knows only what it has seen itself. Calls block.
class SettingsFollower {
 public:
  struct Topic {
    std::string source;
    std::shared_ptr<const TopicDescription> description;  // The source's.
    TopicState* destination;                              // It is kept up with the changes.
    double spread = 1;
    bool both_ways = false;  // Other datastreams copy the destination back to it.
  };

  struct Verdict {
    std::string problem;
    std::string note;
    bool try_again = false;
  };

  SettingsFollower(std::string stream_name, const CopyPlan& plan, std::string group_id,
                   ClusterLookups& source, KafkaDestination& destination);

  void made(const std::string& source_topic, const TopicState& destination,
            const Properties& settings);

  // `topics` are all of the task's that have a destination.
  void follow(const std::vector<Topic>& topics, const Freshness& freshness);

  // A destination that has taken over is no longer its source's to change.
  [[nodiscard]] bool has_taken_over(const std::string& source_topic,
                                    const std::string& source_cluster_id,
                                    const TopicState& destination);

  // As of the last follow().
  [[nodiscard]] Verdict verdict(const std::string& source_topic) const;

 private:
  struct Seen {
    std::size_t digest = 0;  // Of the settings that each check reads anyway.
    Verdict verdict;
  };

  struct RefusedValue {
    std::string value;
    std::string reason;
  };

  [[nodiscard]] std::shared_ptr<PersistedMap> store();
  [[nodiscard]] std::string key_of(const std::string& source_topic) const;
  [[nodiscard]] Verdict follow_one(PersistedMap& maps, const Topic& topic,
                                   const TopicConfig& source, const TopicConfig& destination,
                                   std::vector<Write>& writes);
  [[nodiscard]] std::map<std::string, std::string> edit(const std::string& topic,
                                                        const ConfigEdits& edits);

  const std::string stream_name_;
  const CopyPlan& plan_;
  const std::string group_id_;
  ClusterLookups& source_;
  KafkaDestination& destination_;
  std::shared_ptr<PersistedMap> in_memory_;
  std::map<std::string, Seen> seen_;  // By source topic.
  // By destination topic and key. It would be of no use to ask for these again.
  std::map<std::pair<std::string, std::string>, RefusedValue> refused_values_;
  Instant all_due_at_;
};

}  // namespace weir::kafka
