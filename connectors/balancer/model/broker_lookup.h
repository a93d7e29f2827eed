#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// From a sparse id to the broker's position in a list. Passes over a cluster ask once for each
// replica, where a binary search would cost more than the rest of the pass.
class BrokerLookup {
 public:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  explicit BrokerLookup(const std::vector<Broker>& brokers)
      : slots_(std::bit_ceil(4 * brokers.size() + 2)),
        shift_(64 - std::countr_zero(slots_.size())) {
    for (std::uint32_t i = 0; i < brokers.size(); ++i) {
      slots_[slot_of(brokers[i].id)] = {brokers[i].id, i};
    }
  }

  [[nodiscard]] std::uint32_t find(BrokerId id) const { return slots_[slot_of(id)].position; }

 private:
  struct Slot {
    BrokerId id{};
    std::uint32_t position = kNone;
  };

  // Fibonacci hashing spreads consecutive ids without a collision.
  [[nodiscard]] std::size_t slot_of(BrokerId id) const {
    std::size_t slot = static_cast<std::uint64_t>(id) * 0x9E3779B97F4A7C15 >> shift_;
    while (slots_[slot].id != id && slots_[slot].position != kNone) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  std::vector<Slot> slots_;
  int shift_;
};

}  // namespace weir::balancer
