#include "connectors/balancer/metrics/series.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "connectors/balancer/metrics/reading.h"

namespace weir::balancer {
namespace {

std::string id_text(BrokerId id) { return std::to_string(format_as(id)); }

std::string list_text(const BrokerList& ids) {
  std::string text;
  for (const BrokerId id : ids) text.append(text.empty() ? "" : ",").append(id_text(id));
  return text;
}

// The brokers with only the disk figures that a reader would derive from their directories.
std::vector<Broker> derived_disks(const std::vector<Broker>& brokers) {
  Snapshot derived{.brokers = brokers};
  for (Broker& broker : derived.brokers) broker.capacity_bytes = broker.free_bytes = std::nullopt;
  normalize(derived);
  return std::move(derived.brokers);
}

class RoundWriter {
 public:
  RoundWriter(std::string_view cluster, std::int64_t time_ms, const SampleSink& sink)
      : cluster_(cluster), time_ms_(time_ms), sink_(sink) {}

  void write_broker(const Broker& broker, const Broker& derived) {
    const std::string id = id_text(broker.id);
    const Label label{"broker", id};
    write(Series::kBrokerUp, {label, {"rack", broker.rack}}, broker.alive ? 1 : 0);
    // Anyone who sums the directories would count a figure for the whole broker twice.
    if (broker.capacity_bytes != derived.capacity_bytes) {
      write_known(Series::kDiskCapacity, {label}, broker.capacity_bytes);
    }
    if (broker.free_bytes != derived.free_bytes) {
      write_known(Series::kDiskFree, {label}, broker.free_bytes);
    }
    for (const LogDir& dir : broker.log_dirs) {
      if (dir.path.empty()) continue;
      write(Series::kLogDirUp, {label, {"dir", dir.path}}, dir.failed ? 0 : 1);
      write_known(Series::kDiskCapacity, {label, {"dir", dir.path}}, dir.capacity_bytes);
      write_known(Series::kDiskFree, {label, {"dir", dir.path}}, dir.free_bytes);
      if (dir.cordoned) write(Series::kLogDirCordoned, {label, {"dir", dir.path}}, 1);
      if (dir.shared_by > 0)
        write(Series::kLogDirSharedBy, {label, {"dir", dir.path}}, dir.shared_by);
    }
    for (const ResourceId resource : kResourceIds) {
      write_known(capacity_series(resource), {label}, broker.rate_capacities[resource]);
    }
    write_known(Series::kCpuUsed, {label}, broker.cpu.used_cores);
    write_known(Series::kCpuCapacity, {label}, broker.cpu.capacity_cores);
    if (broker.hidden_replicas > 0 || broker.hidden_bytes > 0) {
      write(Series::kHiddenReplicas, {label}, broker.hidden_replicas);
      write(Series::kHiddenBytes, {label}, broker.hidden_bytes);
    }
  }

  void write_topic(const Topic& topic) {
    const Label label{"topic", topic.name};
    write_known(Series::kMinIsr, {label}, topic.min_isr);
    const bool otherwise_unnamed = !topic.min_isr && topic.partitions.empty();
    if (topic.unclean_election || otherwise_unnamed) {
      write(Series::kUncleanElection, {label}, topic.unclean_election ? 1 : 0);
    }
    if (topic.constrained) write(Series::kPlacementConstraints, {label}, 1);
    if (topic.observers > 0) write(Series::kObservers, {label}, topic.observers);
    write_known(Series::kTopicRequests, {label}, topic.requests_per_sec);
    for (const Partition& partition : topic.partitions) write_partition(label, partition);
  }

  void write_count(std::int64_t other_series) {
    write(Series::kRoundSeries, {}, written_ + other_series);
  }

 private:
  void write_partition(Label topic, const Partition& partition) {
    const std::string number = std::to_string(partition.index);
    const Label index{"partition", number};
    std::string isr;
    if (partition.isr) isr = partition.isr->empty() ? kNoBrokers : list_text(*partition.isr);
    write(Series::kPartitionInfo,
          {topic,
           index,
           {"replicas", list_text(partition.replicas)},
           {"leader", partition.leader ? id_text(*partition.leader) : ""},
           {"isr", isr},
           {"adding", list_text(partition.adding)},
           {"removing", list_text(partition.removing)},
           {"offline", list_text(partition.offline)}},
          1);
    std::optional<std::int64_t> largest;
    for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
      const auto& sizes = partition.replica_size_bytes;
      const auto size = sizes.empty() ? std::nullopt : sizes[i];
      const auto dir = partition.log_dirs.empty() ? std::string_view{} : partition.log_dirs[i];
      if (!size && dir.empty()) continue;
      largest = std::max(largest, size);
      write(Series::kReplicaSize,
            {topic, index, {"broker", id_text(partition.replicas[i])}, {"dir", dir}},
            size ? static_cast<double>(*size) : std::nan(""));
    }
    write_known(Series::kCopyBytes, {topic, index}, partition.copy_bytes);
    if (partition.size_bytes != largest) {
      write_known(Series::kPartitionSize, {topic, index}, partition.size_bytes);
    }
    for (const ResourceId resource : kResourceIds) {
      write_known(rate_series(resource), {topic, index}, partition.rates[resource]);
    }
  }

  template <typename Number>
  void write(Series series, std::initializer_list<Label> labels, Number value) {
    labels_.assign(1, {"cluster", cluster_});
    std::ranges::copy_if(labels, std::back_inserter(labels_),
                         [](const Label& label) { return !label.value.empty(); });
    ++written_;
    sink_({.name = name_of(series),
           .labels = labels_,
           .time_ms = time_ms_,
           .value = static_cast<double>(value)});
  }

  template <typename Number>
  void write_known(Series series, std::initializer_list<Label> labels,
                   std::optional<Number> value) {
    if (value) write(series, labels, *value);
  }

  std::string_view cluster_;
  std::int64_t time_ms_;
  const SampleSink& sink_;
  std::vector<Label> labels_;
  std::int64_t written_ = 0;
};

}  // namespace

void write_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSink& sink,
                 std::int64_t other_series) {
  RoundWriter writer(snapshot.cluster, time_ms, sink);
  const std::vector<Broker> derived = derived_disks(snapshot.brokers);
  for (std::size_t i = 0; i < derived.size(); ++i) {
    writer.write_broker(snapshot.brokers[i], derived[i]);
  }
  for (const Topic& topic : snapshot.topics) writer.write_topic(topic);
  writer.write_count(other_series);
}

}  // namespace weir::balancer
