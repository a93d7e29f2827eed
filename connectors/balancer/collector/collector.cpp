#include "connectors/balancer/collector/collector.h"

#include <fmt/format.h>

#include "connectors/balancer/cluster/metrics_topic.h"
#include "connectors/balancer/collector/collector_metrics.h"
#include "connectors/balancer/collector/collector_settings.h"
#include "connectors/balancer/collector/collector_task.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kSourceField = "source.connectionString";
constexpr std::string_view kDestinationField = "destination.connectionString";
constexpr std::string_view kDefaultTopic = "weir-metrics";

void check_topic_pattern(const std::string& pattern) {
  try {
    (void)select_topics({}, {pattern}, {});
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", kSourceField, error.what()));
  }
}

class Collector final : public Connector {
 public:
  Collector(Context& context, const Settings& settings)
      : context_(context), defaults_(read_collector_defaults(settings)) {}

  bool singleton() const override { return true; }

  void validate(Datastream& stream, const Datastream* /*stored*/) override {
    auto source = kafka::parse_connection_string(stream.source.connection_string, kSourceField);
    check_topic_pattern(source.topic);
    if (stream.destination.connection_string.empty()) {
      source.topic = kDefaultTopic;
      stream.destination.connection_string = source.canonical();
    }
    kafka::check_topic_name(ends_of(stream).topic, kDestinationField);
    (void)read_collector_options(defaults_, stream.metadata);
  }

  void prepare(const Datastream& stream) override {
    const CollectorEnds ends = ends_of(stream);
    kafka::Admin admin(ends.destination);
    ensure_metrics_topic(admin, ends.topic, stream.destination.partitions);
  }

  std::unique_ptr<Task> make_task(const Datastream& stream, TaskContext& task) override {
    return make_collector_task(context_, task, stream, ends_of(stream), defaults_);
  }

 private:
  [[nodiscard]] CollectorEnds ends_of(const Datastream& stream) const {
    const kafka::Clusters clusters(context_.settings());
    const auto from = kafka::parse_connection_string(stream.source.connection_string, kSourceField);
    const auto to =
        kafka::parse_connection_string(stream.destination.connection_string, kDestinationField);
    return {.source = clusters.resolve(from),
            .topic_pattern = from.topic,
            .destination = clusters.resolve(to),
            .topic = to.topic,
            .serde = &series_serde(context_, stream.destination.payload_serde,
                                   "destination.payloadSerDe")};
  }

  Context& context_;
  const Properties defaults_;
};

}  // namespace

void add_collector(Registry& registry) {
  registry.add_connector(
      {.type = "collector",
       .help = "Measures a Kafka cluster and writes rounds of series to a metrics topic.",
       .keys = collector_keys(),
       .metadata_keys = collector_keys(),
       .metrics = collector_metrics(),
       .make = [](Context& context, const std::string& /*name*/, const Settings& settings) {
         return std::make_unique<Collector>(context, settings);
       }});
}

}  // namespace weir::balancer
