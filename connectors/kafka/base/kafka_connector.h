#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "connectors/kafka/base/record_handler.h"
#include "connectors/kafka/base/source_spec.h"
#include "connectors/kafka/base/task_settings.h"
#include "connectors/kafka/client/cluster.h"
#include "connectors/kafka/client/topic_partition.h"
#include "framework/api/connector.h"
#include "framework/api/context.h"
#include "framework/api/metrics.h"

namespace weir::kafka {

// A connector that reads Kafka. It inherits commits, retries, pauses, positions, health, metrics
// and their /diag queries, and adds a RecordHandler.
class KafkaConnector : public Connector {
 public:
  // The base's settings, for the connector's Factory::keys.
  [[nodiscard]] static Keys keys();

  // The base's metrics and then `own`, for Factory::metrics.
  [[nodiscard]] static std::vector<Metric> metrics(const std::vector<Metric>& own = {});

  // The handler's status within a task's; null until there is one.
  [[nodiscard]] static std::shared_ptr<const HandlerStatus> handler_status(const TaskView& task);

  KafkaConnector(Context& context, std::string name, const Settings& settings);
  ~KafkaConnector() override;

  [[nodiscard]] std::unique_ptr<Task> make_task(const Datastream& stream, TaskContext& task) final;
  [[nodiscard]] std::vector<DiagQuery> queries() override;
  [[nodiscard]] std::vector<StreamAction> actions() override;

  // The stream's source cluster, with this connector's `consumer.*` settings.
  [[nodiscard]] Cluster source_cluster(const Datastream& stream) const;

  struct StoredOffset {
    std::optional<std::int64_t> committed;
    std::optional<std::int64_t> end;  // The last stable offset.
  };

  // What Kafka holds for each source partition, whether or not a task runs. It blocks.
  [[nodiscard]] std::map<TopicPartition, StoredOffset> stored_offsets(
      const Datastream& stream) const;

 protected:
  [[nodiscard]] const TaskSettings& task_settings() const { return task_settings_; }

  // For validate(): checks the metadata that the base reads.
  static void validate_controls(const Datastream& stream);

  [[nodiscard]] virtual SourceSpec source(const Datastream& stream) const = 0;

  // `wake` ends the task's wait for records, from any thread, so that a tick follows.
  [[nodiscard]] virtual std::unique_ptr<RecordHandler> make_handler(const Datastream& stream,
                                                                    TaskContext& task,
                                                                    std::function<void()> wake) = 0;

 private:
  Context& host_;
  std::string connector_name_;
  TaskSettings task_settings_;
  Clusters known_clusters_;
};

}  // namespace weir::kafka
