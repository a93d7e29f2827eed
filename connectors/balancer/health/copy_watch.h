#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "connectors/balancer/health/facts.h"

namespace weir::balancer {

// The end offsets of brokers' own logs.
using LogEnds = std::map<BrokerId, std::map<PartitionName, std::int64_t>>;

// Tells from successive looks whether brokers gain on the leaders of the replicas that move to
// them. It goes by broker, since under a throttle one partition may wait long for the others.
class CopyWatch {
 public:
  explicit CopyWatch(Millis stuck_after) : stuck_after_(stuck_after) {}

  // Where `ends` lacks a copy or its leader, any change of its size counts as a gain.
  [[nodiscard]] CopyFacts observe(const Snapshot& snapshot, const LogEnds& ends,
                                  std::int64_t now_ms);

 private:
  struct Copy {
    std::int64_t bytes = 0;
    std::optional<std::int64_t> lag;  // In offsets.
  };
  using Copies = std::map<PartitionName, Copy>;
  struct Arrivals {
    Copies copies;  // What later looks are compared with.
    std::int64_t compared_from_ms = 0;
    std::int64_t since_ms = 0;  // The last gain, or the first look.
    bool advanced = false;
    bool outpaced = false;
  };

  [[nodiscard]] static std::map<BrokerId, Copies> arriving(const Snapshot& snapshot,
                                                           const LogEnds& ends);
  void compare(Arrivals& arrivals, Copies now, std::int64_t now_ms) const;

  Millis stuck_after_;
  std::map<BrokerId, Arrivals> brokers_;
};

}  // namespace weir::balancer
