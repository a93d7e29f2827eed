#include "connectors/kafka/exact/numbering.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {

Numbering::Numbering(CopyMap map, std::int64_t next, bool own) : map_(std::move(map)), next_(next) {
  if (own) return;
  inherited_ = map_.runs_from(next);
  inherited_.back().length = kNone;
  std::ranges::reverse(inherited_);
}

// Returns how many of the records are those that the map expects.
std::int64_t Numbering::follow_inherited(std::int64_t source, std::int64_t count) {
  std::int64_t matched = 0;
  while (matched < count && inherited_.back().source == source + matched) {
    CopyMap::Run& run = inherited_.back();
    const std::int64_t step = std::min(run.length, count - matched);
    matched += step;
    run.source += step;
    run.length -= step;
    if (run.length == 0) inherited_.pop_back();
  }
  return matched;
}

void Numbering::add(std::int64_t source, std::int64_t count, const LeaderEpochs& epochs) {
  // After an unclean election an offset stands for another record, under another leader epoch.
  const bool same_epoch = map_.source_epochs.epoch_at(source) == epochs.epoch_at(source);
  bool changed = !same_epoch;
  if (!inherited_.empty()) {
    const std::int64_t matched = same_epoch ? follow_inherited(source, count) : 0;
    next_ += matched;
    if (matched == count) return;
    source += matched;
    count -= matched;
    inherited_ = {};
    const CopyMap::ProducerEpoch last = map_.producer_epochs.back();
    map_.cut(next_);
    map_.begin_epoch(next_, last.producer_id, static_cast<std::int16_t>(last.epoch + 1));
    epoch_from_ = next_;
    changed = true;
  }
  const std::size_t runs = map_.runs.size();
  map_.append(source, count);
  if (changed || map_.runs.size() > runs) {
    map_.source_epochs.list = epochs.list;
    unsaved_from_ = std::min(unsaved_from_, next_);
  }
  next_ += count;
}

void Numbering::begin_save() { saving_from_ = std::exchange(unsaved_from_, kNone); }

void Numbering::end_save(const CopyMap& stored) {
  saving_from_ = kNone;
  auto kept = map_.runs.begin();
  for (; map_.first < stored.first; ++kept) map_.first += kept->length;
  map_.runs.erase(map_.runs.begin(), kept);
  map_.older = stored.older;
}

}  // namespace weir::kafka
