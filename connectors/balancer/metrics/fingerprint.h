#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "connectors/balancer/metrics/big_vector.h"

namespace weir::balancer {

// A 64-bit hash that stands in for a name, so that millions of series need no strings. Two series
// of a round of two million share one about once in ten million rounds. It is never stored.
using Fingerprint = std::uint64_t;

// SplitMix64's finalizer.
[[nodiscard]] constexpr Fingerprint combine(Fingerprint first, std::uint64_t second) {
  std::uint64_t mixed = first + (second + 1) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

[[nodiscard]] Fingerprint fingerprint(std::string_view text);

// A hash table in one array, where a look-up costs one cache miss. boost::unordered_flat_map cannot
// prefetch, and takes about twice as long to fill with a round's series.
template <typename Value>
class FingerprintMap {
 public:
  // Whether the key is new, and its value: `value` only if it is.
  std::pair<bool, Value> insert(Fingerprint key, Value value = {}) {
    if (size_ * 3 >= slots_.size() * 2) grow();
    Slot& slot = slots_[position(key)];
    if (slot.key != kFree) return {false, slot.value};
    slot = {stored(key), value};
    ++size_;
    return {true, value};
  }

  [[nodiscard]] const Value* find(Fingerprint key) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[position(key)];
    return slot.key == kFree ? nullptr : &slot.value;
  }

  // Starts that cache miss early. Unless it is inlined, GCC drops the call as one without effect.
  [[gnu::always_inline]] void prefetch(Fingerprint key) const {
    if (!slots_.empty()) __builtin_prefetch(&slots_[key & (slots_.size() - 1)]);
  }

  [[nodiscard]] bool contains(Fingerprint key) const { return find(key) != nullptr; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static constexpr Fingerprint kFree = 0;

  struct Slot {
    Fingerprint key = kFree;
    [[no_unique_address]] Value value{};
  };

  static Fingerprint stored(Fingerprint key) { return key == kFree ? 1 : key; }

  [[nodiscard]] std::size_t position(Fingerprint key) const {
    key = stored(key);
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = key & mask;
    while (slots_[at].key != key && slots_[at].key != kFree) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    const std::size_t size = std::max<std::size_t>(8, slots_.size() * 2);
    for (const Slot& slot : std::exchange(slots_, BigVector<Slot>(size))) {
      if (slot.key != kFree) slots_[position(slot.key)] = slot;
    }
  }

  BigVector<Slot> slots_;
  std::size_t size_ = 0;
};

struct NoValue {};
using FingerprintSet = FingerprintMap<NoValue>;
using FingerprintIndex = FingerprintMap<std::uint32_t>;

}  // namespace weir::balancer
