#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/metrics/series.h"
#include "serde/codec/prometheus_text.h"
#include "serde/codec/serdes.h"

namespace weir::balancer {

using Lines = std::vector<std::string>;

inline constexpr std::int64_t kNow = 1'773'482'400'000;
inline constexpr std::int64_t kMinute = 60'000;
inline constexpr BrokerId k1{1}, k2{2}, k7{7};

inline Lines round_of(const Snapshot& snapshot, std::int64_t time_ms) {
  Lines lines;
  write_round(snapshot, time_ms,
              [&](const Sample& s) { serde::write_prometheus_line(s, lines.emplace_back()); });
  return lines;
}

// A load model that is fed lines of Prometheus text.
class Model : public LoadModel {
 public:
  explicit Model(std::string cluster = "")
      : LoadModel(text(), {std::move(cluster), Millis{15 * kMinute}}) {
    set_now(kNow);
  }

  void feed(const Lines& lines, std::int64_t record_ms = kNow, std::vector<Header> headers = {}) {
    for (const std::string& line : lines) {
      add({.topic = "m",
           .partition = 0,
           .offset = 5,
           .timestamp_ms = record_ms,
           .value = line,
           .headers = headers});
    }
  }

  void publish(const Snapshot& cluster, std::int64_t time_ms) { feed(round_of(cluster, time_ms)); }
  const Partition& first() { return snapshot()->topics.at(0).partitions.at(0); }

 private:
  static const SampleSerde& text() {
    static const auto kSerde = serde::make_prometheus_serde();
    return *kSerde;
  }
};

inline Snapshot plain(int partitions = 1, double rate = 100, const std::string& topic = "t") {
  Snapshot cluster{.cluster = "prod",
                   .brokers = {{.id = k1, .rack = "a"}, {.id = k2, .rack = "b"}},
                   .topics = {{.name = topic}}};
  for (int index = 0; index < partitions; ++index) {
    cluster.topics[0].partitions.push_back(
        {.index = index, .replicas = {k1, k2}, .rates = {rate}, .replica_size_bytes = {10, 9}});
  }
  normalize(cluster);
  return cluster;
}

inline Snapshot dated(Snapshot cluster, std::int64_t time_ms) {
  cluster.taken_at_ms = time_ms;
  return cluster;
}

}  // namespace weir::balancer
