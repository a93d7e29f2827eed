#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "connectors/kafka/mirror/copy_plan.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/loop_guard.h"
#include "connectors/kafka/mirror/offset_padder.h"
#include "connectors/kafka/mirror/settings_follower.h"
#include "weir/kafka/source_spec.h"

namespace weir::kafka {

// Makes and grows a stream's destination topics, keeps their settings and ACLs in step, and holds
// the sources of those that are unfit. One thread at a time, except for announce() and cancel().
class TopicProvisioner {
 public:
  // Only one whose task is a member of its group is given `loops`.
  TopicProvisioner(std::string stream_name, CopyPlan plan, const Cluster& source, SourceSpec spec,
                   std::unique_ptr<Destination> destination, const Clock& clock,
                   std::optional<LoopRules> loops);

  // Says that check() is about to be called for this topic, so that it can share a request.
  void announce(const std::string& source_topic);

  // Calls `done` for each topic in turn, from answers that were asked for no earlier than `since`.
  // `period` is the usual time between calls. Throws if either cluster cannot be reached.
  void check(const std::vector<WantedTopic>& topics, Instant since, Millis period,
             const std::function<void(const WantedTopic&, Readiness)>& done);

  [[nodiscard]] const std::string& source_cluster_id() const { return source_cluster_id_; }
  [[nodiscard]] std::string clusters() const;  // The addresses of those that it may wait for.
  void cancel();

 private:
  struct Destinations {
    std::string cluster_id;
    std::map<std::string, TopicState> existing;
    std::map<std::string, std::string> errors;
  };

  void read_source_settings(const std::vector<WantedTopic>& topics, const Freshness& freshness);
  [[nodiscard]] SettingsFollower::Verdict follow_source(const std::vector<WantedTopic>& topics,
                                                        std::map<std::string, TopicState>& existing,
                                                        bool one_cluster,
                                                        const Freshness& freshness);
  [[nodiscard]] Destinations find_destinations(const std::vector<WantedTopic>& topics,
                                               const Freshness& freshness);
  [[nodiscard]] const TopicConfig* source_settings(const std::string& topic) const;
  void make(const TopicSpec& topic);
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
  SourceSpec spec_;
  ClusterLookups source_;
  std::unique_ptr<Destination> destination_;
  KafkaDestination* kafka_;         // Null for another kind.
  std::shared_ptr<MapStore> maps_;  // Keeps the map topic open between checks.
  std::optional<LoopGuard> loops_;
  std::optional<SettingsFollower> settings_;
  std::optional<OffsetPadder> padder_;
  Instant pad_until_;
  bool source_answers_ = false;
  std::string source_cluster_id_;
  ClusterLookups::Topics sources_;
  std::stop_source stop_;
};

}  // namespace weir::kafka
