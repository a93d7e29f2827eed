#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "config/files.h"
#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/reports/topicmappr_report.h"
#include "connectors/balancer/verify/verify.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using topicmappr::Offload;
using topicmappr::Options;

constexpr Key kBrokers{.name = "brokers",
                       .type = KeyType::kList,
                       .placeholder = "IDS",
                       .help =
                           "The brokers to level. -1 adds those that hold the topics, and -2 "
                           "all live ones."};
constexpr Key kTopics{.name = "topics",
                      .type = KeyType::kList,
                      .help = "The topics to move: names, or patterns that match part of a name."};
constexpr Key kTopicsExclude{
    .name = "topicsExclude", .type = KeyType::kList, .help = "Topics to leave out of those."};
constexpr Key kOutPath{
    .name = "outPath", .placeholder = "DIR", .help = "Where to write a map for each topic."};
constexpr Key kOutFile{
    .name = "outFile", .placeholder = "NAME", .help = "Also write all changes to NAME.json there."};
constexpr Key kMetricsAge{.name = "metricsAge",
                          .type = KeyType::kInteger,
                          .fallback = "60",
                          .placeholder = "MINUTES",
                          .help = "Refuse input that says it is older."};
constexpr Key kOptimizeLeadership{.name = "optimizeLeadership",
                                  .type = KeyType::kBoolean,
                                  .help = "Even out each broker's ratio of leaders to followers."};
constexpr Key kStorageThreshold{
    .name = "storageThreshold",
    .type = KeyType::kFraction,
    .fallback = "0.20",
    .max = 1,
    .help = "Offload brokers whose free space is this far below the harmonic mean; 0 for all."};
constexpr Key kStorageThresholdGb{.name = "storageThresholdGb",
                                  .type = KeyType::kNumber,
                                  .fallback = "0",
                                  .help = "Offload brokers with fewer GiB free than this instead."};
constexpr Key kTolerance{
    .name = "tolerance",
    .type = KeyType::kFraction,
    .fallback = "0",
    .max = 1,
    .help = "How far from the mean free space a move may take a broker; 0 finds the best."};
constexpr Key kPartitionLimit{
    .name = "partitionLimit",
    .type = KeyType::kInteger,
    .fallback = "30",
    .help = "How many of its largest partitions a broker tries in a turn."};
constexpr Key kPartitionSizeThreshold{.name = "partitionSizeThreshold",
                                      .type = KeyType::kInteger,
                                      .fallback = "512",
                                      .max = 1e12,
                                      .placeholder = "MIB",
                                      .help = "Leave smaller partitions where they are."};
constexpr Key kLocalityScoped{
    .name = "localityScoped", .type = KeyType::kBoolean, .help = "Move only within a rack."};
constexpr Key kVerbose{.name = "verbose",
                       .type = KeyType::kBoolean,
                       .help = "Say for each offloaded broker why nothing more could move."};
constexpr Key kIgnoreWarns{
    .name = "ignoreWarns", .type = KeyType::kBoolean, .help = "Write the maps despite a warning."};
constexpr std::array kZooKeeperFlags{
    Key{.name = "zkAddr", .help = "Ignored: weir needs no ZooKeeper."},
    Key{.name = "zkPrefix", .help = "Ignored."},
    Key{.name = "zkMetricsPrefix", .help = "Ignored."}};

void read_brokers(const Settings& flags, Options& options) {
  for (const std::string& item : flags.list(kBrokers)) {
    const auto id = to_integer(item);
    if (!id || *id < -2 || *id > std::numeric_limits<std::int32_t>::max()) {
      flags.refuse(kBrokers, fmt::format("{:?} is neither a broker's id, nor -1 or -2", item));
    }
    options.all_mapped |= *id == -1;
    options.all_live |= *id == -2;
    if (*id >= 0 && !options.brokers.insert(static_cast<BrokerId>(*id)).second) {
      warn(fmt::format("--brokers lists {} twice", *id));
    }
  }
}

Options read_options(const Settings& flags, bool scale) {
  if (flags.list(kTopics).empty()) flags.refuse(kTopics, "name the topics, or give '.*' for all");
  if (flags.list(kBrokers).empty()) flags.refuse(kBrokers, "list them, or give -2 for all");
  Options options{.topics = flags.list(kTopics),
                  .topics_exclude = flags.list(kTopicsExclude),
                  .scale = scale,
                  .storage_threshold = scale ? 0 : flags.number(kStorageThreshold),
                  .storage_threshold_gb = flags.number(kStorageThresholdGb),
                  .tolerance = flags.number(kTolerance),
                  .partition_limit = static_cast<std::size_t>(flags.integer(kPartitionLimit)),
                  .min_partition_bytes = flags.integer(kPartitionSizeThreshold) * topicmappr::kMb,
                  .locality_scoped = flags.boolean(kLocalityScoped),
                  .optimize_leadership = flags.boolean(kOptimizeLeadership),
                  .rules = {.max_disk = flags.number(kMaxDisk)}};
  read_brokers(flags, options);
  if (std::ranges::any_of(kZooKeeperFlags, [&](const Key& key) { return flags.given(key); })) {
    warn("the --zk-* flags are ignored: sizes come from the brokers, or from --input");
  }
  if (flags.given(kOutPath) && !std::filesystem::is_directory(flags.text(kOutPath))) {
    flags.refuse(kOutPath, "there is no such directory");
  }
  return options;
}

void check_age(Invocation& invocation, const Snapshot& snapshot) {
  if (!snapshot.taken_at_ms || invocation.flags().given(kKafkaAddrFlag)) return;
  const Millis age{invocation.context().clock().epoch_ms() - *snapshot.taken_at_ms};
  if (age / std::chrono::duration<double, std::ratio<60>>{1} <=
      static_cast<double>(invocation.flags().integer(kMetricsAge))) {
    return;
  }
  throw InputError(fmt::format(
      "the metrics are {} old, which is more than --metrics-age. Take new ones, or raise it",
      format_duration(age)));
}

void check_safe(const Snapshot& snapshot, const Offload& offload, const Options& options) {
  const std::vector<Finding> breaches = find_breaches(snapshot, offload.entries, options.rules);
  if (breaches.empty()) return;
  throw std::runtime_error("the plan failed verification and was not written: " +
                           describe(breaches.front()));
}

// Writes a map for each changed topic, and returns the list of files for the report.
std::string write_maps(const Settings& flags, std::span<const PlanEntry> entries) {
  if (entries.empty()) return "\nNo partition reassignments, skipping map generation\n";
  std::vector<std::pair<std::string, std::span<const PlanEntry>>> maps;
  if (flags.given(kOutFile)) maps.emplace_back(flags.text(kOutFile), entries);
  for (auto first = entries.begin(); first != entries.end();) {
    const std::string& topic = first->topic;
    const auto last =
        std::find_if(first, entries.end(), [&](const auto& entry) { return entry.topic != topic; });
    if (topic.find('/') != std::string::npos) {
      throw InputError(
          fmt::format("{:?} is no name of a Kafka topic, and cannot name a file", topic));
    }
    const bool clash = flags.given(kOutFile) && topic == flags.text(kOutFile);
    if (clash && last - first != std::ssize(entries)) {
      flags.refuse(kOutFile, "the map of the topic of that name would overwrite it");
    }
    if (!clash) maps.emplace_back(topic, std::span(first, last));
    first = last;
  }
  std::string listing = "\nNew partition maps:\n";
  for (const auto& [name, changes] : maps) {
    const std::string path = std::filesystem::path(flags.text(kOutPath)) / (name + ".json");
    write_file(path, topicmappr::partition_map(changes));
    const bool combined = flags.given(kOutFile) && name == maps.front().first;
    listing += fmt::format("  {}{}\n", printable(path), combined ? " [combined map]" : "");
  }
  return listing;
}

ExitStatus run_relocation(bool scale, Invocation& invocation) {
  const Settings& flags = invocation.flags();
  Options options = read_options(flags, scale);
  Snapshot snapshot = load_cluster(invocation);
  check_age(invocation, snapshot);
  topicmappr::infer_free_space(snapshot);
  for (const std::string& mark : load_marks(invocation, snapshot, options.rules)) warn(mark);
  const Offload offload = topicmappr::plan_offload(snapshot, options);
  check_safe(snapshot, offload, options);
  for (const std::string& item : topicmappr::unmatched_topics(snapshot, options)) {
    warn(fmt::format("no topic matches {:?}", item));
  }

  write_file("-", topicmappr::report(offload, options, flags.boolean(kVerbose)));
  if (!offload.warnings.empty() && !flags.boolean(kIgnoreWarns)) {
    throw std::runtime_error(
        "no partition map was written, because of the warning. --ignore-warns writes them anyway");
  }
  write_file("-", write_maps(flags, offload.entries));
  return ExitStatus::kDone;
}

Keys shared_flags() {
  Keys input = cluster_input_flags();
  *std::ranges::find(input, kKafkaAddrFlag.name, &Key::name) = kKafkaAddrFlag;
  return Keys{kTopics,
              kTopicsExclude,
              kBrokers,
              kTolerance,
              kLocalityScoped,
              kMaxDisk,
              kPartitionLimit,
              kPartitionSizeThreshold,
              kOptimizeLeadership,
              kOutPath,
              kOutFile,
              kMetricsAge,
              kIgnoreWarns,
              kIgnoreMarks,
              kVerbose} +
         input + Keys(kZooKeeperFlags.begin(), kZooKeeperFlags.end());
}

}  // namespace

void add_topicmappr_commands(Registry& registry) {
  registry.add_command(
      {.name = "rebalance",
       .summary = "Move partitions off the brokers with the least free space, as topicmappr does.",
       .example = "weir rebalance --kafka-addr k1:9092 --topics 'orders.*' --brokers -1",
       .flags = Keys{kStorageThreshold, kStorageThresholdGb} + shared_flags(),
       .run = std::bind_front(run_relocation, /*scale=*/false)});
  registry.add_command(
      {.name = "scale",
       .summary = "Move partitions onto new brokers, as topicmappr does.",
       .example = "weir scale --kafka-addr k1:9092 --topics orders --brokers -1,1004,1005",
       .flags = shared_flags(),
       .run = std::bind_front(run_relocation, /*scale=*/true)});
}

}  // namespace weir::balancer
