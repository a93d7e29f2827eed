#include "connectors/balancer/monitor/monitor.h"

#include <fmt/format.h>

#include "config/shell.h"
#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/monitor/gauges.h"
#include "connectors/balancer/monitor/monitor_task.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/state_topic_key.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kMonitorSource = "source.connectionString";

// The findings' commands reach the cluster as the host does.
FixCommands commands_for(Context& context, const kafka::Cluster& cluster) {
  FixCommands commands{.bootstrap_server = cluster.address()};
  const kafka::Clusters clusters(context.settings());
  for (const auto& [name, known] : clusters.all()) {
    const auto file = context.settings().find(fmt::format("cluster.{}.config", name));
    if (known.brokers == cluster.brokers && file != context.settings().end()) {
      commands.command_config = file->second;
    }
  }
  if (const std::string topic = state_topic_name(context);
      topic != kafka::kStateTopicKey.fallback) {
    commands.weir_flags =
        " --override " + shell_quote(fmt::format("{}={}", kafka::kStateTopicKey.name, topic));
  }
  return commands;
}

}  // namespace

MonitorDeployment MonitorConnector::deployment(const Datastream& stream) const {
  auto source = kafka::parse_connection_string(stream.source.connection_string, kMonitorSource);
  if (source.topic != "*" && source.topic != ".*") {
    source.topic = "*";
    throw InputError(fmt::format("{}: a monitor checks a whole cluster. Write {}.", kMonitorSource,
                                 source.canonical()));
  }
  source.topic = "*";
  const kafka::Cluster cluster = kafka::Clusters(context_.settings()).resolve(source);
  source.brokers = cluster.brokers;  // As ManagedClusters names its store.
  source.tls = cluster.uses_tls();
  return {.context = context_,
          .name = stream.name,
          .settings = read_monitor_settings(defaults_, stream.metadata),
          .cluster = cluster,
          .location = source.canonical(),
          .commands = commands_for(context_, cluster)};
}

void MonitorConnector::validate(Datastream& stream, const Datastream* /*stored*/) {
  (void)deployment(stream);
  if (!stream.destination.connection_string.empty()) {
    throw InputError("destination.connectionString: a monitor writes to no topic. Leave it out.");
  }
  if (stream.metadata.try_emplace("maxTasks", "1").first->second != "1") {
    throw InputError("metadata.maxTasks: a monitor has one task. Leave it out.");
  }
}

std::unique_ptr<Task> MonitorConnector::make_task(const Datastream& stream, TaskContext& task) {
  return make_monitor_task(deployment(stream), task, stream, defaults_);
}

void add_monitor(Registry& registry) {
  registry.add_connector(
      {.type = "monitor",
       .help = "Keeps checking a Kafka cluster: its findings, which brokers can be stopped, and "
               "which are slow.",
       .keys = monitor_keys(),
       .metadata_keys = monitor_keys(),
       .metrics = monitor_metrics(),
       .make = [](Context& context, const std::string& /*name*/, const Settings& settings) {
         return std::make_unique<MonitorConnector>(context, settings);
       }});
  for (Route& route : monitor_routes()) registry.add_route(std::move(route));
}

}  // namespace weir::balancer
