#include "connectors/balancer/cluster/metrics_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/kafka/consumer/partition_reader.h"
#include "serde/codec/serdes.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kMetricsTimeout{10'000};
constexpr Millis kTrendHistory = std::chrono::days(7);

// A record that outlasts its fetch.
struct HeldRecord {
  std::int64_t offset = 0;
  std::int64_t timestamp_ms = 0;
  std::optional<std::string> value;
  std::vector<std::pair<std::string, std::string>> headers;
};

class PartitionQueue {
 public:
  PartitionQueue(const MetricsTopic& topic, std::int32_t index, std::int64_t from_ms,
                 const std::stop_token& stop)
      : topic_(topic.name),
        index_(index),
        reader_(topic.cluster, topic.name, index),
        on_stop_(stop, [this] { reader_.cancel(); }),
        end_(reader_.skip_to(from_ms, kMetricsTimeout)) {}

  // None at the end.
  [[nodiscard]] std::optional<std::int64_t> next_time_ms() {
    const auto hold = [&](const Record& record) {
      HeldRecord& held = held_.emplace_back(
          HeldRecord{.offset = record.offset, .timestamp_ms = record.timestamp_ms});
      if (record.value) held.value = *record.value;
      for (const Header& header : record.headers)
        held.headers.emplace_back(header.name, header.value.value_or(""));
    };
    while (held_.empty() && reader_.read_towards(end_, kMetricsTimeout, hold)) {
    }
    return held_.empty() ? std::nullopt : std::optional(held_.front().timestamp_ms);
  }

  [[nodiscard]] Record front() {
    const HeldRecord& held = held_.front();
    headers_.clear();
    for (const auto& [name, value] : held.headers) headers_.push_back({name, value});
    return {.topic = topic_,
            .partition = index_,
            .offset = held.offset,
            .timestamp_ms = held.timestamp_ms,
            .value = held.value,
            .headers = headers_};
  }
  void pop() { held_.pop_front(); }

 private:
  std::string_view topic_;
  std::int32_t index_;
  kafka::PartitionReader reader_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::int64_t end_;
  std::deque<HeldRecord> held_;
  std::vector<Header> headers_;
};

void read_in_time_order(const MetricsTopic& topic, std::int64_t from_ms,
                        const std::function<void(const Record&)>& sink,
                        const std::stop_token& stop) {
  kafka::Admin admin(topic.cluster);
  const std::stop_callback cancel(stop, [&] { admin.cancel(); });
  const kafka::Metadata metadata = admin.metadata({topic.name});
  if (metadata.topics.empty()) {
    throw InputError(fmt::format("Kafka at {} has no topic {}. Check the metrics topic's name.",
                                 topic.cluster.address(), topic.name));
  }
  std::deque<PartitionQueue> queues;
  for (std::int32_t index = 0; index < std::ssize(metadata.topics[0].partitions); ++index)
    queues.emplace_back(topic, index, from_ms, stop);
  while (true) {
    std::optional<std::int64_t> earliest_ms;
    for (PartitionQueue& queue : queues) {
      const auto next_ms = queue.next_time_ms();
      if (next_ms && (!earliest_ms || next_ms < earliest_ms)) earliest_ms = next_ms;
    }
    if (!earliest_ms) return;
    for (PartitionQueue& queue : queues) {
      for (; queue.next_time_ms() == earliest_ms; queue.pop()) sink(queue.front());
    }
  }
}

// The records say which of the three serdes they are in.
class AnySerde final : public serde::DecodingSerde {
 public:
  Refusal decode(std::string_view bytes, std::int64_t time_ms,
                 const SampleSink& sink) const override {
    constexpr char kLastReporterClass = 2;
    const char first = bytes.empty() ? ' ' : bytes.front();
    const bool is_binary = static_cast<unsigned char>(first) <= kLastReporterClass;
    return (is_binary ? reporter_ : first == '{' ? json_ : text_)->decode(bytes, time_ms, sink);
  }
  Refusal encode(const Sample& sample, std::string& out) const override {
    return text_->encode(sample, out);
  }

 private:
  std::unique_ptr<SampleSerde> text_ = serde::make_prometheus_serde();
  std::unique_ptr<SampleSerde> json_ = serde::make_prometheus_json_serde();
  std::unique_ptr<SampleSerde> reporter_ = serde::make_cruise_control_serde();
};

}  // namespace

void read_metrics(const MetricsTopic& topic, std::int64_t from_ms, LoadModel& model,
                  const std::stop_token& stop) {
  read_in_time_order(topic, from_ms, [&](const Record& record) { model.add(record); }, stop);
}

Measurements measure_from(const MetricsTopic& topic, std::int64_t now_ms,
                          const std::string& cluster, bool for_trends) {
  kafka::Admin admin(topic.cluster);
  const ClusterIds ids{.source =
                           cluster.empty() ? admin.metadata({topic.name}).cluster_id : cluster};
  const AnySerde serde;
  std::optional<Snapshot> topology;
  std::optional<LoadModel> model;
  const auto read_last = [&](Millis span) {
    model.emplace(serde, LoadModel::Options{.window = kUsualRateWindow,
                                            .own_topics = {topic.name},
                                            .keeps_sizes = for_trends,
                                            .cluster_setting = "--bootstrap-server"});
    model->set_now(now_ms);
    model->keep_to(ids);
    if (topology) model->set_topology(*topology);
    read_metrics(topic, now_ms - span.count(), *model);
    if (topology || !model->needs_topology()) return;
    topology = take_live_snapshot(admin, now_ms).snapshot;
    model->set_topology(*topology);
  };

  // Most topics have no CPU series, and a day of a large cluster's rounds is much to read.
  read_last(kUsualRateWindow);
  const Millis span = for_trends ? kTrendHistory : kCpuHistory;
  if (const auto round = model->snapshot(); for_trends || !round || round->cpu) read_last(span);
  std::optional<Measurements> found = model->measurements();
  if (!found) {
    const LoadModelStatus status = model->status();
    throw InputError(
        fmt::format("topic {} has no complete round of metrics from the last {}; it lacks {}.",
                    topic.name, for_trends ? "week" : "day",
                    status.samples == 0 && !status.last_decode_error.empty()
                        ? "any record that holds samples: " + status.last_decode_error
                        : status.waiting_for));
  }
  return std::move(*found);
}

}  // namespace weir::balancer
