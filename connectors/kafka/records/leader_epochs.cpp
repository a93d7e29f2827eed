#include "connectors/kafka/records/leader_epochs.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxEpochs = 16;

}  // namespace

void LeaderEpochs::add(std::int32_t epoch, std::int64_t from, std::int64_t end) {
  if (epoch < last_epoch()) *this = {};
  if (epoch < 0) return;  // An old message format has none.
  if (epoch > last_epoch()) list.push_back({epoch, from});
  if (list.size() > kMaxEpochs) list.erase(list.begin());
  to = end;
}

LeaderEpochs LeaderEpochs::before(std::int64_t position) const {
  if (list.empty() || position <= list.front().from || position > to) return {};
  LeaderEpochs earlier{list, position};
  std::erase_if(earlier.list, [&](const Start& start) { return start.from >= position; });
  return earlier;
}

std::int32_t LeaderEpochs::epoch_at(std::int64_t offset) const {
  const auto later = std::ranges::upper_bound(list, offset, {}, &Start::from);
  return later == list.begin() ? -1 : std::prev(later)->epoch;
}

std::int64_t LeaderEpochs::shared_end(std::int32_t epoch, std::int64_t end) const {
  const auto later = std::ranges::upper_bound(list, epoch, {}, &Start::epoch);
  return std::min(end, later == list.end() ? to : later->from);
}

}  // namespace weir::kafka
