#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/kafka/config/cluster.h"

// Reads what a metrics topic still has, once.
namespace weir::balancer {

struct MetricsTopic {
  kafka::Cluster cluster;
  std::string name;
};

// Hands the model the records from this time to the present end. They come in the order of their
// times, since it gives up rounds that some partitions have left far behind. Throws RetriableError
// if it is stopped or Kafka does not answer.
void read_metrics(const MetricsTopic& topic, std::int64_t from_ms, LoadModel& model,
                  const std::stop_token& stop = {});

// For a command: the newest round, with the CPU history behind it, and with `for_trends` a week of
// sizes. It tells the serde from the records. Where clusters share the topic, `cluster` is the id
// of the one to take; if it is empty, that is the topic's own. Throws InputError for a topic that
// is missing or has no such round.
[[nodiscard]] Measurements measure_from(const MetricsTopic& topic, std::int64_t now_ms,
                                        const std::string& cluster, bool for_trends);

}  // namespace weir::balancer
