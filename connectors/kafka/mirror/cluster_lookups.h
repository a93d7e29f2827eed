#pragma once

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/mirror/reader_survey.h"
#include "connectors/kafka/mirror/shared_lookup.h"

namespace weir::kafka {

struct TopicDescription {
  std::string cluster_id;
  std::string error;            // Why it cannot be described, such as a missing ACL.
  std::int32_t partitions = 0;  // 0 if there is no such topic.
  std::string id;

  // Those that decide what it keeps. None if an ACL hides them, and empty if Kafka does not tell.
  std::optional<TopicConfig> settings;
};

// What a copying datastream asks a cluster again and again. All that use one ClusterClient share
// their requests. Calls block, and throw as an Admin's do. One thread at a time, except for
// announce() and cancel().
class ClusterLookups {
 public:
  using Topics = SharedLookup<TopicDescription>::Values;

  explicit ClusterLookups(const Cluster& cluster);

  [[nodiscard]] Admin& admin() { return admin_; }

  void announce(const std::string& topic);
  [[nodiscard]] Topics describe(const std::vector<std::string>& topics, const Freshness& freshness);

  // Those that decide what each topic keeps, and all that are set on it. Empty if they are hidden.
  [[nodiscard]] SharedLookup<TopicConfig>::Values settings(const std::vector<std::string>& topics,
                                                           const Freshness& freshness);

  // The running readers of these topics at least. With no topics, all, stopped ones too.
  [[nodiscard]] std::shared_ptr<const TopicReaders> readers(
      const std::optional<std::vector<std::string>>& topics, const Freshness& freshness);

  void cancel();

 private:
  struct Shared;

  Admin admin_;
  ReaderSurvey survey_;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace weir::kafka
