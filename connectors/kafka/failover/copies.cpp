#include "connectors/kafka/failover/copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace weir::kafka {
namespace {

constexpr Millis kEndsTimeout{5000};

// A task stores a moment later that others' records have come between, and may not live to do it.
void place_batch(const LogFetcher::BatchHeader& batch, CopyMap& map) {
  const std::optional<std::int64_t> number = map.number_of(
      batch.producer, batch.last_offset - batch.base_offset + 1, map.number_at(batch.base_offset));
  if (!number || *number < map.first || map.destination_of(*number) >= batch.base_offset) return;
  map.place(*number, batch.base_offset);
  map.shared = true;
}

// The last run of a map has no end, so it would take in what other clients have written since.
// It bisects, since applications may have written there for hours, and a TailScan would read it
// all.
std::int64_t end_of_copied(LogFetcher& log, const TopicPartition& partition, CopyMap& map,
                           std::int64_t log_start, std::int64_t log_end) {
  // From the last run that follows other clients' records, weir's come first.
  std::int64_t low = map.runs.front().destination;
  for (std::size_t at = 1; at < map.runs.size(); ++at) {
    const CopyMap::Run& before = map.runs[at - 1];
    if (before.destination + before.length != map.runs[at].destination) {
      low = map.runs[at].destination;
    }
  }
  low = std::min(std::max(low, log_start), log_end);
  std::int64_t high = log_end;
  std::optional<LogFetcher::BatchHeader> last;
  for (std::int64_t probe = high - 1; low < high; probe = low + (high - low) / 2) {
    const auto batch = log.header_at(partition, probe);
    if (batch && map.has_producer(batch->producer.producer_id)) {
      low = batch->last_offset + 1;
      last = batch;
    } else {
      high = probe;
    }
  }
  if (last) place_batch(*last, map);
  return std::min(low, log_end);
}

// Its maps in the topics that it writes to now, though some of those may have been made anew.
std::vector<CopyName> wanted_names(const CopiedStream& copied, const PersistedMap& store,
                                   const CopiesWanted& wanted) {
  std::vector<CopyName> names = copies_of(store, copied.group_id);
  std::erase_if(names, [&](const CopyName& name) {
    return (wanted.only && name.source != wanted.only) ||
           !copied.topics.selects(name.source.topic) ||
           copied.plan.destination_of(name.source.topic) != name.destination_topic;
  });
  return names;
}

}  // namespace

TopicPartition PartitionCopy::destination() const {
  return {name_.destination_topic, name_.source.index};
}

std::int64_t PartitionCopy::resume_offset() const {
  const std::optional<Translation> found = translator_.to_source(end_);
  return found ? found->offset : translator_.runs().front().source;
}

std::optional<SharedHistory> PartitionCopy::earlier() const {
  const std::optional<Stored> stored = store_->get(history_key(name_));
  return stored ? std::optional(decode_history(stored->value)) : std::nullopt;
}

std::optional<Translation> PartitionCopy::to_destination(std::int64_t source) const {
  if (const auto found = translator_.to_destination(source)) return found;
  const std::optional<SharedHistory> history = earlier();
  if (!history) return std::nullopt;
  std::optional<std::int64_t> next;
  for (auto run = history->runs.rbegin(); run != history->runs.rend(); ++run) {
    if (run->source <= source) {
      if (source < run->source + run->length) {
        return Translation{run->destination + (source - run->source)};
      }
      break;
    }
    if (std::next(run) == history->runs.rend() && !history->from_start) return std::nullopt;
    next = run->destination;
  }
  if (next) return Translation{*next};
  if (history->runs.empty() && !history->from_start) return std::nullopt;
  return translator_.to_destination(translator_.runs().front().source);
}

std::string PartitionCopy::why_untranslatable(std::int64_t source) const {
  const std::optional<SharedHistory> before = earlier();
  const CopyMap::Run first =
      before && !before->runs.empty() ? before->runs.front() : translator_.runs().front();
  return fmt::format(
      "offset {} of {} is from before its map, which begins at {}, and weir does not know where "
      "the earlier records of {} came from",
      source, name_.source.name(), first.source, destination().name());
}

SharedHistory PartitionCopy::history() const {
  SharedHistory whole = earlier().value_or(SharedHistory{.from_start = translator_.from_start()});
  for (const CopyMap::Run& run : translator_.runs()) {
    if (run.length > 0) whole.runs.push_back(run);
  }
  return whole;
}

bool Copies::any_promoted() const {
  return promotion || std::ranges::any_of(partitions, [](const auto& entry) {
           return entry.second.map().promoted;
         });
}

bool Copies::all_recorded() const {
  return promotion && unknown.empty() && std::ranges::all_of(partitions, [&](const auto& entry) {
           const auto end = promotion->ends.find(entry.first);
           return end != promotion->ends.end() &&
                  end->second.topic_id == entry.second.name().destination_topic_id;
         });
}

std::string Copies::why_missing(const TopicPartition& source) const {
  if (const auto found = unknown.find(source); found != unknown.end()) return found->second;
  return fmt::format(
      "{} has no map of offsets, since it has not been copied yet, or is copied only at least once",
      source.name());
}

std::shared_ptr<PersistedMap> existing_map_topic(MapStore& maps, Admin& destination) {
  if (destination.metadata({std::string(kMapTopic)}).topics.empty()) return make_memory_map();
  return maps.content();
}

Copies load_copies(const CopiedStream& copied, PersistedMap& store, Admin& destination,
                   const CopiesWanted& wanted) {
  store.sync();
  const std::vector<CopyName> names = wanted_names(copied, store, wanted);
  if (names.empty()) return {};
  std::set<std::string> topics;
  for (const CopyName& name : names) topics.insert(name.destination_topic);
  const Metadata metadata = destination.metadata({topics.begin(), topics.end()});
  std::map<std::string, std::string> ids;
  for (const TopicMetadata& topic : metadata.topics) ids[topic.name] = topic.id;
  Offsets starts;
  if (wanted.log != nullptr) {
    starts = destination.offsets(metadata, OffsetKind::kEarliest, kEndsTimeout);
  }
  const Offsets ends = destination.offsets(metadata, OffsetKind::kLatest, kEndsTimeout);
  store.sync();  // The maps must account for all that is before those ends.

  const std::optional<Stored> promoted = store.get(copied.keys.promotion);
  const Promotion promotion = promoted ? decode_promotion(promoted->value) : Promotion{};
  const auto has_recorded_end = [&](const CopyName& name) {
    const auto id = ids.find(name.destination_topic);
    const auto end = promotion.ends.find(name.source);
    return id != ids.end() && id->second == name.destination_topic_id &&
           end != promotion.ends.end() && end->second.topic_id == id->second;
  };
  Copies copies;
  if (std::ranges::any_of(names, has_recorded_end)) copies.promotion = promotion;
  for (const CopyName& name : names) {
    const auto id = ids.find(name.destination_topic);
    if (id == ids.end() || id->second != name.destination_topic_id) continue;
    const TopicPartition target{name.destination_topic, name.source.index};
    const bool is_recorded = has_recorded_end(name);
    if (!is_recorded &&
        (!ends.contains(target) || (wanted.log != nullptr && !starts.contains(target)))) {
      copies.unknown[name.source] = fmt::format("the leader of {} at {} does not answer",
                                                target.name(), copied.destination.address());
      continue;
    }
    std::int64_t end = is_recorded ? promotion.ends.at(name.source).offset : ends.at(target);
    std::optional<OffsetTranslator> translator = OffsetTranslator::load(store, name, end);
    if (!translator) continue;
    if (!is_recorded && wanted.log != nullptr) {
      CopyMap map = translator->map();
      end = end_of_copied(*wanted.log, target, map, starts.at(target), end);
      translator->correct(std::move(map), end);
    }
    // Where the source has been replaced by another cluster, the later copy counts.
    const auto other = copies.partitions.find(name.source);
    if (other == copies.partitions.end() ||
        other->second.map().runs.back().destination < translator->map().runs.back().destination) {
      copies.partitions.insert_or_assign(name.source,
                                         PartitionCopy(store, name, std::move(*translator), end));
    }
  }
  return copies;
}

}  // namespace weir::kafka
