#include "weir/kafka/kafka_connector.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/base/bundled_connector.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/base/kafka_task.h"
#include "connectors/kafka/base/login.h"
#include "connectors/kafka/base/task_metrics.h"
#include "connectors/kafka/net/workers.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

ConnectionString source_of(const Datastream& stream) {
  return parse_connection_string(stream.source.connection_string, "source.connectionString");
}

TopicSelector selector_of(const Datastream& stream, const SourceSpec& spec) {
  return {source_of(stream).topic, spec.topic_is_pattern, spec.only_by_name};
}

}  // namespace

std::string task_prefix(const Datastream& stream) {
  const auto found = stream.metadata.find("system.taskPrefix");
  return found == stream.metadata.end() ? stream.name : found->second;
}

std::optional<std::int64_t> max_read_rate(const Datastream& stream) {
  const Settings metadata(stream.metadata);
  if (!metadata.given(kMaxReadRate)) return std::nullopt;
  return metadata.integer(kMaxReadRate);
}

std::string destination_topic(const Datastream& stream) {
  constexpr std::string_view kField = "destination.connectionString";
  std::string topic = parse_connection_string(stream.destination.connection_string, kField).topic;
  check_topic_name(topic, kField);
  return topic;
}

std::unique_ptr<AdminClient> open_admin_client(Context& context,
                                               std::string_view connection_string) {
  return std::make_unique<Admin>(
      Clusters(context.settings())
          .resolve(parse_connection_string(connection_string, "the connection string")));
}

struct KafkaConnector::Parts {
  Context& context;
  std::string name;
  TaskSettings settings;
  Clusters clusters;

  std::unique_ptr<PositionStore> positions =
      std::make_unique<PositionStore>(context, std::bind_front(run_on_worker, "the state topic"));

  [[nodiscard]] bool is_allowed(const std::string& broker) const {
    return std::ranges::count(settings.allowed_brokers, to_lower(broker), to_lower) > 0;
  }

  [[nodiscard]] Cluster source_cluster(const Datastream& stream) const {
    ConnectionString where = source_of(stream);
    std::vector<std::string> trusted = settings.consumer_brokers;
    if (trusted.empty()) {
      std::ranges::copy_if(where.brokers, std::back_inserter(trusted),
                           [&](const std::string& broker) { return is_allowed(broker); });
    }
    if (trusted.empty()) {
      return resolve_unlisted(clusters, where, settings.consumer, settings.consumer_prefix,
                              kAllowedClusters.name);
    }
    where.brokers = std::move(trusted);
    return clusters.resolve(where, settings.consumer);
  }

  // An update that keeps its source is not judged by it again, so that it can always be made.
  void check_source(const Datastream& stream, const Datastream* stored,
                    const SourceSpec& spec) const {
    (void)Controls::read(stream.metadata);
    (void)max_read_rate(stream);
    const TopicSelector selector = selector_of(stream, spec);
    if (stored != nullptr && stored->source.connection_string == stream.source.connection_string)
      return;
    selector.refuse_impossible();
    for (const std::string& broker : source_of(stream).brokers) {
      if (settings.allowed_brokers.empty() || is_allowed(broker)) continue;
      throw InputError(fmt::format("source.connectionString: {} is not in {}. Name only {}.",
                                   broker, kAllowedClusters.name,
                                   fmt::join(settings.allowed_brokers, ", ")));
    }
    (void)source_cluster(stream);
  }
};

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
    : parts_(std::make_unique<Parts>(Parts{.context = context,
                                           .name = std::move(name),
                                           .settings = TaskSettings::read(settings, context),
                                           .clusters = Clusters(context.settings())})) {}

KafkaConnector::~KafkaConnector() = default;

Context& KafkaConnector::context() const { return parts_->context; }

void KafkaConnector::validate(Datastream& stream, const Datastream* stored) {
  parts_->check_source(stream, stored, source(stream));
}

std::unique_ptr<AdminClient> KafkaConnector::source_admin(const Datastream& stream) const {
  return std::make_unique<Admin>(parts_->source_cluster(stream));
}

SourceSpec KafkaConnector::source(const Datastream& stream) const {
  const TaskSettings& settings = parts_->settings;
  std::string group = settings.consumer_group_id;
  if (group.empty()) group = Settings(stream.metadata).text({.name = "group.id"});
  const bool named = !group.empty();
  if (!named) {
    group = fmt::format("weir-{}-{}-{}", parts_->name, context().cluster_name(), stream.name);
  }
  return {.group_id = std::move(group),
          .group_is_named = named,
          .start_at_end = settings.consumer_reset == OffsetReset::kLatest,
          .reset = settings.consumer_reset.value_or(OffsetReset::kEarliest)};
}

std::unique_ptr<Task> KafkaConnector::make_task(const Datastream& stream, TaskContext& task) {
  const TaskSettings& settings = parts_->settings;
  const SourceSpec spec = source(stream);
  Cluster cluster = parts_->source_cluster(stream);
  if (settings.stream_in_client_id) {
    cluster.client.emplace("client.id", kMemberClientPrefix).first->second += '-' + stream.name;
  }
  settings.consumer_factory(cluster.client);
  const MetricScope scope{parts_->name, std::string(spec.task_class), stream.name};
  TaskParts parts{.context = context(),
                  .settings = settings,
                  .positions = *parts_->positions,
                  .stream = stream,
                  .spec = spec,
                  .cluster = cluster,
                  .client = ClusterClient::shared(cluster),
                  .metrics = {context().metrics(), scope, settings.additional_metrics},
                  .lease = task.lease()};
  return std::make_unique<KafkaTask>(
      std::move(parts), task, selector_of(stream, spec),
      [&](std::function<void()> wake) { return make_handler(stream, task, std::move(wake)); });
}

std::vector<DiagQuery> KafkaConnector::queries() { return source_queries(); }

std::vector<StreamAction> KafkaConnector::actions() {
  const auto action_source = [this](const Datastream& stream) {
    return ActionSource{parts_->source_cluster(stream), selector_of(stream, source(stream))};
  };
  return control_actions(action_source, context().clock());
}

Cluster BundledConnector::source_cluster(const Datastream& stream) const {
  return parts_->source_cluster(stream);
}

std::map<TopicPartition, BundledConnector::StoredOffset> BundledConnector::stored_offsets(
    const KafkaConnector& connector, const Datastream& stream) {
  constexpr Millis kTimeout{5'000};
  const Parts& parts = *connector.parts_;
  const SourceSpec spec = connector.source(stream);
  Cluster cluster = parts.source_cluster(stream);
  parts.settings.consumer_factory(cluster.client);
  Admin admin(cluster, kTimeout);
  const Metadata metadata = selector_of(stream, spec).look_up(admin);

  std::map<TopicPartition, StoredOffset> offsets;
  std::vector<TopicPartition> partitions;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      offsets[partitions.emplace_back(TopicPartition{topic.name, partition.index})] = {};
    }
  }
  if (partitions.empty()) return offsets;
  CommittedOffsets committed = admin.committed_offsets(spec.group_id, partitions);
  committed.merge(parts.positions->load(
      stream.name, {creation_time(stream), spec.group_id, metadata.cluster_id}));
  for (auto& [name, offset] : offsets) {
    if (committed.contains(name)) offset.committed = committed.at(name).offset;
  }
  for (const auto& [name, end] : admin.offsets(metadata, OffsetKind::kLastStable, kTimeout)) {
    offsets[name].end = end;
  }
  return offsets;
}

const TaskSettings& BundledConnector::task_settings() const { return parts_->settings; }

}  // namespace weir::kafka
