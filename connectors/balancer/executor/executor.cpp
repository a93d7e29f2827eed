#include "connectors/balancer/executor/executor.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/cluster/topic_endpoint.h"
#include "connectors/balancer/executor/event_log.h"
#include "connectors/balancer/executor/executor_record.h"
#include "connectors/kafka/base/clusters.h"
#include "framework/api/state_keys.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kSourceField = "source.connectionString";
constexpr std::string_view kDestinationField = "destination.connectionString";
constexpr std::string_view kDefaultEventTopic = "weir-executions";

}  // namespace

ExecutorConnector::ExecutorConnector(Context& context, const std::string& name,
                                     const Settings& settings)
    : BundledConnector(context, name, settings),
      context_(context),
      started_ms_(context.clock().epoch_ms()),
      defaults_(executor_defaults(settings)),
      managed_clusters_(context) {}

ExecutorState ExecutorConnector::state_of(const Datastream& stream, const HostView& host) const {
  for (const TaskView& task : host.tasks(stream.connector_name)) {
    const auto known = std::dynamic_pointer_cast<const ExecutorState>(handler_status(task));
    if (task.datastream != stream.name || !known) continue;
    ExecutorState state = *known;
    state.healthy = known->healthy && task.status->healthy;
    if (!state.ready && state.step_error.empty() && !task.status->healthy) {
      state.step_error = task.status->last_error;
    }
    return state;
  }
  ExecutorState state;
  state.approval.unattended = read_executor_settings(defaults_, stream.metadata).unattended;
  state.stopped =
      stream.status != DatastreamStatus::kReady && stream.status != DatastreamStatus::kInitializing;
  return state;
}

ExecutorDeployment ExecutorConnector::deployment(const Datastream& stream) {
  const kafka::ConnectionString from = parse_topic(stream.source, kSourceField);
  const kafka::ConnectionString to = parse_topic(stream.destination, kDestinationField);
  if (from.brokers == to.brokers && from.topic == to.topic) {
    throw InputError(
        fmt::format("{}: events cannot go to {}, which the plans come from. Name another topic.",
                    kDestinationField, to.topic));
  }
  return {.context = context_,
          .managed_clusters = managed_clusters_,
          .name = stream.name,
          .settings = read_executor_settings(defaults_, stream.metadata),
          .plans = {source_cluster(stream), from.topic},
          .events = {kafka::Clusters(context_.settings()).resolve(to), to.topic},
          .scope = {.connector = stream.connector_name,
                    .task_class = "ExecutorTask",
                    .datastream = stream.name}};
}

void ExecutorConnector::validate(Datastream& stream, const Datastream* stored) {
  if (stream.destination.connection_string.empty()) {
    kafka::ConnectionString to = parse_topic(stream.source, kSourceField);
    to.topic = kDefaultEventTopic;
    stream.destination.connection_string = to.canonical();
  }
  (void)deployment(stream);
  KafkaConnector::validate(stream, stored);
}

void ExecutorConnector::prepare(const Datastream& stream) {
  const ExecutorDeployment parts = deployment(stream);
  kafka::Admin admin(parts.events.cluster);

  // A datastream from a saved file keeps its time of creation.
  const bool restored = to_integer(creation_time(stream)).value_or(started_ms_) < started_ms_;
  ExecutorRecord(parts).note_deployment(restored, event_topic_was_used(admin, parts.events.topic));
  ensure_event_topic(admin, parts.events.topic);
}

std::vector<DiagQuery> ExecutorConnector::queries() {
  const auto answer = [this](std::span<const TaskView> tasks, const HostView& host) {
    const auto stream = tasks.empty() ? std::nullopt : host.datastream(tasks.front().datastream);
    return stream ? to_json(state_of(*stream, host), stream->name) : "null";
  };
  std::vector<DiagQuery> all = BundledConnector::queries();
  all.push_back({.name = "executor_state",
                 .help = "An executor's newest plan, and how its cluster's execution stands.",
                 .per_datastream = true,
                 .answer = answer});
  return all;
}

// It reads the whole topic at each start: the plan that matters may be its oldest record.
kafka::SourceSpec ExecutorConnector::source(const Datastream& stream) const {
  return {.mode = kafka::SourceMode::kAssigned,
          .group_id = fmt::format("weir-executor-{}-{}", context_.cluster_name(), stream.name),
          .read_back = Millis::max()};
}

std::unique_ptr<kafka::RecordHandler> ExecutorConnector::make_handler(const Datastream& stream,
                                                                      TaskContext& task,
                                                                      std::function<void()> wake) {
  return make_executor_handler(deployment(stream), task.lease(), std::move(wake));
}

void add_executor(Registry& registry) {
  registry.add_connector(
      {.type = "executor",
       .help = "Runs the plans of a plan topic on their cluster, each once it is approved.",
       .keys = kafka::KafkaConnector::keys() + prefixed_executor_keys(),
       .metadata_keys = prefixed_executor_keys(),
       .metrics = kafka::KafkaConnector::metrics(executor_metrics()),
       .make = [](Context& context, const std::string& name, const Settings& settings) {
         return std::make_unique<ExecutorConnector>(context, name, settings);
       }});
  for (Route& route : executor_routes()) registry.add_route(std::move(route));
}

}  // namespace weir::balancer
