#include "connectors/kafka/base/kafka_connector.h"

#include "connectors/kafka/base/kafka_task.h"
#include "connectors/kafka/base/task_metrics.h"

namespace weir::kafka {
namespace {

ConnectionString source_of(const Datastream& stream) {
  return parse_connection_string(stream.source.connection_string, "source.connectionString");
}

}  // namespace

std::string task_prefix(const Datastream& stream) {
  const auto found = stream.metadata.find("system.taskPrefix");
  return found == stream.metadata.end() ? stream.name : found->second;
}

Keys KafkaConnector::keys() { return TaskSettings::keys(); }

std::vector<Metric> KafkaConnector::metrics(const std::vector<Metric>& own) {
  std::vector<Metric> all = TaskMetrics::declared();
  all.insert(all.end(), own.begin(), own.end());
  return all;
}

std::shared_ptr<const HandlerStatus> KafkaConnector::handler_status(const TaskView& task) {
  const auto* status = dynamic_cast<const KafkaTaskStatus*>(task.status.get());
  return status != nullptr ? status->handler : nullptr;
}

KafkaConnector::KafkaConnector(Context& context, std::string name, const Settings& settings)
    : host_(context),
      connector_name_(std::move(name)),
      task_settings_(TaskSettings::read(settings, context)),
      known_clusters_(context.settings()) {}

KafkaConnector::~KafkaConnector() = default;

void KafkaConnector::validate_controls(const Datastream& stream) {
  (void)Controls::read(stream.metadata);
}

Cluster KafkaConnector::source_cluster(const Datastream& stream) const {
  ConnectionString where = source_of(stream);
  if (!task_settings_.consumer_brokers.empty()) where.brokers = task_settings_.consumer_brokers;
  return known_clusters_.resolve(where, task_settings_.consumer);
}

std::map<TopicPartition, KafkaConnector::StoredOffset> KafkaConnector::stored_offsets(
    const Datastream& stream) const {
  constexpr Millis kPatience{5'000};
  const SourceSpec spec = source(stream);
  Cluster cluster = source_cluster(stream);
  task_settings_.consumer_factory(cluster.client);
  Admin admin(cluster, kPatience);
  const Metadata metadata =
      TopicSelector(source_of(stream).topic, spec.topic_is_pattern).look_up(admin);

  std::map<TopicPartition, StoredOffset> offsets;
  std::vector<TopicPartition> partitions;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      offsets[partitions.emplace_back(TopicPartition{topic.name, partition.index})] = {};
    }
  }
  if (partitions.empty()) return offsets;
  const Group group(cluster, spec.group_id, task_settings_.metadata_interval, [] {});
  for (const auto& [name, kept] : group.committed(partitions))
    offsets[name].committed = kept.offset;
  for (const auto& [name, end] : admin.offsets(metadata, OffsetKind::kLastStable, kPatience)) {
    offsets[name].end = end;
  }
  return offsets;
}

std::unique_ptr<Task> KafkaConnector::make_task(const Datastream& stream, TaskContext& task) {
  const SourceSpec spec = source(stream);
  Cluster cluster = source_cluster(stream);
  if (task_settings_.stream_in_client_id) {
    cluster.client.emplace("client.id", Group::kClientPrefix).first->second += '-' + stream.name;
  }
  task_settings_.consumer_factory(cluster.client);
  const MetricScope scope{connector_name_, std::string(spec.task_class), stream.name};
  TaskParts parts{.context = host_,
                  .settings = task_settings_,
                  .stream = stream,
                  .spec = spec,
                  .cluster = std::move(cluster),
                  .metrics = {host_.metrics(), scope, task_settings_.additional_metrics}};
  return std::make_unique<KafkaTask>(
      std::move(parts), task, TopicSelector(source_of(stream).topic, spec.topic_is_pattern),
      [&](std::function<void()> wake) { return make_handler(stream, task, std::move(wake)); });
}

std::vector<DiagQuery> KafkaConnector::queries() { return source_queries(); }

std::vector<StreamAction> KafkaConnector::actions() {
  const auto action_source = [this](const Datastream& stream) {
    return ActionSource{source_cluster(stream),
                        {source_of(stream).topic, source(stream).topic_is_pattern}};
  };
  return control_actions(action_source, host_.clock());
}

}  // namespace weir::kafka
