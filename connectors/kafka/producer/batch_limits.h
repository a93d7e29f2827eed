#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/status.h"
#include "connectors/kafka/records/compression.h"
#include "weir/transport.h"

namespace weir::kafka {

// A destination topic's max.message.bytes, where it is known.
using SizeLimits = std::function<std::optional<std::int64_t>(std::string_view topic)>;

// A batch that a broker or the producer itself would not take.
struct RefusedBatch {
  std::string topic;
  std::size_t bytes = 0;           // With its header.
  std::int64_t first_payload = 0;  // The size of its first record.
};

// How large a producer's batches may be, and what to tell a person when one is refused.
class BatchLimits {
 public:
  BatchLimits(Cluster cluster, SizeLimits limits);

  [[nodiscard]] std::int64_t batch_bytes(const std::string& topic) const;
  [[nodiscard]] std::int64_t request_bytes() const { return request_bytes_; }

  // For a batch of several records. If it was too large, so would every later one be.
  void learn(const std::string& topic, const wire::Status& status, std::size_t bytes);

  [[nodiscard]] std::string describe(const RefusedBatch& batch, const wire::Status& status) const;
  [[nodiscard]] std::string describe_over_request(std::int64_t payload) const;

 private:
  const Cluster cluster_;
  const SizeLimits limits_;
  const std::int64_t batch_bytes_;
  const std::int64_t request_bytes_;
  std::map<std::string, std::int64_t> learnt_;
};

// Why writes to that cluster take long, from whichever of these errors there is.
[[nodiscard]] std::string describe_trouble(const Cluster& cluster, std::string_view last_error,
                                           std::string_view metadata_error);

// The broker rejected the producer's id, epoch or sequence number.
[[nodiscard]] bool rejects_producer(wire::Code error);

// Batches of different codecs are joined, under the tighter one, only once this many wait.
inline constexpr std::size_t kMostKeptApart = 32;
[[nodiscard]] Codec tighter(Codec one, Codec other);

}  // namespace weir::kafka
