#include "connectors/kafka/base/lag_clock.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMostLagSamples = 64;

// The last at or before the offset; the end if there is none.
auto sample_at(auto& samples, std::int64_t offset) {
  const auto later =
      std::ranges::upper_bound(samples, offset, {}, [](const auto& each) { return each.offset; });
  return later == samples.begin() ? samples.end() : std::prev(later);
}

}  // namespace

void LagClock::add(Samples& samples, Sample sample) {
  while (!samples.empty() && samples.back().offset >= sample.offset) samples.pop_back();
  samples.push_back(sample);
  if (samples.size() <= kMostLagSamples) return;
  // The one between the closest neighbours goes, so the rest stay spread over the backlog.
  const auto span = [&](std::size_t at) { return samples[at + 1].offset - samples[at - 1].offset; };
  std::size_t closest = 1;
  for (std::size_t at = 2; at + 1 < samples.size(); ++at) {
    if (span(at) < span(closest)) closest = at;
  }
  samples.erase(samples.begin() + static_cast<std::ptrdiff_t>(closest));
}

void LagClock::note_end(std::int64_t end, std::int64_t time_ms) {
  if (ends_.empty()) first_seen_ms_ = time_ms;
  add(ends_, {end, time_ms});
}

void LagClock::note_record(std::int64_t offset, std::int64_t timestamp_ms) {
  const bool is_known = !records_.empty() && records_.back().time_ms == timestamp_ms &&
                        records_.back().offset < offset;
  if (timestamp_ms > 0 && !is_known) add(records_, {offset, timestamp_ms});
}

std::optional<Millis> LagClock::lag(std::int64_t delivered, std::int64_t now_ms,
                                    Millis trusted) const {
  if (ends_.empty()) return std::nullopt;
  const auto since = [&](std::int64_t time_ms) {
    return Millis{std::max<std::int64_t>(0, now_ms - time_ms)};
  };
  if (delivered >= ends_.back().offset) {
    return since(ends_.back().time_ms) <= trusted ? std::optional(Millis{0}) : std::nullopt;
  }
  if (const auto end = sample_at(ends_, delivered); end != ends_.end()) return since(end->time_ms);
  const auto record = sample_at(records_, delivered);
  if (record == records_.end()) return std::nullopt;
  return since(std::min(record->time_ms, first_seen_ms_));
}

void LagClock::forget_before(std::int64_t delivered) {
  if (const auto end = sample_at(ends_, delivered); end != ends_.end()) {
    first_seen_ms_ = end->time_ms;
    ends_.erase(ends_.begin(), end);
    records_.clear();
  } else if (const auto record = sample_at(records_, delivered); record != records_.end()) {
    records_.erase(records_.begin(), record);
  }
}

}  // namespace weir::kafka
