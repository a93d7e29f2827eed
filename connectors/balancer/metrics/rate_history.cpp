#include "connectors/balancer/metrics/rate_history.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weir::balancer {

RateHistory::RateHistory(Millis window)
    : window_ms_(std::max<std::int64_t>(1, window.count())),
      bucket_ms_((window_ms_ - 1) / kBucketsInWindow + 1) {}

RateHistory::Bucket& RateHistory::bucket_for(std::int64_t time_ms) {
  return buckets_[static_cast<std::size_t>(time_ms / bucket_ms_) % buckets_.size()];
}

void RateHistory::reserve(std::size_t keys) {
  for (Bucket& bucket : buckets_) bucket.rows.reserve(keys);
}

void RateHistory::admit(std::int64_t time_ms) {
  Bucket& bucket = bucket_for(time_ms);
  if (bucket.number == time_ms / bucket_ms_) return;
  bucket.number = time_ms / bucket_ms_;
  bucket.earliest_ms = bucket.latest_ms = time_ms;
  std::ranges::fill(bucket.rows, Cells{});
  if (keys_.size() > 2 * keys_after_sweep_) forget_idle_keys();
}

void RateHistory::add(Fingerprint key, ResourceId resource, std::int64_t time_ms, double rate) {
  Bucket& bucket = bucket_for(time_ms);
  if (std::isnan(rate) || bucket.number > time_ms / bucket_ms_) return;
  admit(time_ms);
  bucket.earliest_ms = std::min(bucket.earliest_ms, time_ms);
  bucket.latest_ms = std::max(bucket.latest_ms, time_ms);

  const auto [added, row] = rows_.insert(key, static_cast<std::uint32_t>(keys_.size()));
  if (added) {
    keys_.push_back(key);
    for (Bucket& each : buckets_) each.rows.emplace_back();
  }
  Cell& cell = bucket.rows[row][resource];
  const auto time = static_cast<std::uint16_t>(combine(0, time_ms));
  const bool repeat = cell.count > 0 && cell.last_time == time;
  if (repeat || cell.count == std::numeric_limits<std::uint16_t>::max()) return;
  cell.sum += static_cast<float>(rate);
  cell.last_time = time;
  ++cell.count;
}

std::optional<double> RateHistory::mean(Fingerprint key, ResourceId resource,
                                        std::int64_t end_ms) const {
  const std::uint32_t* row = rows_.find(key);
  if (row == nullptr) return std::nullopt;
  double sum = 0;
  int count = 0;
  for (const Bucket& bucket : buckets_) {
    if (bucket.number < 0 || bucket.earliest_ms > end_ms) continue;
    if (end_ms - bucket.latest_ms >= window_ms_) continue;
    const Cell& cell = bucket.rows[*row][resource];
    sum += cell.sum;
    count += cell.count;
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

void RateHistory::keep_only(const FingerprintSet& keys) {
  keep_rows([&](std::size_t row) { return keys.contains(keys_[row]); });
}

void RateHistory::forget_idle_keys() {
  keep_rows([&](std::size_t row) {
    return std::ranges::any_of(buckets_, [&](const Bucket& bucket) {
      return bucket.rows[row][0].count > 0 || bucket.rows[row][1].count > 0;
    });
  });
}

void RateHistory::keep_rows(const std::function<bool(std::size_t row)>& wanted) {
  std::size_t kept = 0;
  for (std::size_t row = 0; row < keys_.size(); ++row) {
    if (!wanted(row)) continue;
    if (kept != row) {
      keys_[kept] = keys_[row];
      for (Bucket& bucket : buckets_) bucket.rows[kept] = bucket.rows[row];
    }
    ++kept;
  }
  keys_after_sweep_ = kept;
  if (kept == keys_.size()) return;
  keys_.resize(kept);
  for (Bucket& bucket : buckets_) bucket.rows.resize(kept);
  rows_ = {};
  for (std::uint32_t row = 0; row < kept; ++row) rows_.insert(keys_[row], row);
}

}  // namespace weir::balancer
