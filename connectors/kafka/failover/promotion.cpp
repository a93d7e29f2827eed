#include "connectors/kafka/failover/promotion.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "config/shell.h"
#include "connectors/kafka/base/commit_metadata.h"
#include "connectors/kafka/base/controls.h"
#include "connectors/kafka/failover/log_ends.h"
#include "connectors/kafka/mirror/acl_follower.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// A task writes its map for each gap, so this may lose a few races.
void set_promoted(PersistedMap& store, const Copies& copies, bool promoted) {
  for (;;) {
    std::vector<Write> writes;
    for (const auto& [source, copy] : copies.partitions) {
      const std::optional<Stored> stored = store.get(copy.name().key());
      if (!stored) continue;
      CopyMap map = decode_copy_map(stored->value);
      if (std::exchange(map.promoted, promoted) == promoted) continue;
      writes.push_back({copy.name().key(), encode(map), stored->revision});
    }
    if (writes.empty()) return;
    for (const WriteResult& result : store.put_all(writes)) {
      if (result.outcome != WriteOutcome::kUnknown) continue;
      if (result.refused) throw std::runtime_error(result.cause);
      throw RetriableError(result.cause);
    }
  }
}

// From here on there is no way back. An end that is recorded stays as it is.
void record_ends(const CopiedStream& copied, PersistedMap& store, const Copies& copies,
                 bool planned) {
  // The log is not read again, so what it has shown must be in the maps.
  for (const auto& [source, copy] : copies.partitions) {
    if (copy.map().shared) store_value(store, copy.name().key(), encode(copy.map()));
  }
  const std::string key = copied.keys.promotion;
  update(store, key, [&](const std::optional<std::string>& stored) {
    Promotion promotion = stored ? decode_promotion(*stored) : Promotion{};
    const auto is_recorded = [&](const auto& entry) {
      const auto end = promotion.ends.find(entry.first);
      return end != promotion.ends.end() &&
             end->second.topic_id == entry.second.name().destination_topic_id;
    };
    if (std::ranges::none_of(copies.partitions, is_recorded)) {
      promotion = {planned, system_clock().epoch_ms()};
    }
    for (const auto& entry : copies.partitions) {
      if (is_recorded(entry)) continue;
      promotion.ends[entry.first] = {entry.second.name().destination_topic_id, entry.second.end()};
    }
    return encode(promotion);
  });
  set_promoted(store, copies, true);  // A cut-over that gave up may have just cleared them.
  log::info(fmt::format("datastream {}: its destination has taken over", copied.stream.name));
}

Copies load_whole(const CopiedStream& copied, PersistedMap& store, Admin& destination,
                  LogFetcher& log) {
  Copies copies = load_copies(copied, store, destination, {&log});
  if (!copies.unknown.empty()) throw RetriableError(copies.unknown.begin()->second + '.');
  return copies;
}

// What both kinds of promotion use of the destination.
class Promoter {
 public:
  Promoter(const CopiedStream& copied, bool dry_run) : copied_(copied), dry_run_(dry_run) {}

  PromotionReport fail_over() {
    Copies copies = load();
    PromotionReport report;
    if (copies.partitions.empty()) {
      report.problems.push_back(
          fmt::format("{} has no maps of this datastream: it has copied nothing, or only at least "
                      "once",
                      copied_.destination.address()));
      return report;
    }
    if (!dry_run_) copies = promote_remaining(copied_, *store_, admin_, log_);
    const SeenEnds ends = last_seen_ends(*store_, copied_.keys);
    list_partitions(copies, ends, report);
    if (!dry_run_ && !copies.all_recorded()) {
      report.waiting.emplace_back("a host is still copying");
      return report;
    }
    place_groups(copies, {.positions = positions_of(ends), .dry_run = dry_run_}, report);
    note_unmapped(report);
    if (!GroupSelector(copied_.stream).is_set()) {
      report.notes.push_back(fmt::format(
          "no consumer group follows, since the datastream has no {}", kFollowedGroups.name));
    } else if (report.groups.empty()) {
      report.notes.push_back(fmt::format("no consumer group follows, since {} has selected none",
                                         kFollowedGroups.name));
    } else if (copied_.stream.status == DatastreamStatus::kPaused ||
               copied_.stream.status == DatastreamStatus::kStopped) {
      report.notes.emplace_back(
          "the datastream is not running, so the groups' offsets and the source's ends are as old "
          "as its last run");
    }
    finish(report);
    return report;
  }

 protected:
  Copies load() { return load_whole(copied_, *store_, admin_, log_); }

  static void list_partitions(const Copies& copies, const SeenEnds& ends, PromotionReport& report) {
    for (const auto& [source, seen] : ends) report.partitions[source].source = seen;
    for (const auto& [source, copy] : copies.partitions) {
      PromotedPartition& row = report.partitions[source];
      row.copied_to = std::max(copy.resume_offset(), row.source ? row.source->position : 0);
      row.destination = copy.destination();
      row.destination_end = copy.end();
    }
  }

  void note_unmapped(PromotionReport& report) const {
    std::map<std::string, std::vector<std::int32_t>> unmapped;
    for (const auto& [source, row] : report.partitions) {
      if (row.copied_to || row.source->end == 0 || !copied_.topics.selects(source.topic)) continue;
      unmapped[source.topic].push_back(source.index);
    }
    for (const auto& [topic, indexes] : unmapped) {
      report.problems.push_back(fmt::format(
          "topic {} has no map of offsets for partition{} {}: weir had not begun to copy there, or "
          "copied only at least once. So it cannot tell what is missing, nor place groups there. "
          "Stop the datastream, see what {} has, and place its groups with "
          "`kafka-consumer-groups --reset-offsets --to-datetime`",
          topic, indexes.size() > 1 ? "s" : "", fmt::join(indexes, ", "),
          copied_.plan.destination_of(topic)));
    }
  }

  void place_groups(const Copies& copies, GroupRound round, PromotionReport& report) {
    round.last = true;
    report.groups = sync_groups(copied_, *store_, copies, groups_, round);
    for (const auto& [id, decision] : report.groups) {
      if (decision.unplaced) {
        report.problems.push_back(
            fmt::format("group {} has members at {}, so it cannot get its offset on {}. Stop them",
                        id, copied_.destination.address(), decision.unplaced->name()));
      }
      if (decision.group.state != GroupState::kLeftAlone) continue;
      report.problems.push_back(
          fmt::format("group {} is left alone: {}", id, decision.group.reason));
    }
  }

  // Returns whether it could, or in a dry run could as far as that shows.
  bool grant_writes(bool dry_run, PromotionReport& report) const {
    const std::unique_ptr<Destination> session = copied_.transport->destination(copied_.stream);
    report.grants.clear();
    try {
      for (const AclBinding& acl : promote_acls(dynamic_cast<KafkaDestination&>(*session),
                                                copied_.stream, copied_.group_id, dry_run)) {
        report.grants.push_back(acl.text());
      }
      return true;
    } catch (const RetriableError&) {
      throw;
    } catch (const std::runtime_error& error) {
      report.problems.emplace_back(error.what());
      return false;
    }
  }

  void finish(PromotionReport& report) const {
    report.done = grant_writes(dry_run_, report) && !dry_run_;
  }

  const CopiedStream& copied_;
  const bool dry_run_;
  Admin admin_{copied_.destination};
  LogFetcher log_{copied_.destination};
  GroupClient groups_{copied_.destination};
  const std::shared_ptr<PersistedMap> store_ = existing_map_topic(*copied_.maps, admin_);
};

class Cutover : Promoter {
 public:
  using Promoter::Promoter;

  PromotionReport run() {
    Copies copies = load();
    if (copies.promotion) return repeat(copies);
    const SourceView first = look(false);
    PromotionReport report = judge(copies, first, first);
    if (dry_run_) {
      note_unfollowed(report);
      return report;
    }
    if (report.is_clear()) {
      std::this_thread::sleep_for(kQuietTime);
      compare(first, look(true), report);
    }
    if (report.is_clear()) report = stop_copying(copies, first);
    if (!report.is_clear()) {
      resume_copying(copies);
      return report;
    }
    record_ends(copied_, *store_, copies, true);
    finish(report);
    return report;
  }

 private:
  struct SourceView {
    LogEnds logs;
    GroupViews groups;
    std::int64_t time_ms = system_clock().epoch_ms();
  };

  // Tasks stop first, and the source is looked at once more, so no record slips in between.
  PromotionReport stop_copying(Copies& copies, const SourceView& before) {
    try {
      set_promoted(*store_, copies, true);
      copies = load();
      if (copies.promotion)
        return {{.waiting = {"another command has had the destination take over"}}};
      const SourceView last = look(true);
      PromotionReport report = judge(copies, before, last);
      if (report.is_clear()) place_groups(copies, round_of(last, false), report);
      return report;
    } catch (const std::runtime_error&) {
      resume_copying(copies);
      throw;
    }
  }

  // While this waited for a slow source, a failover or another cut-over may have been done. That
  // sets the flags after it has stored the promotion, so one of the two sees the other.
  void resume_copying(const Copies& copies) {
    const auto has_taken_over = [&] {
      return load_copies(copied_, *store_, admin_).promotion.has_value();
    };
    store_->sync();
    const auto is_promoted = [&](const auto& entry) {
      const std::optional<Stored> stored = store_->get(entry.second.name().key());
      return stored && decode_copy_map(stored->value).promoted;
    };
    if (std::ranges::none_of(copies.partitions, is_promoted) || has_taken_over()) return;
    set_promoted(*store_, copies, false);
    if (has_taken_over()) set_promoted(*store_, copies, true);
  }

  LogEnds read_logs() {
    return LogEnds::read(source_admin_, copied_.topics.look_up(source_admin_), copied_.source);
  }

  SourceView look(bool stable) {
    return {read_logs(), read_source_groups(copied_, *store_, source_groups_, stable)};
  }

  static GroupRound round_of(const SourceView& source, bool dry_run) {
    GroupRound round{.source = &source.groups, .dry_run = dry_run};
    for (const auto& [name, log] : source.logs.partitions) round.positions[name] = log.end;
    return round;
  }

  void compare(const SourceView& before, const SourceView& now, Progress& progress) const {
    now.logs.note_writers(before.logs, progress);
    note_members(now.groups, copied_.source, progress);
    for (const auto& [id, view] : now.groups) {
      const auto earlier = before.groups.find(id);
      if (view.active || (earlier != before.groups.end() && earlier->second == view)) continue;
      progress.waiting.push_back(fmt::format("group {} still commits offsets at the source", id));
    }
  }

  PromotionReport judge(const Copies& copies, const SourceView& before, const SourceView& now) {
    PromotionReport report;
    compare(before, now, report);
    if (now.logs.partitions.empty())
      report.problems.push_back(copied_.topics.none_at(copied_.source));
    judge_partitions(copies, now, report);
    place_groups(copies, round_of(now, true), report);
    grant_writes(true, report);
    return report;
  }

  void judge_partitions(const Copies& copies, const SourceView& source, PromotionReport& report) {
    std::vector<TopicPartition> names;
    for (const auto& entry : source.logs.partitions) names.push_back(entry.first);
    const CommittedOffsets commits = names.empty()
                                         ? CommittedOffsets{}
                                         : source_admin_.committed_offsets(copied_.group_id, names);
    const Offsets stored = positions_of(last_seen_ends(*store_, copied_.keys));
    const std::int64_t accepted_ms = Controls::read(copied_.stream.metadata).loss_accepted_ms;
    SeenEnds ends;
    for (const auto& [name, log] : source.logs.partitions) {
      ends[name] = {.end = log.end, .seen_ms = source.time_ms};
      const auto copy = copies.partitions.find(name);
      if (copy == copies.partitions.end() ||
          copy->second.name().source_cluster_id != source.logs.cluster_id ||
          ids_differ(copy->second.map().source_topic_id, log.topic_id)) {
        report.waiting.push_back(copies.why_missing(name));
        continue;
      }
      std::optional<CommitMetadata> metadata;
      if (const auto own = commits.find(name); own != commits.end()) {
        metadata = decode_commit_metadata(own->second.metadata, own->second.offset);
      }
      if (metadata && metadata->loss && metadata->loss->time_ms > accepted_ms) {
        report.problems.push_back(fmt::format("{}. To accept that: weir stream accept-loss {}",
                                              describe(*metadata->loss, name),
                                              shell_operand(copied_.stream.name)));
      }
      std::int64_t from = copy->second.resume_offset();
      // Only the task knows of records that it left out, or that have expired since.
      if ((from < log.start || (metadata && metadata->marks_origin == true)) &&
          stored.contains(name)) {
        from = std::max(from, stored.at(name));
      }
      const std::optional<std::int64_t> next =
          from < log.start ? from : source_log_.first_record(name, from, log.end);
      ends[name].position = next.value_or(log.end);
      if (!next) continue;
      report.waiting.push_back(
          fmt::format("{} is copied up to offset {} of {}", name.name(), *next, log.end));
    }
    list_partitions(copies, ends, report);
  }

  // The destination has taken over already, so this ends what is left and looks for late writes.
  PromotionReport repeat(const Copies& copies) {
    PromotionReport report;
    if (!copies.promotion->planned) {
      report.problems.emplace_back("the destination has taken over already, by a failover");
      return report;
    }
    const SourceView source{read_logs()};
    judge_partitions(copies, source, report);
    source.logs.note_writers(source.logs, report);  // An open transaction hides what follows it.
    for (const std::string& late : std::exchange(report.waiting, {})) {
      report.problems.push_back("the source has been written to since the cut-over: " + late);
    }
    GroupRound round = round_of(source, true);
    round.source = nullptr;
    round.last = true;
    report.groups = sync_groups(copied_, *store_, copies, groups_, round);
    finish(report);
    return report;
  }

  void note_unfollowed(PromotionReport& report) {
    const GroupSelector selector(copied_.stream);
    for (auto& [id, view] :
         source_groups_.read({.listed = [&](const auto& id) { return !selector.selects(id); }})) {
      if (!keep_copied_offsets(copied_, view)) continue;
      report.notes.push_back(fmt::format(
          "group {} reads these topics, but will not follow, since {} does not select it", id,
          kFollowedGroups.name));
    }
  }

  Admin source_admin_{copied_.source};
  LogFetcher source_log_{copied_.source};
  GroupClient source_groups_{copied_.source};
};

}  // namespace

Copies promote_remaining(const CopiedStream& copied, PersistedMap& store, Admin& destination,
                         LogFetcher& log) {
  Copies before = load_whole(copied, store, destination, log);
  set_promoted(store, before, true);
  if (before.all_recorded()) return before;
  before = load_whole(copied, store, destination, log);
  std::this_thread::sleep_for(kQuietTime);  // For batches that are on their way.
  Copies now = load_whole(copied, store, destination, log);
  const auto stands_still = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.end() == other.second.end() &&
           one.second.map().promoted && other.second.map().promoted;
  };
  if (!std::ranges::equal(before.partitions, now.partitions, stands_still)) return now;
  record_ends(copied, store, now, false);
  return load_whole(copied, store, destination, log);
}

PromotionReport cut_over(const CopiedStream& copied, bool dry_run) {
  return Cutover(copied, dry_run).run();
}

PromotionReport fail_over(const CopiedStream& copied, bool dry_run) {
  return Promoter(copied, dry_run).fail_over();
}

}  // namespace weir::kafka
