// A connector that copies the records whose value contains a text. Commits, retries, pauses,
// positions, health and metrics all come from the Kafka base.

#include <weir/kafka.h>
#include <weir/plugin.h>

namespace {

using namespace weir;

constexpr Key kText{.name = "grep.text", .help = "What a record's value must contain."};
constexpr Metric kMatches{.name = "grep_matches_total",
                          .kind = MetricKind::kCounter,
                          .dotted = "matches",
                          .help = "Records that contained the text."};

// One for each task, on that task's thread.
class GrepHandler final : public kafka::RecordHandler {
 public:
  GrepHandler(const Datastream& stream, Metrics& metrics)
      : text_(Settings(stream.metadata).text(kText)),
        topic_(kafka::destination_topic(stream)),
        matches_(metrics.open(kMatches, {stream.connector_name, "GrepTask", stream.name})) {}

  // The base commits an offset once all that was sent up to it is acknowledged.
  void handle(std::span<const Record> records, kafka::Outlet& outlet) override {
    std::vector<Record> found;
    for (Record record : records) {
      if (!record.value || record.value->find(text_) == std::string_view::npos) continue;
      record.topic = topic_;
      record.partition = kAnyPartition;
      found.push_back(record);
    }
    outlet.send(found);
    matches_->record(static_cast<double>(found.size()));
  }

 private:
  std::string text_;
  std::string topic_;
  std::unique_ptr<MetricHandle> matches_;
};

class GrepConnector final : public kafka::KafkaConnector {
 public:
  using KafkaConnector::KafkaConnector;

  void validate(Datastream& stream, const Datastream* stored) override {
    KafkaConnector::validate(stream, stored);
    if (Settings(stream.metadata).text(kText).empty()) {
      throw InputError("metadata has no grep.text. Set it to the text to look for.");
    }
    context().transport(stream.transport_name).complete_destination(stream);
    (void)kafka::destination_topic(stream);
    if (stream.destination.connection_string == stream.source.connection_string) {
      throw InputError("destination.connectionString is the source. Name another topic.");
    }
  }

  void prepare(const Datastream& stream) override {
    const TopicSpec topic{.name = kafka::destination_topic(stream),
                          .partitions = stream.destination.partitions.value_or(1)};
    context().transport(stream.transport_name).ensure_topic(stream, topic);
  }

 private:
  std::unique_ptr<kafka::RecordHandler> make_handler(const Datastream& stream,
                                                     TaskContext& /*task*/,
                                                     std::function<void()> /*wake*/) override {
    return std::make_unique<GrepHandler>(stream, context().metrics());
  }
};

void add(Registry& registry) {
  registry.add_connector(
      {.type = "grep",
       .help = "Copies the records whose value contains a text.",
       .keys = kafka::KafkaConnector::keys(),
       .metadata_keys = {kText},
       .metrics = kafka::KafkaConnector::metrics({kMatches}),
       .make = [](Context& context, const std::string& name, const Settings& settings) {
         return std::make_unique<GrepConnector>(context, name, settings);
       }});
}

}  // namespace

WEIR_PLUGIN("grep", add)
