#include "connectors/kafka/failover/map_upkeep.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/kafka/exact/chunks.h"
#include "connectors/kafka/failover/log_fetcher.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kOffsetsTimeout{10'000};
constexpr int kRestPerWork = 100;
constexpr Millis kLongestRest = std::chrono::hours{6};

// Returns how many chunks it has deleted or rewritten.
std::int64_t tidy_copy(const Cluster& destination, PersistedMap& store, const CopyName& name,
                       Millis grace) {
  Admin admin(destination);
  const TopicPartition to{name.destination_topic, name.source.index};
  const Metadata metadata = admin.metadata({to.topic});
  if (metadata.topics.empty()) return 0;  // A broker that has just started may not know it yet.
  RemainingRecords remaining{.log_start = std::numeric_limits<std::int64_t>::max()};
  LogFetcher log(destination);
  if (!ids_differ(metadata.topics.front().id, name.destination_topic_id)) {
    const Offsets starts = admin.offsets(metadata, OffsetKind::kEarliest, kOffsetsTimeout);
    if (!starts.contains(to)) return 0;
    remaining.log_start = starts.at(to);
    const TopicConfig settings = admin.topic_configs({to.topic}, {"cleanup.policy"})[to.topic];
    if (!settings.empty() && settings.begin()->second.value != "delete") {
      remaining.read = [&](std::int64_t from, std::int64_t end, const auto& visit) {
        return log.read(to, from, end, [&](const Record& record) {
          visit(record.offset);
          return true;
        });
      };
    }
  }
  const std::vector<Write> writes = tidy_chunks(store, name, remaining, grace);
  return std::ranges::count(store.put_all(writes), WriteOutcome::kWon, &WriteResult::outcome);
}

}  // namespace

MapUpkeep::MapUpkeep(const CopiedStream& copied, Millis interval)
    : name_(copied.stream.name),
      group_id_(copied.group_id),
      destination_(copied.destination),
      maps_(copied.maps),
      interval_(interval),
      job_("upkeep of maps at " + destination_.address()) {
  job_.wait_until(system_clock().now() + interval_);
}

void MapUpkeep::tick(Instant now) {
  if (!job_.is_due(now)) return;
  job_.start([name = name_, group_id = group_id_, destination = destination_, maps = maps_,
              interval = interval_] {
    const Instant began = system_clock().now();
    try {
      const std::shared_ptr<PersistedMap> store = maps->content();
      std::int64_t changed = 0;
      for (const CopyName& copy : copies_of(*store, group_id)) {
        if (store->scan(copy.chunk_prefix()).empty()) continue;
        changed += tidy_copy(destination, *store, copy, interval / 2);
      }
      if (changed > 0) {
        log::info(fmt::format("datastream {}: has deleted or shortened {} of its maps", name,
                              count_of(changed, "chunk")));
      }
    } catch (const std::exception& error) {
      log::debug(fmt::format("datastream {}: cannot tidy its maps: {}", name, error.what()));
    }
    const auto taken = std::chrono::ceil<Millis>(system_clock().now() - began);
    return std::max(interval, std::min(kRestPerWork * taken, kLongestRest));
  });
}

}  // namespace weir::kafka
