#include "connectors/kafka/exact/translation.h"

#include <algorithm>
#include <ranges>

#include "connectors/kafka/exact/chunks.h"

namespace weir::kafka {

std::optional<OffsetTranslator> OffsetTranslator::load(const PersistedMap& store, CopyName name,
                                                       std::int64_t destination_end) {
  const std::optional<Stored> stored = store.get(name.key());
  if (!stored) return std::nullopt;
  return OffsetTranslator(store, std::move(name), decode_copy_map(stored->value), destination_end);
}

std::vector<CopyMap::Run> OffsetTranslator::runs() const {
  std::vector<CopyMap::Run> all;
  for (std::optional<CopyMap> part = map_; part; part = older_runs(*store_, name_, *part)) {
    for (CopyMap::Run run : std::views::reverse(part->runs)) {
      const std::int64_t present = std::max<std::int64_t>(0, end_ - run.destination);
      run.length = all.empty() ? present : std::min(run.length, present);
      all.push_back(run);
    }
  }
  std::ranges::reverse(all);
  return all;
}

bool OffsetTranslator::from_start() const {
  if (!map_.began_empty) return false;
  CopyMap oldest = map_;
  while (std::optional<CopyMap> older = older_runs(*store_, name_, oldest))
    oldest = std::move(*older);
  return !oldest.older;
}

// The newest run that begins at or before it decides, since a reset may have copied it again.
std::optional<Translation> OffsetTranslator::to_destination(std::int64_t source) const {
  const auto within_copy = [&](std::int64_t offset) {
    return Translation{std::min(offset, end_), offset >= end_};
  };
  std::optional<std::int64_t> next;  // Where the run after this one begins.
  bool lost = false;
  for (std::optional<CopyMap> part = map_; part; part = older_runs(*store_, name_, *part)) {
    for (const CopyMap::Run& run : std::views::reverse(part->runs)) {
      if (run.source <= source) {
        const bool inside = !next || source < run.source + run.length;
        // Limited first, so that the sum cannot overflow.
        return within_copy(inside ? run.destination + std::min(source - run.source, end_) : *next);
      }
      next = run.destination;
    }
    lost = part->older.has_value();
  }
  if (!next || !map_.began_empty || lost) return std::nullopt;
  return within_copy(*next);
}

std::optional<Translation> OffsetTranslator::to_source(std::int64_t destination) const {
  const bool ahead = destination >= end_;
  destination = std::min(destination, end_);
  std::optional<std::int64_t> next;
  for (std::optional<CopyMap> part = map_; part; part = older_runs(*store_, name_, *part)) {
    for (const CopyMap::Run& run : std::views::reverse(part->runs)) {
      if (run.destination <= destination) {
        const bool inside = !next || destination < run.destination + run.length;
        return Translation{inside ? run.source + (destination - run.destination) : *next, ahead};
      }
      next = run.source;
    }
  }
  return std::nullopt;
}

}  // namespace weir::kafka
