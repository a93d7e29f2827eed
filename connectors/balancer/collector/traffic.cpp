#include "connectors/balancer/collector/traffic.h"

#include <algorithm>
#include <utility>

namespace weir::balancer {

std::optional<double> TrafficMeter::observe(const LogState& log) {
  const std::optional<LogState> last = std::exchange(last_, log);
  if (!last || log.at <= last->at || log.end_offset < last->end_offset) {
    measured_ = 0;
    return std::nullopt;
  }
  const auto records = static_cast<double>(log.end_offset - last->end_offset);
  if (records == 0) return 0;

  const auto growth = static_cast<double>(log.size_bytes - last->size_bytes);
  const auto retained =
      static_cast<double>(log.end_offset - log.start_offset.value_or(log.end_offset));
  const bool expired = log.expires && log.start_offset != last->start_offset;
  if (growth > 0 && !expired && log.leader == last->leader) {
    learn(growth / records);
  } else if (retained > 0 && log.size_bytes > 0 && (expired || measured_ == 0)) {
    learn(static_cast<double>(log.size_bytes) / retained);
  }
  if (measured_ == 0) return std::nullopt;
  return records * record_bytes() / std::chrono::duration<double>(log.at - last->at).count();
}

void TrafficMeter::learn(double record_bytes) {
  measures_ = {static_cast<float>(record_bytes), measures_[0], measures_[1]};
  if (measured_ < measures_.size()) ++measured_;
}

double TrafficMeter::record_bytes() const {
  const auto [newest, older, oldest] = measures_;
  // A deletion that no offset shows can only make a measure too small.
  if (!last_->start_offset)
    return *std::max_element(measures_.begin(), measures_.begin() + measured_);
  if (measured_ < measures_.size()) return newest;
  return std::clamp(newest, std::min(older, oldest), std::max(older, oldest));
}

}  // namespace weir::balancer
