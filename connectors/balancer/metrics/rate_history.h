#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "connectors/balancer/metrics/fingerprint.h"
#include "connectors/balancer/model/resource.h"
#include "weir/units.h"

namespace weir::balancer {

// Means of byte rates over a sliding window, in memory that depends only on the number of keys.
// The window is cut into 16 buckets, which leave it whole, so where samples come faster than that
// a mean may reach back one sixteenth further.
class RateHistory {
 public:
  explicit RateHistory(Millis window);

  // In any order. A repeat of a key's last sample in a bucket is ignored, as is a sample whose
  // bucket has been given to a later time.
  void add(Fingerprint key, ResourceId resource, std::int64_t time_ms, double rate);

  // Saves growing in steps.
  void reserve(std::size_t keys);

  // Makes room for this time, even at the cost of a later one.
  void admit(std::int64_t time_ms);

  // The mean, to about seven digits, of the window that ends at `end_ms`.
  [[nodiscard]] std::optional<double> mean(Fingerprint key, ResourceId resource,
                                           std::int64_t end_ms) const;

  // Forgets the other keys.
  void keep_only(const FingerprintSet& keys);

 private:
  static constexpr std::int64_t kBucketsInWindow = 16;

  struct Cell {
    float sum = 0;
    std::uint16_t count = 0;
    std::uint16_t last_time = 0;  // A hash of it.
  };
  using Cells = PerResource<Cell>;
  struct Bucket {
    std::int64_t number = -1;
    std::int64_t earliest_ms = 0;
    std::int64_t latest_ms = 0;
    BigVector<Cells> rows;
  };

  [[nodiscard]] Bucket& bucket_for(std::int64_t time_ms);
  void keep_rows(const std::function<bool(std::size_t row)>& wanted);
  void forget_idle_keys();

  std::int64_t window_ms_;
  std::int64_t bucket_ms_;
  std::array<Bucket, kBucketsInWindow + 1> buckets_;
  FingerprintIndex rows_;
  BigVector<Fingerprint> keys_;  // By row.
  std::size_t keys_after_sweep_ = 0;
};

}  // namespace weir::balancer
