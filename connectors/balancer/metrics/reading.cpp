#include "connectors/balancer/metrics/reading.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace weir::balancer {
namespace {

constexpr double kFlag = 1;
constexpr double kCount = std::numeric_limits<std::int32_t>::max();
constexpr double kBytes = kMaxReplicaBytes;
constexpr double kAnyDisk = 0x1p64;  // Elastic file systems report exabytes.

struct SeriesRow {
  std::string_view name;
  Subject subject;
  double most;
};

// In the order of Series, the commonest first, without those that `kResources` names.
constexpr std::array<SeriesRow, kKnownSeries - 2 * kResources.size()> kFixedSeries{{
    {"kafka_replica_size_bytes", Subject::kReplica, kBytes},
    {"kafka_partition_info", Subject::kPartition, kFlag},
    {"kafka_partition_size_bytes", Subject::kPartition, kBytes},
    {"kafka_partition_copy_bytes", Subject::kPartition, kBytes},
    {"kafka_topic_min_isr", Subject::kTopic, kCount},
    {"kafka_topic_unclean_election", Subject::kTopic, kFlag},
    {"kafka_topic_placement_constraints", Subject::kTopic, kFlag},
    {"kafka_topic_observers", Subject::kTopic, kCount},
    {"kafka_topic_requests_per_second", Subject::kTopic, kBytes},
    {"kafka_broker_up", Subject::kBroker, kFlag},
    {"kafka_log_dir_capacity_bytes", Subject::kBroker, kAnyDisk},
    {"kafka_log_dir_free_bytes", Subject::kBroker, kAnyDisk},
    {"kafka_log_dir_up", Subject::kBroker, kFlag},
    {"kafka_log_dir_shared_by", Subject::kBroker, kCount},
    {"kafka_log_dir_cordoned", Subject::kBroker, kFlag},
    {"kafka_broker_hidden_replicas", Subject::kBroker, kCount},
    {"kafka_broker_hidden_bytes", Subject::kBroker, kBytes},
    {"kafka_broker_cpu_used_cores", Subject::kBroker, kMaxCores},
    {"kafka_broker_cpu_capacity_cores", Subject::kBroker, kMaxCores},
    {"weir_round_series", Subject::kCluster, kCount},
}};

constexpr auto kSeries = [] {
  std::array<SeriesRow, kKnownSeries> rows{};
  auto fixed = kFixedSeries.begin();
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const auto series = static_cast<Series>(at);
    if (is_rate(series)) {
      rows[at] = {kResources[resource_of(series)].rate_series, Subject::kPartition, kBytes};
    } else if (is_rate_capacity(series)) {
      rows[at] = {kResources[resource_of(series)].capacity_series, Subject::kBroker, kBytes};
    } else {
      rows[at] = *fixed++;
    }
  }
  return rows;
}();

const SeriesRow& row_of(Series series) { return kSeries.at(static_cast<std::size_t>(series)); }

std::int32_t to_id(std::string_view text) {
  std::int32_t id = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, id);
  return error == std::errc{} && stop == end && id >= 0 ? id : kNoId;
}

// Stores a label, and returns a number that stands for its name.
std::uint64_t pick_label(const Label& label, Fingerprint value_print, Reading& reading) {
  if (label.name == "topic") {
    reading.topic = label.value;
    reading.topic_print = value_print;
    return 0;
  }
  if (label.name == "partition") {
    reading.partition = to_id(label.value);
    return 1;
  }
  if (label.name == "broker") {
    reading.broker = to_id(label.value);
    return 2;
  }
  if (label.name == "dir") {
    reading.dir = label.value;
    return 3;
  }
  for (std::size_t i = 0; i < kPlacementLabels.size(); ++i) {
    if (label.name != kPlacementLabels[i]) continue;
    reading.placement[i] = label.value;
    return 4 + i;
  }
  if (label.name == "rack") reading.rack = label.value;
  return fingerprint(label.name);
}

std::optional<double> known(double value) {
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

std::optional<std::int64_t> whole(double value) {
  if (std::isnan(value)) return std::nullopt;
  return std::llround(std::min(value, 0x1p62));
}

// A capacity of nothing is an exporter's way to say that it does not know.
double nonzero(double value) { return value < 1 ? std::nan("") : value; }

LogDir& log_dir(Broker& broker, std::string_view path) {
  const auto found = std::ranges::find(broker.log_dirs, path, &LogDir::path);
  if (found != broker.log_dirs.end()) return *found;
  return broker.log_dirs.emplace_back(LogDir{.path = std::string(path)});
}

void apply_replica_size(const Reading& reading, Partition& partition) {
  const auto replica = std::ranges::find(partition.replicas, BrokerId{reading.broker});
  if (replica == partition.replicas.end()) return;
  const auto position = replica - partition.replicas.begin();
  if (const auto size = whole(reading.value)) {
    partition.replica_size_bytes.resize(partition.replicas.size());
    partition.replica_size_bytes[position] = size;
  }
  if (!reading.dir.empty()) {
    partition.log_dirs.resize(partition.replicas.size());
    partition.log_dirs[position] = reading.dir;
  }
}

}  // namespace

Series series_named(std::string_view name) {
  return static_cast<Series>(std::ranges::find(kSeries, name, &SeriesRow::name) - kSeries.begin());
}

std::string_view name_of(Series series) { return row_of(series).name; }
Subject subject_of(Series series) { return row_of(series).subject; }

[[gnu::flatten]] Reading read_sample(const Sample& sample) {
  Reading reading{.series = series_named(sample.name),
                  .name = sample.name,
                  .time_ms = sample.time_ms,
                  .value = sample.value};
  reading.identity = reading.series == Series::kUnknown
                         ? fingerprint(sample.name)
                         : combine(0, static_cast<std::uint64_t>(reading.series));
  for (const Label& label : sample.labels) {
    if (label.name == "cluster") {
      reading.cluster = label.value;
    } else if (!label.value.empty()) {
      const Fingerprint value_print = fingerprint(label.value);
      reading.identity += combine(value_print, pick_label(label, value_print, reading));
    }
  }
  return reading;
}

Refusal check_labels(const Reading& reading) {
  const Subject subject = subject_of(reading.series);
  const auto lacks = [&](std::string_view what) {
    return fmt::format("{} needs {}", series_text(reading), what);
  };
  if (subject >= Subject::kTopic && reading.topic.empty()) return lacks("the label topic");
  if (subject >= Subject::kPartition && reading.partition == kNoId) {
    return lacks("a number in the label partition");
  }
  if ((subject == Subject::kBroker || subject == Subject::kReplica) && reading.broker == kNoId) {
    return lacks("an id in the label broker");
  }
  const bool of_dir = reading.series == Series::kLogDirUp ||
                      reading.series == Series::kLogDirSharedBy ||
                      reading.series == Series::kLogDirCordoned;
  if (of_dir && reading.dir.empty()) return lacks("the label dir");
  return std::nullopt;
}

Refusal check_value(const Reading& reading) {
  const double most = row_of(reading.series).most;
  if (reading.value >= 0 && reading.value <= most) return std::nullopt;
  const bool may_be_unknown = most != kFlag && reading.series != Series::kRoundSeries;
  if (may_be_unknown && std::isnan(reading.value)) return std::nullopt;
  return fmt::format("{} is {}, but must be from 0 to {}", series_text(reading), reading.value,
                     most);
}

std::string series_text(const Reading& reading) {
  std::string labels;
  const auto add = [&](std::string_view name, const auto& value) {
    labels += fmt::format("{}{}=\"{}\"", labels.empty() ? '{' : ',', name, value);
  };
  constexpr std::size_t kLongestTopic = 249;
  if (!reading.topic.empty()) add("topic", reading.topic.substr(0, kLongestTopic));
  if (reading.partition != kNoId) add("partition", reading.partition);
  if (reading.broker != kNoId) add("broker", reading.broker);
  return fmt::format("{}{}{}", reading.name, labels, labels.empty() ? "" : "}");
}

std::string without_dots(std::string topic) {
  std::ranges::replace(topic, '.', '_');
  return topic;
}

void apply_reading(const Reading& reading, Broker& broker) {
  const bool whole_broker = reading.dir.empty();
  switch (reading.series) {
    case Series::kBrokerUp:
      broker.alive = reading.value != 0;
      broker.rack = reading.rack;
      break;
    case Series::kDiskCapacity:
      (whole_broker ? broker.capacity_bytes : log_dir(broker, reading.dir).capacity_bytes) =
          whole(nonzero(reading.value));
      break;
    case Series::kDiskFree:
      (whole_broker ? broker.free_bytes : log_dir(broker, reading.dir).free_bytes) =
          whole(reading.value);
      break;
    case Series::kLogDirUp:
      log_dir(broker, reading.dir).failed = reading.value == 0;
      break;
    case Series::kLogDirSharedBy:
      log_dir(broker, reading.dir).shared_by =
          static_cast<std::int32_t>(whole(reading.value).value_or(0));
      break;
    case Series::kLogDirCordoned:
      log_dir(broker, reading.dir).cordoned = reading.value != 0;
      break;
    case Series::kHiddenReplicas:
      broker.hidden_replicas = whole(reading.value).value_or(0);
      break;
    case Series::kHiddenBytes:
      broker.hidden_bytes = whole(reading.value).value_or(0);
      break;
    case Series::kCpuUsed:
      broker.cpu.used_cores = known(reading.value);
      break;
    case Series::kCpuCapacity:
      broker.cpu.capacity_cores = reading.value > 0 ? std::optional(reading.value) : std::nullopt;
      break;
    default:
      if (is_rate_capacity(reading.series)) {
        broker.rate_capacities[resource_of(reading.series)] = known(nonzero(reading.value));
      }
      break;
  }
}

void apply_reading(const Reading& reading, Topic& topic) {
  if (reading.series == Series::kUncleanElection) {
    topic.unclean_election = reading.value != 0;
  } else if (reading.series == Series::kPlacementConstraints) {
    topic.constrained = reading.value != 0;
  } else if (reading.series == Series::kObservers) {
    topic.observers = static_cast<std::int32_t>(whole(reading.value).value_or(0));
  } else if (reading.series == Series::kTopicRequests) {
    topic.requests_per_sec = known(reading.value);
  } else if (const auto count = whole(nonzero(reading.value))) {
    topic.min_isr = static_cast<std::int32_t>(*count);
  }
}

void apply_reading(const Reading& reading, Partition& partition) {
  if (reading.series == Series::kReplicaSize) apply_replica_size(reading, partition);
  if (reading.series == Series::kPartitionSize) partition.size_bytes = whole(reading.value);
  if (reading.series == Series::kCopyBytes) partition.copy_bytes = whole(reading.value);
  if (is_rate(reading.series)) partition.rates[resource_of(reading.series)] = known(reading.value);
}

}  // namespace weir::balancer
