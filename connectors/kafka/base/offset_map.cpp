#include "connectors/kafka/base/offset_map.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxRuns = 16;

// A loss takes the newest records, so runs may be the further apart the older they are.
void thin(std::vector<OffsetMap::Run>& runs) {
  const auto cost = [&](std::size_t index) {
    const auto hole = runs[index + 1].destination - runs[index - 1].destination;
    const auto age = runs.back().destination - runs[index + 1].destination + 1;
    return static_cast<double>(hole) / static_cast<double>(age);
  };
  std::size_t cheapest = 1;
  for (std::size_t index = 2; index + 1 < runs.size(); ++index) {
    if (cost(index) < cost(cheapest)) cheapest = index;
  }
  runs.erase(runs.begin() + static_cast<std::ptrdiff_t>(cheapest));
}

}  // namespace

void OffsetMap::add(const Receipt& receipt) {
  ends[receipt.partition].add(receipt.epoch, receipt.offset, receipt.offset + receipt.count);
  if (ends.size() > 1) return runs.clear();
  const bool follows = !runs.empty() &&
                       runs.back().source + runs.back().length == receipt.source_from &&
                       runs.back().destination + runs.back().length == receipt.offset;
  if (!follows) runs.push_back({receipt.source_from, receipt.offset});
  if (receipt.source_to - receipt.source_from == receipt.count) runs.back().length += receipt.count;
  if (runs.size() > kMaxRuns) thin(runs);
}

void OffsetMap::confirm(std::int32_t partition, const Acknowledged& found) {
  const auto own = ends.find(partition);
  if (own == ends.end() || own->second.end > found.end || own->second.end <= found.first()) return;
  own->second = found.before(own->second.end);
}

bool OffsetMap::reaches_past(std::int32_t partition, std::int64_t end) const {
  const auto own = ends.find(partition);
  return own != ends.end() && own->second.end > end;
}

OffsetMap::Repair OffsetMap::truncate(std::int32_t partition, std::int64_t end) {
  ends[partition] = ends[partition].before(end);
  if (runs.empty()) return {};
  const std::int64_t oldest = runs.front().source;
  std::erase_if(runs, [&](const Run& run) { return run.destination > end; });
  if (runs.empty()) return {.from = oldest};
  Run& last = runs.back();
  last.length = std::min(last.length, end - last.destination);
  return {.from = last.source + last.length, .whole = true};
}

}  // namespace weir::kafka
