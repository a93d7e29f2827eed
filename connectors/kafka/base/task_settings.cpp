#include "connectors/kafka/base/task_settings.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "framework/api/mutex.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using enum KeyType;

constexpr double kAnyNumber = -std::numeric_limits<double>::infinity();

constexpr Key kDefaultKeySerde{
    .name = "defaultKeySerde",
    .help = "The serde that checks keys, for a datastream that names none."};
constexpr Key kDefaultValueSerde{
    .name = "defaultValueSerde",
    .help = "The serde that checks values, for a datastream that names none."};
constexpr Key kHashGroupIds{
    .name = "isGroupIdHashingEnabled",
    .type = kBoolean,
    .fallback = "false",
    .help = "Name the group of a new copying datastream <cluster>.<MD5 of its task prefix>."};
constexpr Key kCommitInterval{
    .name = "commitIntervalMs",
    .type = kDuration,
    .fallback = "60000",
    .help = "Time between commits. After a crash, about this much is sent again."};
constexpr Key kCommitTimeout{.name = "commitTimeout",
                             .type = kDuration,
                             .fallback = "30000",
                             .alias = "commitTimeoutMs",
                             .help = "How long a commit may take before it counts as failed."};
constexpr Key kPollTimeout{
    .name = "pollTimeoutMs",
    .type = kDuration,
    .fallback = "30000",
    .help = "The longest wait for records. No wait is over a second, whatever this says."};
constexpr Key kRetryCount{
    .name = "retryCount",
    .type = kInteger,
    .fallback = "5",
    .min = kAnyNumber,
    .help = "Failed polls in a row that a task survives; 0 or less for no limit."};
constexpr Key kRetrySleep{.name = "retrySleepDurationMs",
                          .type = kDuration,
                          .fallback = "5000",
                          .help = "The wait after a failed poll."};
constexpr Key kPauseOnError{
    .name = "pausePartitionOnError",
    .type = kBoolean,
    .fallback = "false",
    .help = "Pause a partition whose record is refused, instead of trying again within 5 s."};
constexpr Key kErrorPause{
    .name = "pauseErrorPartitionDurationMs",
    .type = kDuration,
    .fallback = "600000",
    .help = "How long such a pause lasts, and one for a missing ACL on the source."};
constexpr Key kSlowProcessingKey{
    .name = "processingDelayLogThreshold",
    .type = kDuration,
    .fallback = "60000",
    .alias = "processingDelayLogThresholdMs",
    .help = "A poll whose records take longer to dispatch counts in numProcessingOverThreshold."};
constexpr Key kStuckThreshold{.name = "stuckThresholdMs",
                              .type = kDuration,
                              .fallback = "60000",
                              .help =
                                  "A partition is stuck if it has lag, is not paused by hand, and "
                                  "has not advanced for this long."};
constexpr Key kConsumerFactory{
    .name = "consumerFactoryClassName",
    .fallback = "KafkaConsumerFactoryImpl",
    .help = "The registered consumer factory. A Java package before the name is ignored."};
constexpr Key kPositionTracker{.name = "enablePositionTracker",
                               .type = kBoolean,
                               .fallback = "true",
                               .alias = "kafkaPositionTracker.enablePositionTracker",
                               .help = "Answer the position query."};
constexpr Key kOffsetFetcher{
    .name = "enableBrokerOffsetFetcher",
    .type = kBoolean,
    .fallback = "true",
    .alias = "kafkaPositionTracker.enableBrokerOffsetFetcher",
    .help = "Ask brokers for the end offsets of idle and paused partitions. Needs the tracker."};
constexpr Key kOffsetInterval{.name = "brokerOffsetsFetchIntervalMs",
                              .type = kDuration,
                              .fallback = "5000",
                              .min = 100,
                              .alias = "kafkaPositionTracker.brokerOffsetsFetchIntervalMs",
                              .help = "The age at which an end offset is asked for again."};
constexpr Key kMetadataInterval{
    .name = "partitionFetchIntervalMs",
    .type = kDuration,
    .fallback = "5000",
    .min = 100,
    .alias = "PartitionFetchIntervalMs",
    .help = "Time between checks for new, grown and recreated topics, at both ends."};
constexpr Key kInFlightBytes{
    .name = "maxInFlightBytes",
    .type = kSize,
    .fallback = "16MiB",
    .min = 65536,
    .help = "A task waits while this much is unacknowledged. Raise it for a long, fast link."};
constexpr Key kFlowControl{
    .name = "flowControlEnabled",
    .type = kBoolean,
    .fallback = "false",
    .help = "Also limit the number of each partition's unacknowledged records."};
constexpr Key kMaxInFlight{.name = "maxInFlightMessagesThreshold",
                           .type = kInteger,
                           .fallback = "5000",
                           .min = 1,
                           .max = 1e9,
                           .help = "With flow control, a partition is paused above this many."};
constexpr Key kMinInFlight{.name = "minInFlightMessagesThreshold",
                           .type = kInteger,
                           .fallback = "1000",
                           .help = "With flow control, it is resumed at this many."};
constexpr Key kAdditionalMetrics{
    .name = "enableAdditionalMetrics",
    .type = kBoolean,
    .fallback = "true",
    .help = "Keep histograms of the time in polls, between polls and for each record."};
constexpr Key kStreamInClientId{.name = "includeDatastreamNameInConsumerClientId",
                                .type = kBoolean,
                                .fallback = "false",
                                .help = "End the consumer's client id with the datastream's name."};
constexpr Key kConsumer{.name = "consumer.*",
                        .help = "Consumer settings, under Java's names or librdkafka's."};

struct FactoryTable {
  Mutex mutex;
  std::map<std::string, ConsumerFactory> by_name GUARDED_BY(mutex){
      {std::string(kConsumerFactory.fallback), [](Properties&) {}}};
};

FactoryTable& factories() {
  static FactoryTable table;
  return table;
}

ConsumerFactory find_factory(const Settings& settings) {
  const std::string name = settings.text(kConsumerFactory);
  FactoryTable& table = factories();
  const MutexLock lock(table.mutex);
  std::vector<std::string> known;
  for (const auto& [candidate, factory] : table.by_name) {
    if (name == candidate || name.ends_with('.' + candidate)) return factory;
    known.push_back(candidate);
  }
  settings.refuse(kConsumerFactory, fmt::format("no plugin registers {}. Use one of: {}",
                                                json_quote(name), fmt::join(known, ", ")));
}

void read_consumer(const Settings& settings, TaskSettings& task) {
  std::string prefix = settings.spelling(kConsumer);
  if (prefix.ends_with('*')) prefix.pop_back();
  task.consumer_prefix = prefix;
  if (!settings.list(kAllowedClusters).empty()) {
    task.allowed_brokers =
        parse_brokers(settings.text(kAllowedClusters), settings.spelling(kAllowedClusters));
  }
  Properties given = settings.family(kConsumer);
  if (const auto entry = given.extract("bootstrap.servers")) {
    task.consumer_brokers = parse_brokers(entry.mapped(), prefix + entry.key());
  }
  if (const auto entry = given.extract("group.id")) task.consumer_group_id = entry.mapped();
  if (const auto entry = given.extract("auto.offset.reset")) {
    task.consumer_reset = parse_offset_reset(entry.mapped(), prefix + entry.key());
  }
  task.consumer = translate_client_settings(given, prefix);
  for (const char* key : {"queued.min.messages", "fetch.queue.backoff.ms"}) {
    if (!given.contains(key)) continue;
    throw InputError(fmt::format(
        "{}{}: weir fetches ahead by bytes alone. Set queued.max.messages.kbytes instead.", prefix,
        key));
  }
  task.consumer_factory = find_factory(settings);
}

std::string serde_name(const Settings& settings, const Key& key, Context& context) {
  std::string name = settings.text(key);
  try {
    if (!name.empty()) (void)context.serde(name);
  } catch (const InputError& error) {
    settings.refuse(key, error.what());
  }
  return name;
}

FlowLimits read_flow(const Settings& settings) {
  FlowLimits flow{.bytes = settings.integer(kInFlightBytes)};
  if (!settings.boolean(kFlowControl)) return flow;
  flow.max_records = settings.integer(kMaxInFlight);
  flow.min_records = settings.integer(kMinInFlight);
  if (flow.min_records <= *flow.max_records) return flow;
  if (settings.given(kMinInFlight)) {
    settings.refuse(kMinInFlight, fmt::format("it must not be above {}", kMaxInFlight.name));
  }
  flow.min_records = *flow.max_records;
  return flow;
}

}  // namespace

void add_consumer_factory(const std::string& name, ConsumerFactory factory) {
  FactoryTable& table = factories();
  const MutexLock lock(table.mutex);
  if (!table.by_name.emplace(name, std::move(factory)).second) {
    throw InputError(fmt::format("there is a consumer factory {} already. Rename one.", name));
  }
}

OffsetReset parse_offset_reset(std::string_view text, std::string_view field) {
  const std::string word = to_lower(trim(text));
  if (word == "earliest" || word == "smallest" || word == "beginning")
    return OffsetReset::kEarliest;
  if (word == "latest" || word == "largest" || word == "end") return OffsetReset::kLatest;
  if (word == "none" || word == "error") return OffsetReset::kNone;
  throw InputError(
      fmt::format("{}: {} is not one of earliest, latest, none.", field, json_quote(text)));
}

Keys TaskSettings::keys() {
  return {
      kDefaultKeySerde,   kDefaultValueSerde, kHashGroupIds,     kCommitInterval,  kCommitTimeout,
      kPollTimeout,       kRetryCount,        kRetrySleep,       kPauseOnError,    kErrorPause,
      kSlowProcessingKey, kStuckThreshold,    kConsumerFactory,  kPositionTracker, kOffsetFetcher,
      kOffsetInterval,    kMetadataInterval,  kInFlightBytes,    kFlowControl,     kMaxInFlight,
      kMinInFlight,       kAdditionalMetrics, kStreamInClientId, kAllowedClusters, kConsumer};
}

TaskSettings TaskSettings::read(const Settings& settings, Context& context) {
  settings.check(keys());
  TaskSettings task{
      .default_key_serde = serde_name(settings, kDefaultKeySerde, context),
      .default_value_serde = serde_name(settings, kDefaultValueSerde, context),
      .hash_group_ids = settings.boolean(kHashGroupIds),
      .commit_interval = settings.duration(kCommitInterval),
      .commit_timeout = settings.duration(kCommitTimeout),
      .poll_timeout = settings.duration(kPollTimeout),
      .retry_count = settings.integer(kRetryCount),
      .retry_sleep = settings.duration(kRetrySleep),
      .send_errors = {settings.boolean(kPauseOnError), settings.duration(kErrorPause)},
      .flow = read_flow(settings),
      .slow_processing = settings.duration(kSlowProcessingKey),
      .stuck_threshold = settings.duration(kStuckThreshold),
      .metadata_interval = settings.duration(kMetadataInterval),
      .track_positions = settings.boolean(kPositionTracker),
      .additional_metrics = settings.boolean(kAdditionalMetrics),
      .stream_in_client_id = settings.boolean(kStreamInClientId)};
  if (task.track_positions && settings.boolean(kOffsetFetcher)) {
    task.broker_offsets_interval = settings.duration(kOffsetInterval);
  }
  read_consumer(settings, task);
  return task;
}

}  // namespace weir::kafka
