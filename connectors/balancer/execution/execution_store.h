#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "connectors/balancer/execution/execution.h"

namespace weir::balancer {

// All that the executor reads from a cluster's state topic and writes to it.
class ExecutionStore {
 public:
  virtual ~ExecutionStore() = default;

  // The cluster's latest execution, with every write that any process has finished. Throws
  // RetriableError.
  [[nodiscard]] virtual std::optional<Execution> load() = 0;

  // Throws RetriableError unless it is known to be stored; load() must then come next.
  virtual void store(const Execution& execution) = 0;

  // These do not block.
  [[nodiscard]] virtual ExecutionRequests requests(std::string_view execution_id) const = 0;
  [[nodiscard]] virtual std::vector<Mark> marks(std::int64_t now_ms) const = 0;
  [[nodiscard]] virtual std::vector<Pin> pins() const = 0;
};

}  // namespace weir::balancer
