#include "connectors/kafka/failover/mirror_maker.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "config/text.h"
#include "connectors/kafka/base/commit_metadata.h"
#include "connectors/kafka/failover/log_ends.h"
#include "connectors/kafka/failover/stranded.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"
#include "weir/transport.h"

namespace weir::kafka {
namespace {

// MirrorMaker 2 stores its offsets once a minute, and copies less than this of a partition in that.
constexpr std::int64_t kMostUnstoredBytes = std::int64_t{2} << 30;
constexpr std::size_t kMostUnstoredRecords = 10'000'000;

// Older releases wrap it as {"schema":null,"payload":...}.
nlohmann::json connect_payload(std::string_view text) {
  constexpr std::size_t kLongest = 4096;
  if (text.size() > kLongest) return nullptr;
  nlohmann::json parsed = nlohmann::json::parse(text, nullptr, false);
  return parsed.contains("payload") ? parsed["payload"] : parsed;
}

class TakeOver {
 public:
  TakeOver(const CopiedStream& copied, std::string offsets_topic)
      : copied_(copied), offsets_topic_(std::move(offsets_topic)) {}

  void run() {
    const auto store = existing_map_topic(*copied_.maps, admin_);
    if (!load_copies(copied_, *store, admin_).partitions.empty()) return;
    source_ = read_source();
    std::vector<TopicPartition> names;
    for (const auto& entry : source_.partitions) names.push_back(entry.first);
    if (names.empty()) throw RetriableError(copied_.topics.none_at(copied_.source));
    if (!source_admin_.committed_offsets(copied_.group_id, names).empty()) return;

    const LogEnds before = read_destination();
    std::this_thread::sleep_for(kQuietTime);
    const Offsets offsets = read_offsets();
    check_stopped(before);
    source_ = read_source();  // Its ends must be no older than those offsets.
    CommittedOffsets commits;
    for (const auto& [name, last] : offsets) commits[name] = start_of(name, last, before);
    adopt_groups();
    const auto failed = GroupClient(copied_.source).commit({{copied_.group_id, commits}});
    if (!failed.empty()) throw std::runtime_error(failed.begin()->second.cause);
    log::info(fmt::format("datastream {} goes on from MirrorMaker 2's offsets of {} partitions",
                          copied_.stream.name, commits.size()));
  }

 private:
  [[nodiscard]] TopicPartition copy_of(const TopicPartition& source) const {
    return {copied_.plan.destination_of(source.topic), source.index};
  }

  LogEnds read_source() {
    return LogEnds::read(source_admin_, copied_.topics.look_up(source_admin_), copied_.source);
  }

  void check_stopped(const LogEnds& before) {
    Progress progress;
    read_destination().note_writers(before, progress);
    // It writes nothing while it rebalances, or while its source is idle.
    const std::string group = alias_ + "-mm2";
    if (offsets_topic_ == fmt::format("mm2-offsets.{}.internal", alias_) &&
        !admin_.group_members(group).empty()) {
      progress.waiting.insert(progress.waiting.begin(), fmt::format("group {} has members", group));
    }
    if (progress.waiting.empty()) return;
    throw RetriableError(
        fmt::format("at the destination, {}. Stop MirrorMaker 2.", progress.waiting.front()));
  }

  LogEnds read_destination() {
    std::set<std::string> topics;
    for (const auto& entry : source_.partitions) topics.insert(copy_of(entry.first).topic);
    return LogEnds::read(admin_, admin_.metadata({topics.begin(), topics.end()}),
                         copied_.destination);
  }

  // Returns whether there is such a topic.
  bool read_topic(const std::string& topic, const std::function<void(const Record&)>& take) {
    const LogEnds logs = LogEnds::read(admin_, admin_.metadata({topic}), copied_.destination);
    for (const auto& [name, log] : logs.partitions) {
      const std::int64_t next = log_.read(name, log.start, log.end, [&](const Record& record) {
        take(record);
        return true;
      });
      if (next < log.end) {
        throw RetriableError(
            fmt::format("a transaction is open in {}. Stop MirrorMaker 2.", name.name()));
      }
    }
    return !logs.partitions.empty();
  }

  Offsets read_offsets() {
    std::map<std::string, Offsets> by_alias;
    const bool exists = read_topic(offsets_topic_, [&](const Record& record) {
      const std::optional<MirrorMakerOffset> found = read_mirror_maker_offset(record);
      if (!found || !source_.partitions.contains(found->partition)) return;
      by_alias[found->alias].erase(found->partition);
      if (found->last_copied) by_alias[found->alias][found->partition] = *found->last_copied;
    });
    std::erase_if(by_alias, [](const auto& entry) { return entry.second.empty(); });
    // Kafka Connect keeps the offsets of all its sources in one topic. The copies' names tell.
    if (by_alias.size() > 1) {
      std::erase_if(by_alias, [&](const auto& entry) {
        const TopicPartition& any = entry.second.begin()->first;
        const std::string name = copy_of(any).topic;
        return !name.starts_with(entry.first) ||
               name.size() != entry.first.size() + 1 + any.topic.size();
      });
    }
    if (by_alias.size() != 1) {
      throw std::runtime_error(fmt::format(
          "{}: {} {} at {}. Name the topic of MirrorMaker 2's offsets, such as "
          "mm2-offsets.<source's alias>.internal.",
          kTakeOver.name,
          exists ? "the offsets of one source for these topics are not in" : "there is no topic",
          offsets_topic_, copied_.destination.address()));
    }
    alias_ = by_alias.begin()->first;
    return by_alias.begin()->second;
  }

  CommittedOffset start_of(const TopicPartition& name, std::int64_t last, const LogEnds& copies) {
    const LogEnds::Partition& log = source_.partitions.at(name);
    const auto copy = copies.partitions.find(copy_of(name));
    if (copy == copies.partitions.end() || copy->second.end == 0) {
      throw std::runtime_error(fmt::format(
          "MirrorMaker 2 has copied {}, but not to {}, so weir would skip its records. Its copies "
          "are named like {}.{} by default: set {} to {}.",
          name.name(), copy_of(name).name(), alias_, name.topic, kTopicPrefix.name,
          json_quote(alias_ + '.')));
    }
    if (last >= log.end) {
      throw std::runtime_error(fmt::format(
          "MirrorMaker 2 has copied offset {} of {}, which ends at {}, so it read another topic of "
          "that name. Check the source, or leave {} out to copy all records.",
          last, name.name(), log.end, kTakeOver.name));
    }
    const std::int64_t start =
        last < log.start ? last + 1 : past_unstored(name, last, copy->second);
    const CommitMetadata metadata{.source_topic_id = log.topic_id,
                                  .destination_cluster_id = copies.cluster_id,
                                  .destination_topic_id = copy->second.topic_id};
    return {start, encode(metadata, start)};
  }

  // It has copied on since it last stored its offset. Those records are passed over only if the
  // destination ends with every one of them.
  std::int64_t past_unstored(const TopicPartition& name, std::int64_t last,
                             const LogEnds::Partition& copy) {
    const auto tail = [&](std::int64_t count) {
      std::vector<std::size_t> found;
      log_.read(copy_of(name), std::max(copy.start, copy.end - count), copy.end,
                [&](const Record& record) {
                  found.push_back(fingerprint_of(record));
                  return true;
                });
      return found;
    };
    const std::vector<std::size_t> newest = tail(1);
    if (newest.empty()) return last + 1;
    std::vector<std::size_t> read;
    std::int64_t bytes = 0;
    const std::int64_t next =
        source_log_.read(name, last, source_.partitions.at(name).end, [&](const Record& record) {
          read.push_back(fingerprint_of(record));
          bytes += payload_size(record);
          return read.back() != newest.back() && bytes < kMostUnstoredBytes &&
                 read.size() < kMostUnstoredRecords;
        });
    const bool found = !read.empty() && read.back() == newest.back();
    return found && tail(std::ssize(read)) == read ? next : last + 1;
  }

  // Its checkpoints tell its offsets from those of a group that has run at the destination.
  void adopt_groups() {
    const GroupSelector selector(copied_.stream);
    if (!selector.is_set()) return;
    GroupViews there = GroupClient(copied_.destination).read({.listed = [&](const auto& id) {
      return selector.selects(id);
    }});
    std::map<TopicPartition, TopicPartition> sources;
    for (const auto& entry : source_.partitions) sources[copy_of(entry.first)] = entry.first;
    std::map<std::string, Offsets> synced;
    read_topic(alias_ + ".checkpoints.internal", [&](const Record& record) {
      try {
        wire::Reader key(record.key.value_or(""));
        const auto group = there.find(key.string());
        const TopicPartition partition{key.string(), key.int32()};
        if (group == there.end() || !sources.contains(partition)) return;
        wire::Reader value(record.value.value_or(""));
        value.int16();  // Its version.
        value.int64();  // The source's offset.
        const auto committed = group->second.offsets.find(partition);
        if (committed == group->second.offsets.end() || committed->second.offset != value.int64()) {
          return;
        }
        synced[group->first][sources.at(partition)] = committed->second.offset;
      } catch (const wire::MalformedReply&) {
        return;  // Not a checkpoint, so it vouches for no offset.
      }
    });
    for (const auto& [id, offsets] : synced) {
      adopt_offsets(copied_, *copied_.maps->content(), id, offsets);
    }
  }

  const CopiedStream& copied_;
  const std::string offsets_topic_;
  Admin admin_{copied_.destination};
  Admin source_admin_{copied_.source};
  LogFetcher log_{copied_.destination};
  LogFetcher source_log_{copied_.source};
  LogEnds source_;
  std::string alias_;
};

}  // namespace

std::optional<MirrorMakerOffset> read_mirror_maker_offset(const Record& record) {
  try {
    const nlohmann::json source = connect_payload(record.key.value_or("")).at(1);
    MirrorMakerOffset found{source.at("cluster"), {source.at("topic"), source.at("partition")}};
    if (source.contains("group")) return std::nullopt;  // The checkpoint connector's.
    if (record.value) found.last_copied = connect_payload(*record.value).at("offset");
    if (found.last_copied < 0) found.last_copied.reset();
    return found;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void take_over_from_mirror_maker(const CopiedStream& copied, const std::string& offsets_topic) {
  TakeOver(copied, offsets_topic).run();
}

}  // namespace weir::kafka
