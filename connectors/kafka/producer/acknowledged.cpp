#include "connectors/kafka/producer/acknowledged.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxEarlierEpochs = 16;

}  // namespace

void Acknowledged::add(std::int32_t sent_epoch, std::int64_t offset, std::int64_t new_end) {
  if (end == 0) *this = {.epoch = sent_epoch, .earlier = {{-1, offset}}};
  if (sent_epoch > epoch) {
    if (confirmed > 0 && epoch >= 0) earlier.push_back({epoch, confirmed});
    if (earlier.size() > kMaxEarlierEpochs) earlier.erase(earlier.begin());
    epoch = sent_epoch;
    confirmed = 0;
  }
  end = new_end;
}

Acknowledged Acknowledged::before(std::int64_t offset) const {
  if (offset >= end) return *this;
  if (offset <= first()) return {};
  const auto last = std::ranges::lower_bound(earlier, offset, {}, &EpochEnd::end);
  if (last == earlier.end()) return {offset, epoch, std::min(confirmed, offset), earlier};
  return {offset, last->epoch, offset, {earlier.begin(), last}};
}

std::int64_t Acknowledged::first() const {
  return !earlier.empty() && earlier.front().epoch < 0 ? earlier.front().end : 0;
}

std::int64_t Acknowledged::confirmed_end() const {
  return confirmed > 0 || earlier.empty() ? confirmed : earlier.back().end;
}

}  // namespace weir::kafka
