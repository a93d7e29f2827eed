#include "connectors/balancer/publisher/balancer.h"

#include <fmt/format.h>

#include "connectors/balancer/cluster/topic_endpoint.h"
#include "connectors/balancer/publisher/balancer_metrics.h"
#include "connectors/balancer/publisher/handler.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kSourceField = "source.connectionString";
constexpr std::string_view kDestinationField = "destination.connectionString";
constexpr std::string_view kDefaultSerde = "prometheus";
constexpr std::string_view kDefaultPlanTopic = "weir-plans";

const SampleSerde& sample_serde(Context& context, std::string_view name) {
  try {
    if (const auto* serde = dynamic_cast<const SampleSerde*>(&context.serde(name))) return *serde;
  } catch (const InputError& error) {
    throw InputError(fmt::format("source.payloadSerDe: {}", error.what()));
  }
  throw InputError(fmt::format(
      "source.payloadSerDe: records of the serde {:?} hold no samples. Name prometheus, "
      "prometheus-json or cruise-control.",
      name));
}

std::string answer_state(std::span<const TaskView> tasks, const HostView& /*host*/) {
  if (tasks.empty() || tasks.front().task_name.empty()) return "null";
  const auto state = BalancerConnector::state_of(tasks.front());
  return to_json(state ? *state : BalancerState{}, tasks.front().datastream);
}

}  // namespace

BalancerConnector::BalancerConnector(Context& context, const std::string& name,
                                     const Settings& settings)
    : BundledConnector(context, name, settings),
      context_(context),
      defaults_(balancer_defaults(settings)),
      managed_clusters_(context) {}

std::shared_ptr<const BalancerState> BalancerConnector::state_of(const TaskView& task) {
  return std::dynamic_pointer_cast<const BalancerState>(handler_status(task));
}

Deployment BalancerConnector::deployment(const Datastream& stream) {
  const kafka::ConnectionString from = parse_topic(stream.source, kSourceField);
  const kafka::ConnectionString to = parse_topic(stream.destination, kDestinationField);
  if (from.brokers == to.brokers && from.topic == to.topic) {
    throw InputError(
        fmt::format("{}: plans cannot go to {}, which the metrics come from. Name "
                    "another topic.",
                    kDestinationField, to.topic));
  }
  std::string_view serde = stream.source.payload_serde;
  if (serde.empty()) serde = task_settings().default_value_serde;
  if (stream.source.payload_serde.empty() && (serde.empty() || serde == "bytes"))
    serde = kDefaultSerde;
  return {.context = context_,
          .managed_clusters = managed_clusters_,
          .serde = sample_serde(context_, serde),
          .settings = read_balancer_settings(defaults_, stream.metadata),
          .source = source_cluster(stream),
          .source_topic = from.topic,
          .destination = {.cluster = kafka::Clusters(context_.settings()).resolve(to),
                          .topic = to.topic,
                          .datastream = stream.name,
                          .transactional_id = client_name(stream)},
          .scope = {.connector = stream.connector_name,
                    .task_class = "BalancerTask",
                    .datastream = stream.name}};
}

void BalancerConnector::validate(Datastream& stream, const Datastream* stored) {
  if (stream.destination.connection_string.empty()) {
    kafka::ConnectionString to = parse_topic(stream.source, kSourceField);
    to.topic = kDefaultPlanTopic;
    stream.destination.connection_string = to.canonical();
  }
  if (stream.destination.partitions.value_or(1) != 1) {
    throw InputError("destination.partitions: a plan topic has one partition. Leave it out.");
  }
  stream.destination.partitions = 1;
  const Deployment parts = deployment(stream);
  KafkaConnector::validate(stream, stored);
  refuse_unfit_plan_topic(parts.destination);
}

// Kafka makes its offsets and transaction logs on first use. Made now, their hundred partitions
// are in the first round of metrics; made later, they would upset the first plan.
void BalancerConnector::prepare(const Datastream& stream) {
  const Deployment parts = deployment(stream);
  PlanTopic(parts.destination, nullptr).prepare();
  try {
    (void)kafka::Admin(parts.source, Millis{5'000}).group_members(client_name(stream));
  } catch (const std::runtime_error& error) {
    log::debug(fmt::format("{}: {}", stream.name, error.what()));  // The task reports its own.
  }
}

std::vector<DiagQuery> BalancerConnector::queries() {
  std::vector<DiagQuery> all = KafkaConnector::queries();
  all.push_back({.name = "balancer_state",
                 .help = "What a balancer waits for, and the brokers that it has no data from.",
                 .per_datastream = true,
                 .answer = answer_state});
  return all;
}

kafka::SourceSpec BalancerConnector::source(const Datastream& stream) const {
  return {.mode = kafka::SourceMode::kAssigned,
          .group_id = client_name(stream),
          .read_back = read_balancer_settings(defaults_, stream.metadata).window};
}

std::unique_ptr<kafka::RecordHandler> BalancerConnector::make_handler(const Datastream& stream,
                                                                      TaskContext& task,
                                                                      std::function<void()> wake) {
  return make_balancer_handler(deployment(stream), task.lease(), std::move(wake));
}

// The stream's consumer group and its transactional id.
std::string BalancerConnector::client_name(const Datastream& stream) const {
  return fmt::format("weir-balancer-{}-{}", context_.cluster_name(), stream.name);
}

void add_balancer(Registry& registry) {
  registry.add_connector(
      {.type = "balancer",
       .help = "Reads a stream of metrics and publishes reassignment plans.",
       .keys = kafka::KafkaConnector::keys() + prefixed_balancer_keys(),
       .metadata_keys = prefixed_balancer_keys(),
       .metrics = kafka::KafkaConnector::metrics(balancer_metrics()),
       .make = [](Context& context, const std::string& name, const Settings& settings) {
         return std::make_unique<BalancerConnector>(context, name, settings);
       }});
  for (Route& route : balancer_routes()) registry.add_route(std::move(route));
}

}  // namespace weir::balancer
