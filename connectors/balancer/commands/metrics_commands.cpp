#include <fmt/format.h>

#include <algorithm>

#include "config/files.h"
#include "config/text.h"
#include "connectors/balancer/cluster/metrics_topic.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/import/text_file.h"
#include "connectors/balancer/metrics/key_spread.h"
#include "connectors/balancer/metrics/reading.h"
#include "connectors/balancer/metrics/series.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/stored_json.h"
#include "connectors/kafka/base/clusters.h"
#include "serde/codec/prometheus_text.h"
#include "serde/codec/utc_time.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using serde::KeySchema;

constexpr Key kTo{.name = "to",
                  .placeholder = "kafka://HOST:PORT/TOPIC",
                  .help = "The metrics topic. It is created if it is missing."};
constexpr Key kCluster{.name = "cluster",
                       .placeholder = "NAME",
                       .help = "The label `cluster`, in place of the input's."};
constexpr Key kSerde{.name = "serde",
                     .fallback = "prometheus",
                     .placeholder = "NAME",
                     .help = "The format of the records."};

constexpr Key kTextInput{.name = "input",
                         .placeholder = "FILE",
                         .letter = 'i',
                         .repeatable = true,
                         .help = "Prometheus text, such as a saved /metrics page."};
constexpr Key kPartitions{.name = "partitions",
                          .type = KeyType::kInteger,
                          .min = 1,
                          .max = 1'000'000,
                          .help = "How many partitions the topic has."};
constexpr Key kTime{
    .name = "time",
    .placeholder = "TIME",
    .help =
        "Of samples that have none: 2026-03-14T10:30:00Z or epoch milliseconds; by default now."};
constexpr Key kListedSchema{.name = kKeySchemaKey.name,
                            .type = KeyType::kChoice,
                            .choices = kKeySchemaKey.choices,
                            .help = "Print each series' key and partition under this schema."};

void require(const Settings& flags, const Key& key, std::string_view example) {
  if (flags.given(key)) return;
  throw InputError(
      fmt::format("{0} is missing. Give it, as in {0} {1}.", flags.spelling(key), example));
}

ExitStatus run_publish(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  Context& context = invocation.context();
  require(flags, kTo, "kafka://k1:9092/weir-metrics");
  const auto to = kafka::parse_connection_string(flags.text(kTo), flags.spelling(kTo));
  kafka::check_topic_name(to.topic, flags.spelling(kTo));
  const SampleSerde& serde = series_serde(context, flags.text(kSerde), flags.spelling(kSerde));
  const kafka::Cluster cluster = kafka::Clusters(context.settings()).resolve(to);
  Snapshot snapshot = load_cluster(invocation);
  if (flags.given(kCluster)) snapshot.cluster = flags.text(kCluster);

  kafka::Admin admin(cluster);
  ensure_metrics_topic(admin, to.topic, std::nullopt);
  SampleWriter writer(cluster, to.topic, serde);
  serde::KeyMaker keys(read_key_schema(flags, kKeySchemaKey),
                       flags.given(kSaltKey) ? flags.text(kSaltKey) : snapshot.cluster);
  const std::int64_t now_ms = context.clock().epoch_ms();
  std::int64_t records = 0;
  write_round(snapshot, now_ms, [&](const Sample& sample) {
    writer.send(sample, keys);
    ++records;
  });
  writer.flush();

  if (flags.boolean(kJsonFlag)) {
    const OrderedJson out{{"cluster", snapshot.cluster},
                          {"topic", to.topic},
                          {"timeMs", now_ms},
                          {"records", records}};
    write_file("-", json_text(out) + '\n');
  } else {
    write_file("-", fmt::format("Wrote a round of {} records to {}, dated {}.\n",
                                with_commas(records), to.topic, serde::format_utc(now_ms)));
  }
  return ExitStatus::kDone;
}

std::int64_t read_time(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  if (!flags.given(kTime)) return invocation.context().clock().epoch_ms();
  const std::string text = flags.text(kTime);
  for (const std::string_view rest : {"", "Z", ":00Z", "T00:00:00Z"}) {
    if (const auto time = serde::parse_utc(text + std::string(rest))) return *time;
  }
  constexpr std::int64_t kLeastMillis = 100'000'000'000;  // Less is seconds, or a date's digits.
  if (const auto millis = to_integer(text); millis >= kLeastMillis) return *millis;
  flags.refuse(kTime, "write a time such as 2026-03-14T10:30:00Z, or milliseconds since 1970");
}

// A prompt, HTTP headers or curl's progress may stand above the first comment or sample. They
// become blank lines, so that the others keep their numbers. A damaged sample is no banner.
void blank_out_banner(std::string& text) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = trim(std::string_view(text).substr(start, end - start));
    const std::string_view first_word = line.substr(0, line.find_first_of(" \t"));
    const bool is_header = first_word.ends_with(':');
    const bool is_sample = !line.empty() && !serde::parse_prometheus_line(line, 0, [](auto&) {});
    if ((is_sample && !is_header) || first_word.find('{') != std::string_view::npos) return;
    text.replace(start, end - start, end - start, ' ');
    start = end + 1;
  }
}

// Says where the samples of the input go under each schema.
class KeyListing {
 public:
  using Sink = std::function<void(std::size_t schema, std::string_view metric, std::string_view key,
                                  std::int32_t partition)>;

  KeyListing(Invocation& invocation, std::vector<KeySchema> schemas)
      : flags_(invocation.flags()),
        schemas_(std::move(schemas)),
        time_ms_(read_time(invocation)),
        partitions_(static_cast<std::int32_t>(flags_.integer(kPartitions))),
        salt_is_given_(flags_.given(kSaltKey)) {
    use_salt(flags_.text(kSaltKey));
  }

  [[nodiscard]] std::int32_t partitions() const { return partitions_; }

  // Once for each series and hour, however often it was scraped.
  void read(const Sink& sink) {
    for (const std::string& file : flags_.each(kTextInput)) {
      const std::string name = file == "-" ? "standard input" : file;
      std::string text = input::read_text_file(file);
      if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
      blank_out_banner(text);
      bool any = false;
      const auto error = serde::parse_prometheus_text(text, time_ms_, [&](const Sample& sample) {
        any = true;
        add(sample, sink);
      });
      if (error || !any) {
        throw InputError(fmt::format("{}: {}. Give Prometheus text, as /metrics serves it.", name,
                                     error ? error->message() : "there is no sample in it"));
      }
    }
  }

 private:
  void use_salt(std::string_view salt) {
    salt_ = salt;
    makers_.clear();
    for (const KeySchema schema : schemas_) makers_.emplace_back(schema, salt);
  }

  void add(const Sample& sample, const Sink& sink) {
    const Reading reading = read_sample(sample);
    const Fingerprint series = combine(reading.identity, fingerprint(reading.cluster));
    if (!seen_.insert(combine(series, sample.time_ms / 3'600'000)).first) return;
    if (!salt_is_given_ && salt_ != reading.cluster) use_salt(reading.cluster);
    for (std::size_t i = 0; i < makers_.size(); ++i) {
      const std::string_view key = makers_[i].key(sample);
      sink(i, sample.name, key, serde::partition_for_key(key, partitions_));
    }
  }

  const Settings& flags_;
  std::vector<KeySchema> schemas_;
  std::int64_t time_ms_;
  std::int32_t partitions_;
  bool salt_is_given_;
  std::string salt_;
  std::vector<serde::KeyMaker> makers_;
  FingerprintSet seen_;
};

std::string list_keys(Invocation& invocation) {
  const bool json = invocation.flags().boolean(kJsonFlag);
  OrderedJson list = OrderedJson::array();
  std::string out;
  KeyListing(invocation, {read_key_schema(invocation.flags(), kListedSchema)})
      .read([&](std::size_t, std::string_view, std::string_view key, std::int32_t partition) {
        if (json) {
          list.push_back({{"key", key}, {"partition", partition}});
        } else {
          out += fmt::format("{}\t{}\n", printable(key), partition);
        }
      });
  return json ? json_text(list) + '\n' : out;
}

std::string spreads_as_json(const std::vector<KeySpread>& spreads, std::int32_t partitions) {
  OrderedJson out{{"series", spreads[0].series()},
                  {"metrics", spreads[0].metrics()},
                  {"partitions", partitions}};
  for (std::size_t i = 0; i < spreads.size(); ++i) {
    const KeySpread& spread = spreads[i];
    out["schemas"].push_back(
        {{"schema", std::string(1, static_cast<char>(serde::kKeySchemas.at(i)))},
         {"fullest", spread.fullest()},
         {"fullestOverMean", spread.fullest_over_mean()},
         {"partitionsPerQuery", spread.partitions_per_query()},
         {"widestMetric", spread.widest_metric()}});
  }
  return json_text(out) + '\n';
}

std::string compare_schemas(Invocation& invocation) {
  KeyListing listing(invocation, {serde::kKeySchemas.begin(), serde::kKeySchemas.end()});
  std::vector<KeySpread> spreads;
  for (const KeySchema schema : serde::kKeySchemas)
    spreads.emplace_back(schema, listing.partitions());
  listing.read([&](std::size_t schema, std::string_view metric, std::string_view,
                   std::int32_t partition) { spreads[schema].add(metric, partition); });
  if (invocation.flags().boolean(kJsonFlag)) return spreads_as_json(spreads, listing.partitions());

  constexpr std::array kMadeOf{"day", "day, metric, labels", "day, metric", "hour"};
  std::vector<Row> rows(1);
  for (const char* title : {"Schema", "Key", "Fullest partition", "Against the mean",
                            "A query reads", "A metric is on"}) {
    rows[0].push_back({title, Tint::kDim});
  }
  for (std::size_t i = 0; i < spreads.size(); ++i) {
    rows.push_back({{std::string(1, static_cast<char>(serde::kKeySchemas.at(i)))},
                    {kMadeOf.at(i)},
                    {with_commas(spreads[i].fullest())},
                    {fmt::format("{:.2f}x", spreads[i].fullest_over_mean())},
                    {with_commas(spreads[i].partitions_per_query())},
                    {with_commas(spreads[i].widest_metric())}});
  }
  Page page(invocation.colour());
  page.heading(fmt::format("{} series of {} on {}", with_commas(spreads[0].series()),
                           count_of(spreads[0].metrics(), "metric"),
                           count_of(listing.partitions(), "partition")));
  page.table("<<>>>>", rows);
  page.paragraph("",
                 "The last two columns count partitions, for the most widely spread metric. "
                 "Under B, a query that knows only the metric's name must read them all.");
  return page.text();
}

ExitStatus run_keys(Invocation& invocation) {
  require(invocation.flags(), kTextInput, "metrics.txt");
  require(invocation.flags(), kPartitions, "12");
  const bool listed = invocation.flags().given(kListedSchema);
  write_file("-", listed ? list_keys(invocation) : compare_schemas(invocation));
  return ExitStatus::kDone;
}

}  // namespace

void add_metrics_commands(Registry& registry) {
  registry.add_command(
      {.name = "metrics publish",
       .summary = "Write a cluster to a metrics topic as one round, dated now.",
       .example = "weir metrics publish -i cluster.json --to kafka://k1:9092/weir-metrics",
       .flags =
           cluster_input_flags() + Keys{kTo, kCluster, kSerde, kKeySchemaKey, kSaltKey, kJsonFlag},
       .run = run_publish});
  registry.add_command(
      {.name = "metrics keys",
       .summary = "Show how each key schema would spread your series over partitions.",
       .example = "weir metrics keys -i metrics.txt --partitions 12",
       .flags = {kTextInput, kPartitions, kSaltKey, kTime, kListedSchema, kJsonFlag},
       .run = run_keys});
}

}  // namespace weir::balancer
