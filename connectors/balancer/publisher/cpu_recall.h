#pragma once

#include <future>
#include <optional>
#include <thread>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/publisher/deployment.h"

namespace weir::balancer {

// A balancer starts from the last minutes of its source, but the CPU fit wants a day. So once a
// round shows CPU, this reads what else the topic has, off the polling thread.
class CpuRecall {
 public:
  explicit CpuRecall(const Deployment& deployment) : deployment_(deployment) {}

  // Hands the model that history when it has come. Returns whether the first plan should wait.
  [[nodiscard]] bool feed(LoadModel& model, const ClusterIds& clusters, Instant now);

  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void start(const ClusterIds& clusters);

  const Deployment& deployment_;
  bool done_ = false;
  std::optional<Instant> wait_until_;
  Instant due_;
  std::string error_;
  std::future<std::optional<CpuHistory>> answer_;
  std::jthread reader_;  // Last, so that it ends first.
};

}  // namespace weir::balancer
