#include "connectors/balancer/collector/query_overlay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "connectors/balancer/metrics/reading.h"
#include "serde/codec/prometheus_json.h"

namespace weir::balancer {
namespace {

// Parts of the snapshot are found through its const searches; the overlay owns it for the time.
template <typename Part>
Part* writable(const Part* part) {
  return const_cast<Part*>(part);
}

class Overlay {
 public:
  Overlay(std::string_view name, Snapshot& snapshot, std::vector<ExtraSample>& extras)
      : name_(name), snapshot_(snapshot), extras_(extras) {
    for (Topic& topic : snapshot.topics) {
      const auto [entry, added] = dotless_.try_emplace(without_dots(topic.name), &topic);
      if (!added) entry->second = nullptr;
    }
  }

  void add(Sample sample) {
    sample.name = name_;
    const Reading reading = read_sample(sample);
    if (reading.series == Series::kUnknown) return pass_on(sample, reading);
    if (std::isnan(reading.value)) return;
    const bool of_topic = is_rate(reading.series) && reading.partition == kNoId;
    Refusal refusal = of_topic && !reading.topic.empty() ? std::nullopt : check_labels(reading);
    if (!refusal) refusal = check_value(reading);
    if (refusal) {
      refusal_ = std::move(refusal);
    } else if (of_topic ? add_topic_rate(reading) : apply(reading)) {
      ++used_;
    }
  }

  [[nodiscard]] Refusal finish() {
    for (const auto& [topic, by_leader] : topic_rates_) {
      for (const auto& [leader, rate] : by_leader) share(*topic, leader, rate);
    }
    normalize(snapshot_);
    if (refusal_ || used_ > 0) return refusal_;
    return "it gave no sample for a broker or topic of this cluster";
  }

 private:
  void pass_on(const Sample& sample, const Reading& reading) {
    if (!seen_.insert(reading.identity).first) return;  // A round counts distinct series.
    ExtraSample& extra =
        extras_.emplace_back(ExtraSample{.name = std::string(sample.name), .value = sample.value});
    for (const Label& label : sample.labels) {
      if (label.name != "cluster") extra.labels.emplace_back(label.name, label.value);
    }
    ++used_;
  }

  Topic* find_topic(std::string_view name) {
    if (const Topic* exact = snapshot_.find_topic(name)) return writable(exact);
    const auto dotted = dotless_.find(name);
    return dotted == dotless_.end() ? nullptr : dotted->second;
  }

  bool apply(const Reading& reading) {
    const Subject subject = subject_of(reading.series);
    if (subject == Subject::kBroker) return apply_to_broker(reading);
    Topic* topic = find_topic(reading.topic);
    if (topic == nullptr) return false;
    if (subject == Subject::kTopic) {
      Reading total = reading;
      if (reading.series == Series::kTopicRequests) total.value = requests_[topic] += reading.value;
      apply_reading(total, *topic);
      return true;
    }
    Partition* partition = writable(topic->find_partition(reading.partition));
    if (partition == nullptr) return false;
    if (reading.series == Series::kReplicaSize) partition->size_bytes.reset();
    if (reading.series == Series::kPartitionSize) partition->replica_size_bytes.clear();
    Reading total = reading;
    // Several brokers may each serve some of a partition's reads.
    if (is_rate(reading.series)) total.value = partition_rates_[partition] += reading.value;
    apply_reading(total, *partition);
    return true;
  }

  bool apply_to_broker(const Reading& reading) {
    Broker* broker = writable(snapshot_.find_broker(BrokerId{reading.broker}));
    if (broker == nullptr) return false;
    Reading placed = reading;
    const bool capacity = reading.series == Series::kDiskCapacity;
    const bool is_space = capacity || reading.series == Series::kDiskFree;
    if (is_space) {
      if (placed.dir.empty() && broker->log_dirs.size() == 1) placed.dir = broker->log_dirs[0].path;
      (capacity ? broker->capacity_bytes : broker->free_bytes).reset();
    }
    const bool foreign_dir = !placed.dir.empty() && !broker->log_dirs.empty() &&
                             std::ranges::count(broker->log_dirs, placed.dir, &LogDir::path) == 0;
    if (foreign_dir) {
      refusal_ = fmt::format("broker {} has no log directory {}", broker->id, placed.dir);
      return false;
    }
    // A query gives the whole volume's figure, as Kafka does.
    const auto dir = std::ranges::find(broker->log_dirs, placed.dir, &LogDir::path);
    if (is_space && dir != broker->log_dirs.end()) placed.value /= std::max(1, dir->shared_by);
    apply_reading(placed, *broker);
    return true;
  }

  bool add_topic_rate(const Reading& reading) {
    Topic* topic = find_topic(reading.topic);
    if (topic == nullptr) return false;
    const bool leads = std::ranges::any_of(topic->partitions, [&](const Partition& partition) {
      return partition.leader == BrokerId{reading.broker};
    });
    topic_rates_[topic][leads ? reading.broker : kNoId] += reading.value;
    return true;
  }

  void share(Topic& topic, std::int32_t leader, double rate) {
    const auto takes_part = [&](const Partition& partition) {
      return leader == kNoId || partition.leader == BrokerId{leader};
    };
    const Series series = series_named(name_);
    double count = 0;
    double bytes_in = series == rate_series(kNetworkOut) ? 0 : std::nan("");
    for (const Partition& partition : topic.partitions) {
      if (!takes_part(partition)) continue;
      ++count;
      bytes_in += partition.rates[kNetworkIn].value_or(std::nan(""));
    }
    for (Partition& partition : topic.partitions) {
      if (!takes_part(partition)) continue;
      const double part = bytes_in > 0 ? *partition.rates[kNetworkIn] / bytes_in : 1 / count;
      apply_reading({.series = series, .value = partition_rates_[&partition] += rate * part},
                    partition);
    }
  }

  std::string_view name_;
  Snapshot& snapshot_;
  std::vector<ExtraSample>& extras_;
  std::map<std::string, Topic*, std::less<>> dotless_;  // Null where two topics share the form.
  std::map<Topic*, std::map<std::int32_t, double>> topic_rates_;
  std::map<const Partition*, double> partition_rates_;
  std::map<const Topic*, double> requests_;  // Summed over the brokers.
  FingerprintSet seen_;
  std::int64_t used_ = 0;
  Refusal refusal_;
};

// Which of two samples for one thing is right cannot be told, so such a reply is not used at all.
Refusal check_reply(std::string_view series, std::string_view reply) {
  Refusal repeat;
  FingerprintSet seen;
  Refusal refusal = serde::parse_query_reply(reply, [&](Sample sample) {
    sample.name = series;
    const Reading reading = read_sample(sample);
    if (reading.series == Series::kUnknown) return;
    Fingerprint subject = combine(reading.topic_print, reading.partition);
    subject = combine(combine(subject, reading.broker), fingerprint(reading.dir));
    if (seen.insert(subject).first) return;
    repeat = fmt::format("it gives {} more than once. Aggregate it by the series' own labels",
                         series_text(reading));
  });
  return refusal ? refusal : repeat;
}

}  // namespace

bool may_be_queried(std::string_view series) {
  const Series known = series_named(series);
  return known != Series::kBrokerUp && known != Series::kPartitionInfo &&
         known != Series::kRoundSeries;
}

Refusal overlay_query(std::string_view series, std::string_view reply, Snapshot& snapshot,
                      std::vector<ExtraSample>& extras) {
  if (Refusal refusal = check_reply(series, reply)) return refusal;
  Overlay overlay(series, snapshot, extras);
  (void)serde::parse_query_reply(reply, [&](const Sample& sample) { overlay.add(sample); });
  return overlay.finish();
}

}  // namespace weir::balancer
