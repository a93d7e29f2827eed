#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "connectors/balancer/execution/view.h"
#include "weir/clock.h"

namespace weir::balancer::executing {

// A partition's write rate, from the growth of its leader's log. The time in which retention or
// compaction has shrunk that, or another broker has become the leader, is left out.
class WriteMeter {
 public:
  // Every few seconds, gives the bytes a second since it last did.
  std::optional<double> measure(const Partition& partition, Instant now) {
    const auto size = partition.leader ? size_on(partition, *partition.leader) : std::nullopt;
    if (size && size_ && *size >= *size_ && partition.leader == leader_) {
      bytes_ += *size - *size_;
      time_ += now - at_;
    }
    size_ = size;
    leader_ = partition.leader;
    at_ = now;
    if (time_ < kWindow) return std::nullopt;
    const double rate = static_cast<double>(bytes_) / time_.count();
    bytes_ = 0;
    time_ = {};
    return rate;
  }

 private:
  static constexpr std::chrono::seconds kWindow{5};

  std::optional<BrokerId> leader_;
  std::optional<std::int64_t> size_;
  Instant at_;
  std::int64_t bytes_ = 0;
  std::chrono::duration<double> time_{};
};

}  // namespace weir::balancer::executing
