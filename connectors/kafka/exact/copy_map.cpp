#include "connectors/kafka/exact/copy_map.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMaxProducerEpochs = 16;
constexpr std::int64_t kSequences = std::int64_t{1} << 31;  // After these they begin again at 0.

struct RunPlace {
  std::size_t index = 0;
  std::int64_t skipped = 0;  // Records of that run before the one that was asked for.
};

RunPlace find_run(const CopyMap& map, std::int64_t number) {
  RunPlace found{0, number - map.first};
  while (found.index + 1 < map.runs.size() && found.skipped >= map.runs[found.index].length) {
    found.skipped -= map.runs[found.index++].length;
  }
  return found;
}

// The empty runs just before a run belong to its first record.
std::size_t first_of_number(const CopyMap& map, std::size_t index) {
  while (index > 0 && map.runs[index - 1].length == 0) --index;
  return index;
}

}  // namespace

std::int64_t CopyMap::source_of(std::int64_t number) const {
  const auto [index, skipped] = find_run(*this, number);
  return runs[index].source + skipped;
}

std::int64_t CopyMap::destination_of(std::int64_t number) const {
  const auto [index, skipped] = find_run(*this, number);
  return runs[index].destination + skipped;
}

std::int64_t CopyMap::number_at(std::int64_t destination) const {
  std::int64_t number = first;
  for (const Run& run : runs) {
    if (&run == &runs.back() || destination < run.destination + run.length) {
      return number + std::max<std::int64_t>(0, destination - run.destination);
    }
    number += run.length;
  }
  return number;
}

std::int64_t CopyMap::resume_offset(std::int64_t number) const {
  const auto [index, skipped] = find_run(*this, number);
  std::int64_t lowest = runs[index].source + skipped;
  for (std::size_t later = index + 1; later < runs.size(); ++later) {
    lowest = std::min(lowest, runs[later].source);
  }
  return lowest;
}

std::vector<CopyMap::Run> CopyMap::runs_from(std::int64_t number) const {
  auto [index, skipped] = find_run(*this, number);
  std::vector<Run> rest;
  for (; index < runs.size(); ++index, skipped = 0) {
    const Run& run = runs[index];
    if (run.length == 0 && index + 1 < runs.size()) continue;
    rest.push_back({run.source + skipped, run.destination + skipped,
                    std::max<std::int64_t>(0, run.length - skipped)});
  }
  return rest;
}

bool CopyMap::has_producer(std::int64_t producer_id) const {
  return std::ranges::count(producer_epochs, producer_id, &ProducerEpoch::producer_id) > 0;
}

ProducerSequence CopyMap::sequence_of(std::int64_t number) const {
  const ProducerEpoch& own =
      *std::prev(std::ranges::upper_bound(producer_epochs, number, {}, &ProducerEpoch::first));
  return {own.producer_id, own.epoch, static_cast<std::int32_t>((number - own.first) % kSequences)};
}

std::optional<std::int64_t> CopyMap::number_of(const ProducerSequence& sequence, std::int64_t count,
                                               std::int64_t hint) const {
  const auto own = std::ranges::find_if(producer_epochs, [&](const ProducerEpoch& each) {
    return each.producer_id == sequence.producer_id && each.epoch == sequence.epoch;
  });
  if (own == producer_epochs.end()) return std::nullopt;
  std::int64_t number = own->first + sequence.sequence;
  number += std::max<std::int64_t>(0, hint - number + kSequences / 2) / kSequences * kSequences;
  const auto next = std::next(own);
  if (next != producer_epochs.end() && number + count > next->first) return std::nullopt;
  return number;
}

void CopyMap::absorb(const CopyMap& chunk) {
  runs.insert(runs.begin(), chunk.runs.begin(), chunk.runs.end());
  first = chunk.first;
  older = chunk.older;
}

void CopyMap::cut(std::int64_t number) {
  const auto [index, skipped] = find_run(*this, number);
  const bool keeps_run = skipped > 0 || index == 0 || runs[index].length == 0;
  runs[index].length = skipped;
  const std::int64_t destination = runs[index].destination;
  const Run& before = runs[keeps_run ? index : index - 1];
  // Other records may lie before the run that goes, so an empty one keeps its place.
  const bool follows_others = !keeps_run && before.destination + before.length != destination;
  if (follows_others) runs[index].source = before.source + before.length;
  runs.resize(keeps_run || follows_others ? index + 1 : index);
}

void CopyMap::append(std::int64_t source, std::int64_t length) {
  Run& last = runs.back();
  if (last.source + last.length == source) {
    last.length += length;
  } else {
    runs.push_back({source, last.destination + last.length, length});
  }
}

void CopyMap::place(std::int64_t number, std::int64_t destination) {
  auto [index, skipped] = find_run(*this, number);
  const Run whole = runs[index];
  if (skipped > 0 && whole.destination + skipped == destination) {
    destination += whole.length - skipped;
    ++index;
  } else if (skipped > 0) {
    runs[index].length = skipped;
    const Run rest{whole.source + skipped, 0, std::max<std::int64_t>(0, whole.length - skipped)};
    runs.insert(runs.begin() + static_cast<std::ptrdiff_t>(++index), rest);
  } else {
    index = first_of_number(*this, index);
  }
  for (; index < runs.size(); ++index) {
    runs[index].destination = destination;
    destination += runs[index].length;
  }
}

void CopyMap::begin_epoch(std::int64_t number, std::int64_t producer_id, std::int16_t epoch) {
  std::erase_if(producer_epochs, [&](const ProducerEpoch& each) { return each.first >= number; });
  producer_epochs.push_back({producer_id, epoch, number});
  if (producer_epochs.size() > kMaxProducerEpochs) producer_epochs.erase(producer_epochs.begin());
}

}  // namespace weir::kafka
