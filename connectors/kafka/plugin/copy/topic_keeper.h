#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "connectors/kafka/plugin/copy/copy_plan.h"

namespace weir::kafka {

struct WantedTopic {
  SourceTopic source;
  std::optional<std::string> copied_to;
  bool operator==(const WantedTopic&) const = default;
};

// Makes and grows a stream's destination topics. One thread at a time, except for cancel().
class TopicKeeper {
 public:
  TopicKeeper(std::string stream_name, CopyPlan plan, const Cluster& source,
              std::unique_ptr<Destination> destination);

  // Calls `done` for each topic in turn. Throws if either cluster cannot be reached.
  void keep(const std::vector<WantedTopic>& topics,
            const std::function<void(const WantedTopic&, Readiness)>& done);

  [[nodiscard]] const std::string& source_cluster_id() const { return source_cluster_id_; }
  void cancel();

 private:
  [[nodiscard]] std::optional<TopicConfig> source_settings(const std::string& topic);
  [[nodiscard]] TopicState create(const SourceTopic& source);
  void compare(const SourceTopic& source, const TopicState& state);
  void fit(const WantedTopic& wanted, const TopicState& state, Readiness& readiness);

  std::string stream_name_;
  CopyPlan plan_;
  Cluster source_cluster_;
  Admin source_;
  std::unique_ptr<Destination> destination_;
  std::string source_cluster_id_;
  std::set<std::string> compared_;
};

}  // namespace weir::kafka
