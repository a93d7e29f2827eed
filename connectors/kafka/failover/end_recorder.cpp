#include "connectors/kafka/failover/end_recorder.h"

#include <algorithm>

#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kLongestEndsBackOff{60'000};

// Long enough for a partition's next task to have stored its end.
constexpr std::int64_t kFormerPartitionsKeptMs = 86'400'000;

bool same_offsets(const SeenEnds::value_type& one, const SeenEnds::value_type& other) {
  return one.first == other.first && one.second.end == other.second.end &&
         one.second.position == other.second.position;
}

}  // namespace

SeenEnds merge_ends(SeenEnds stored, const SeenEnds& seen, std::int64_t now_ms) {
  std::erase_if(stored, [&](const auto& entry) {
    return !seen.contains(entry.first) && now_ms - entry.second.seen_ms > kFormerPartitionsKeptMs;
  });
  for (const auto& entry : seen) {
    const auto known = stored.insert(entry).first;
    if (!same_offsets(*known, entry)) known->second = entry.second;
  }
  return stored;
}

struct EndRecorder::State {
  std::shared_ptr<MapStore> maps;
  std::string key;
  std::optional<std::pair<std::string, std::string>> definition;  // Until it is stored.
  SeenEnds written;
  Millis back_off{};

  Millis write(SeenEnds seen, Millis interval) {
    try {
      const std::shared_ptr<PersistedMap> store = maps->content();
      if (definition) store_value(*store, definition->first, definition->second);
      definition.reset();
      const std::optional<Stored> stored = store->get(key);
      store_value(*store, key,
                  encode(merge_ends(stored ? decode_seen_ends(stored->value) : SeenEnds{}, seen,
                                    system_clock().epoch_ms())));
      written = std::move(seen);
      back_off = {};
      return interval;
    } catch (const std::exception& error) {
      log::debug(error.what());  // The status tells of a map topic that cannot be written.
      return back_off = std::clamp(2 * back_off, interval, kLongestEndsBackOff);
    }
  }
};

EndRecorder::EndRecorder(const CopiedStream& copied, const std::string& task_name, Millis interval)
    : interval_(interval),
      state_(std::make_shared<State>(State{copied.maps, copied.keys.ends + task_name})),
      job_("source ends for " + copied.destination.address()) {
  state_->definition = {copied.keys.definition,
                        encode(StreamDefinition{copied.stream, copied.group_id})};
}

void EndRecorder::observe(const SourceStatus& status, Instant now) {
  if (!job_.is_due(now)) return;
  SeenEnds seen;
  for (const PartitionStatus& each : status.partitions) {
    const std::optional<std::int64_t> end = each.tracker.end();
    if (!end) continue;
    seen[each.name] = {*end,
                       each.tracker.committable().value_or(each.tracker.beginning().value_or(0)),
                       each.position.end_known_ms.value_or(system_clock().epoch_ms())};
  }
  if (seen.empty()) return;
  if (std::ranges::equal(seen, state_->written, same_offsets))
    return job_.wait_until(now + interval_);
  job_.start([state = state_, seen = std::move(seen), wait = interval_] {
    return state->write(seen, wait);
  });
}

}  // namespace weir::kafka
