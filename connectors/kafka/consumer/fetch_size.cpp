#include "connectors/kafka/consumer/fetch_size.h"

#include <algorithm>
#include <atomic>

namespace weir::kafka {
namespace {

// A fetch that would carry more than this needs no growth, and small ones stay in the cache.
constexpr std::int64_t kAmpleBytesPerMilli = 200'000;

// One that takes longer is limited by the link and not by its size, and would pass for an outage.
constexpr Millis kLongFetch{1'000};

std::atomic<std::int64_t> grown_bytes = 0;

}  // namespace

void FetchSize::learn(const Outcome& outcome, std::int64_t most_bytes) {
  if (outcome.bytes > 0) quickest_ = std::min(quickest_, outcome.took);
  std::int64_t next = bytes_;
  if (outcome.bytes < bytes_ / 4 || outcome.took > 2 * kLongFetch) {
    next /= 2;
  } else if (outcome.more_behind && outcome.awaited && outcome.took < kLongFetch &&
             outcome.bytes >= bytes_ / 2) {
    next *= 2;
  }
  const std::int64_t ample = kAmpleBytesPerMilli * std::chrono::floor<Millis>(quickest_).count();
  resize(std::max(kLeastBytes, std::min({next, most_bytes, ample})));
}

void FetchSize::resize(std::int64_t bytes) {
  const std::int64_t more = bytes - bytes_;
  if (more == 0) return;
  if (grown_bytes.fetch_add(more) + more > kProcessBytes && more > 0) {
    grown_bytes -= more;
  } else {
    bytes_ = bytes;
  }
}

}  // namespace weir::kafka
