#include "connectors/kafka/failover/map_upkeep.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/admin/log_fetcher.h"
#include "connectors/kafka/exact/chunks.h"
#include "connectors/kafka/net/workers.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kOffsetsTimeout{10'000};
constexpr int kRestPerWork = 100;
constexpr Millis kLongestRest = std::chrono::hours{6};

class Upkeep {
 public:
  // What has changed within `grace` is left alone, since a broker's metadata may be that old.
  Upkeep(PersistedMap& store, const Cluster& destination, Millis grace)
      : store_(store), admin_(destination), log_(destination), grace_(grace) {}

  // Returns how many keys it has deleted or rewritten.
  std::int64_t run() {
    std::map<std::string, std::vector<CopyName>> by_topic;
    for (CopyName& name : all_copies(store_)) by_topic[name.destination_topic].push_back(name);
    std::vector<std::string> names{std::string(kMapTopic)};
    for (const auto& [topic, copies] : by_topic) names.push_back(topic);
    std::map<std::string, std::string> refused;
    const Metadata metadata = admin_.metadata(names, refused);
    const auto find = [&](std::string_view name) {
      return std::ranges::find(metadata.topics, name, &TopicMetadata::name);
    };
    if (find(kMapTopic) == metadata.topics.end()) return 0;  // That broker has only just started.
    for (const auto& [topic, copies] : by_topic) {
      if (refused.contains(topic)) continue;
      const auto found = find(topic);
      try {
        std::vector<CopyName> chunked;
        for (const CopyName& name : copies) {
          if (found == metadata.topics.end() || ids_differ(found->id, name.destination_topic_id)) {
            remove(name);
          } else if (!store_.scan(name.chunk_prefix()).empty()) {
            chunked.push_back(name);
          }
        }
        if (!chunked.empty()) tidy(chunked, {.brokers = metadata.brokers, .topics = {*found}});
      } catch (const std::runtime_error& error) {
        log::debug(fmt::format("cannot tidy the maps of topic {}: {}", topic, error.what()));
      }
    }
    return changed_;
  }

 private:
  void write(const std::vector<Write>& writes) {
    changed_ +=
        std::ranges::count(store_.put_all(writes), WriteOutcome::kWon, &WriteResult::outcome);
  }

  void remove(const CopyName& name) {
    const std::optional<Stored> map = store_.get(name.key());
    if (!map || map->age < grace_) return;
    std::vector<Write> writes;
    for (const auto& [key, chunk] : store_.scan(name.chunk_prefix())) {
      writes.push_back({key, std::nullopt, chunk.revision});
    }
    writes.push_back({name.key(), std::nullopt, map->revision});
    write(writes);
  }

  void tidy(const std::vector<CopyName>& copies, const Metadata& of_topic) {
    const std::string& topic = of_topic.topics.front().name;
    const Offsets starts = admin_.offsets(of_topic, OffsetKind::kEarliest, kOffsetsTimeout);
    const TopicConfig settings = admin_.topic_configs({topic}, {"cleanup.policy"})[topic];
    for (const CopyName& name : copies) {
      const TopicPartition to{topic, name.source.index};
      if (!starts.contains(to)) continue;
      RemainingRecords remaining{starts.at(to)};
      if (!settings.empty() && settings.begin()->second.value != "delete") {
        remaining.read = [&](std::int64_t from, std::int64_t end, const auto& visit) {
          return log_.read(to, from, end, [&](const Record& record) {
            visit(record.offset);
            return true;
          });
        };
      }
      write(tidy_chunks(store_, name, remaining, grace_));
    }
  }

  PersistedMap& store_;
  Admin admin_;
  LogFetcher log_;
  const Millis grace_;
  std::int64_t changed_ = 0;
};

}  // namespace

void tend_maps(const std::shared_ptr<MapStore>& maps, const Cluster& destination, Millis interval,
               Instant now) {
  Instant due = maps->upkeep_at;
  const bool is_first = due == Instant();
  if (now < due ||
      !maps->upkeep_at.compare_exchange_strong(due, is_first ? now + interval : Instant::max()) ||
      is_first) {
    return;
  }
  run_on_worker("upkeep of maps at " + destination.address(), [maps, destination, interval] {
    const Instant began = system_clock().now();
    try {
      const std::shared_ptr<PersistedMap> store = maps->opened();
      if (const std::int64_t changed =
              store ? Upkeep(*store, destination, interval / 2).run() : 0) {
        log::info(fmt::format("deleted or shortened {} in topic {} at {}", count_of(changed, "key"),
                              kMapTopic, destination.address()));
      }
    } catch (const std::exception& error) {
      log::debug(
          fmt::format("cannot tidy the maps at {}: {}", destination.address(), error.what()));
    }
    const Instant ended = system_clock().now();
    const Millis rest = kRestPerWork * std::chrono::ceil<Millis>(ended - began);
    maps->upkeep_at = ended + std::max(interval, std::min(rest, kLongestRest));
  });
}

}  // namespace weir::kafka
