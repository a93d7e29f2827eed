#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

struct Shortfall {
  std::string waiting_for;
  BrokerList brokers_without_data;
};

// What a stream has told of one cluster so far.
class ClusterFeed {
 public:
  virtual ~ClusterFeed() = default;

  [[nodiscard]] virtual std::optional<std::int64_t> newest_round_ms() const = 0;
  [[nodiscard]] virtual std::int64_t complete_rounds() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Snapshot> snapshot() = 0;

  // To name what is missing takes a pass over the cluster, which for a large one is made only
  // when the stream is `idle`.
  [[nodiscard]] virtual Shortfall shortfall(bool idle) = 0;

 protected:
  static constexpr std::int64_t kSmallCluster = 5'000;  // In series.
  static constexpr std::size_t kExamples = 3;
};

}  // namespace weir::balancer
