#include "connectors/kafka/base/assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr Millis kRebalanceTime{10'000};

template <typename Map>
std::optional<typename Map::mapped_type> look_up(const Map& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

// With no destination to wait for, a reader is as fast as its prefetch lets it be.
Cluster cluster_to_fetch(const TaskParts& parts) {
  Cluster cluster = parts.cluster;
  if (parts.spec.mode != SourceMode::kAssigned) return cluster;
  cluster.client.emplace("queued.max.messages.kbytes", "16384");
  return cluster;
}

// Only a whole batch can be passed on as it is, but flow control cannot stop in the middle of a
// run.
std::size_t whole_bytes(const TaskParts& parts) {
  return parts.spec.mode == SourceMode::kAssigned ? 0 : parts.settings.flow.bytes / 4;
}

}  // namespace

Assignment::Assignment(TaskParts& parts, Delivery& delivery, Committer& committer,
                       std::function<void()> wake)
    : parts_(parts),
      delivery_(delivery),
      committer_(committer),
      fetcher_(parts.client, cluster_to_fetch(parts), parts.settings.metadata_interval,
               whole_bytes(parts), std::move(wake)),
      controls_(Controls::read(parts.stream.metadata)),
      earlier_ids_(parts.spec.topic_ids) {}

std::vector<TopicPartition> Assignment::unlocated() const {
  std::vector<TopicPartition> names;
  for (const auto& [name, partition] : partitions_) {
    if (!partition.located && topics_.contains(name.topic)) names.push_back(name);
  }
  return names;
}

bool Assignment::caught_up() const {
  return first_topics_ && std::ranges::all_of(partitions_, [](const Entry& entry) {
           const Partition& partition = entry.second;
           return partition.first_end && partition.tracker.next() >= partition.first_end;
         });
}

void Assignment::set_topics(const std::vector<SourceTopic>& topics, Instant now) {
  topics_.clear();
  parts_.source_topics.clear();
  bool any_anew = false;
  for (const SourceTopic& topic : topics) {
    topics_[topic.name] = topic;
    parts_.source_topics.insert(topic.name);
    any_anew |= ids_differ(earlier_ids_.emplace(topic.name, topic.id).first->second, topic.id);
  }
  if (!first_topics_) first_topics_ = topics_;
  std::erase_if(parts_.gone_losses,
                [&](const auto& entry) { return topics_.contains(entry.first.topic); });
  // The group may learn of a deleted topic first, and take its partitions away.
  if (now - revoked_at_ > 2 * parts_.settings.metadata_interval + kRebalanceTime) revoked_.clear();
  for (Partitions* known : {&partitions_, &revoked_}) {
    for (Entry& entry : *known) {
      if (!topics_.contains(entry.first.topic)) note_deleted(entry, now);
    }
  }
  if (!any_anew) return;
  for (Entry& entry : partitions_) {
    halt(entry);
    const auto topic = look_up(topics_, entry.first.topic);
    if (!topic || !ids_differ(entry.second.metadata.source_topic_id, topic->id)) continue;
    restart(entry, std::nullopt, now);
    entry.second.located = false;
  }
}

void Assignment::set_partitions(const std::vector<TopicPartition>& names, Instant now) {
  const std::set<TopicPartition> wanted(names.begin(), names.end());
  for (auto entry = partitions_.begin(); entry != partitions_.end();) {
    if (wanted.contains(entry->first)) {
      ++entry;
      continue;
    }
    halt(*entry);
    delivery_.forget(entry->second);
    const auto revoked = entry++;
    if (std::exchange(revoked_at_, now) != now) revoked_.clear();
    revoked_.insert(partitions_.extract(revoked));
  }
  if (partitions_.empty()) delivery_.forget_acknowledged();
  const Position position{.assigned_ms = parts_.context.clock().epoch_ms()};
  for (const TopicPartition& name : names) {
    revoked_.erase(name);
    const auto entry =
        partitions_
            .try_emplace(name, Partition{.tracker = OffsetTracker(now), .position = position})
            .first;
    entry->second.tracker.pause_by_hand(controls_.is_paused(name));
  }
}

void Assignment::set_controls(Controls controls, Instant now) {
  const bool accepted = controls.loss_accepted_ms > controls_.loss_accepted_ms;
  controls_ = std::move(controls);
  if (accepted) parts_.gone_losses.clear();
  for (Entry& entry : partitions_) {
    auto& [name, partition] = entry;
    partition.tracker.pause_by_hand(controls_.is_paused(name));
    if (accepted && std::exchange(partition.metadata.loss, std::nullopt)) committer_.commit_soon();
    const std::optional<ResetOrder> order = controls_.order(name);
    if (partition.located && order && order->time_ms > partition.metadata.reset_ms) {
      carry_out(entry, *order, now);
    }
    if (!partition.tracker.may_read()) halt(entry);
  }
}

void Assignment::carry_out(Entry& entry, const ResetOrder& order, Instant now) {
  auto& [name, partition] = entry;
  log::info(fmt::format("datastream {}: {} is reset to offset {}", parts_.stream.name, name.name(),
                        order.offset));
  const StartFacts facts{.topic_id = partition.metadata.source_topic_id,
                         .committed = partition.tracker.committable(),
                         .metadata = partition.metadata,
                         .order = ResetOrder{order.offset, order.time_ms},
                         .now_ms = parts_.context.clock().epoch_ms()};
  begin_at(entry, choose_start(facts), now);
}

void Assignment::locate(const Located& located, Instant now) {
  for (const TopicPartition& name : located.partitions) {
    const auto entry = partitions_.find(name);
    if (entry == partitions_.end() || entry->second.located || !topics_.contains(name.topic))
      continue;
    entry->second.located = true;
    start(*entry, located, now);
  }
}

void Assignment::start(Entry& entry, const Located& located, Instant now) {
  auto& [name, partition] = entry;
  const SourceSpec& spec = parts_.spec;
  // What appears while the task runs is read whole.
  partition.is_later = spec.partition_counts &&
                       name.index >= look_up(*spec.partition_counts, name.topic).value_or(0);
  const bool is_new =
      partition.is_later ||
      name.index >= look_up(*first_topics_, name.topic).value_or(SourceTopic{}).partitions;
  StartFacts facts{.topic_id = topics_.at(name.topic).id,
                   .earlier_topic_id = earlier_ids_[name.topic],
                   .order = controls_.order(name),
                   .start_offset = look_up(spec.start_offsets, name.index),
                   .reset = spec.reset,
                   .now_ms = parts_.context.clock().epoch_ms()};
  if (!is_new && !facts.start_offset) facts.start_offset = look_up(located.by_time, name);
  if (spec.read_back) {
    facts.metadata =
        CommitMetadata{.reset_ms = facts.order ? facts.order->time_ms : 0};  // It is history.
  }
  partition.committed = look_up(located.committed, name);
  const std::optional<CommittedOffset> stored = look_up(located.stored, name);
  const std::optional<CommittedOffset>& last = partition.committed ? partition.committed : stored;
  const auto hold = [&](const std::string& cause) {
    const std::string error = fmt::format("{} is held: {}", entry.first.name(), cause);
    parts_.warn(error);
    entry.second.metadata = {.source_topic_id = facts.topic_id,
                             .reset_ms = facts.order ? facts.order->time_ms : 0};
    entry.second.tracker.hold(PauseReason::kPositionLost, error, std::nullopt);
  };
  try {
    if (last) {
      facts.committed = last->offset;
      facts.metadata = decode_commit_metadata(last->metadata, last->offset);
    }
    // It has read nothing before its datastream was made.
    if (facts.metadata && facts.metadata->current_ms == 0) {
      facts.metadata->current_ms = to_integer(creation_time(parts_.stream)).value_or(0);
    }
    const bool foreign = last && !facts.metadata;
    // Someone may have moved weir's own offset with another tool, after weir's last order.
    const std::optional<CommitMetadata> own =
        foreign && stored ? decode_commit_metadata(stored->metadata, stored->offset) : std::nullopt;
    if (own && facts.order && facts.order->time_ms <= own->reset_ms) {
      facts.metadata = CommitMetadata{.reset_ms = own->reset_ms};
    }
    Start start = choose_start(facts);
    // With no commit it goes on from what the destination has, unless it was told where to start.
    if (!last) {
      const auto created_ms = to_integer(creation_time(parts_.stream));
      start.metadata.moved_ms = facts.start_offset ? created_ms.value_or(0) : kNeverMoved;
    }
    if (own) {
      start.metadata.loss = own->loss;
    } else if (foreign && !spec.group_is_named && !start.ordered) {
      return hold(fmt::format(
          "group {} has an offset for it that weir did not commit. Give the datastream a group.id "
          "of its own, or to take this one over: {}",
          spec.group_id, reset_command(parts_.stream.name, name, std::to_string(last->offset))));
    }
    begin_at(entry, start, now);
  } catch (const std::runtime_error& error) {
    hold(error.what());
  }
}

void Assignment::begin_at(Entry& entry, const Start& start, Instant now) {
  Partition& partition = entry.second;
  restart(entry, start.offset, now);
  partition.metadata = start.metadata;
  if (start.ordered || start.topic_made_anew || !partition.is_exact() ||
      !delivery_.can_be_exact()) {
    note_move(partition);
  }
  partition.start_at = start.otherwise;
  partition.expected = false;
  partition.ordered = start.ordered;
  partition.is_later &= !start.offset && !start.topic_made_anew;
  std::optional<Loss>& loss = partition.metadata.loss;
  if (loss && loss->time_ms <= controls_.loss_accepted_ms) loss.reset();
  if (start.offset) committer_.commit_soon();
  if (!start.topic_made_anew) return;
  const std::string cause = fmt::format(
      "topic {} was made anew, so what was unread in the old one is lost", entry.first.topic);
  if (lose_position(entry, cause)) record_loss(entry, {.kind = Loss::Kind::kMadeAnew});
}

void Assignment::learn(const Bounds& bounds) {
  for (auto& [name, partition] : partitions_) {
    const auto beginning = look_up(bounds.beginnings, name);
    if (beginning && partition.located && partition.start_at != OffsetReset::kLatest) {
      partition.tracker.learn_beginning(*beginning);
    }
    const auto end = look_up(bounds.ends, name);
    if (!end || partition.position.end_known_ms > bounds.asked_ms) continue;
    partition.tracker.learn_end(*end);
    partition.position.end_known_ms = bounds.asked_ms;
  }
}

void Assignment::halt(Entry& entry) {
  if (std::exchange(entry.second.fetching, false)) fetcher_.stop(entry.first);
}

void Assignment::follow_tracker(Entry& entry) {
  auto& [name, partition] = entry;
  if (!partition.located || !partition.tracker.may_read()) return halt(entry);
  if (partition.awaits_lane() && partition.tracker.next()) {
    halt(entry);
    return open_exact(entry);
  }
  if (partition.is_exact() && partition.commit_wanted > 0 && partition.tracker.next()) return;
  if (std::exchange(partition.fetching, true)) return;
  const bool at_end = partition.start_at == OffsetReset::kLatest;
  fetcher_.start(name, partition.metadata.source_topic_id,
                 partition.tracker.next().value_or(at_end ? Fetcher::kLatest : Fetcher::kEarliest),
                 partition.metadata.epochs);
}

void Assignment::restart(Entry& entry, std::optional<std::int64_t> offset, Instant now) {
  halt(entry);
  delivery_.forget(entry.second);
  entry.second.tracker.restart_at(offset, now);
  entry.second.lost_at.reset();
  entry.second.goal.reset();
  entry.second.reading_again = false;
}

std::optional<std::size_t> Assignment::fetch(Instant now) {
  const Fetched* fetched = fetcher_.next([this, now](const CompressedRecords& compressed) {
    const auto entry = partitions_.find(fetcher_.partition());
    return entry != partitions_.end() && delivery_.takes_packed(entry->second, compressed, now);
  });
  if (fetched == nullptr) return std::nullopt;
  const auto entry = partitions_.find(fetched->partition);
  if (entry == partitions_.end() || !entry->second.fetching) return 0;
  std::size_t count = 0;
  if (!entry->second.tracker.may_read()) {
    halt(*entry);
  } else if (fetched->kind == Fetched::Kind::kRecords) {
    entry->second.time_run(fetched->run);
    count = take_records(*entry, *fetched, now);
  } else {
    take_event(*entry, *fetched, now);
  }
  return count;
}

std::size_t Assignment::take_records(Entry& entry, const Fetched& fetched, Instant now) {
  Partition& partition = entry.second;
  const Run& run = fetched.run;
  arrive(entry, run.first_offset, now);
  if (partition.awaits_lane()) {
    follow_tracker(entry);  // That fetch has only found its position.
    return 0;
  }
  partition.metadata.epochs = fetched.epochs;
  const std::size_t count = delivery_.dispatch(entry, run, now);
  if (count < run.size() || !partition.tracker.may_read()) halt(entry);
  partition.end_is_stale = true;
  if (count == 0) return 0;
  Position& position = partition.position;
  position.last_offset = run.packed() ? run.last_offset : run.records[count - 1].offset;
  position.last_record_ms = run.packed() ? run.last_timestamp : run.records[count - 1].timestamp_ms;
  position.last_poll_ms = parts_.context.clock().epoch_ms();
  position.delay_ms = run.broker_time ? *position.last_poll_ms - *position.last_record_ms : -1;
  return count;
}

void Assignment::take_event(Entry& entry, const Fetched& fetched, Instant now) {
  auto& [name, partition] = entry;
  OffsetTracker& tracker = partition.tracker;
  if (fetched.kind == Fetched::Kind::kEnd) {
    arrive(entry, fetched.end_offset, now);
    tracker.reached_end(fetched.end_offset, now);
    partition.metadata.epochs = fetched.epochs;
    partition.end_is_stale = false;
    partition.first_end =
        std::min(partition.first_end.value_or(fetched.end_offset), fetched.end_offset);
    partition.position.end_known_ms = parts_.context.clock().epoch_ms();
    if (partition.awaits_lane()) follow_tracker(entry);
    return;
  }
  if (fetched.kind == Fetched::Kind::kGap) return judge_gap(entry, fetched.end_offset);
  halt(entry);
  const bool is_lost =
      fetched.kind == Fetched::Kind::kTruncated || fetched.kind == Fetched::Kind::kOutOfRange;
  if (is_lost && must_drain(partition)) return;  // The next fetch finds it again.
  if (fetched.kind == Fetched::Kind::kTruncated && tracker.next()) {
    return follow_truncation(entry, fetched, now);
  }
  if (fetched.kind == Fetched::Kind::kOutOfRange && tracker.next()) {
    return (void)lose_position(entry, fmt::format("offset {} is out of range", *tracker.next()));
  }
  const std::string error = fmt::format("cannot read {}: {}", name.name(), fetched.cause);
  if (error != tracker.error()) parts_.warn(error);
  if (fetched.kind == Fetched::Kind::kNotAuthorized) {
    tracker.hold(PauseReason::kNotAuthorized, error, now + parts_.settings.send_errors.pause);
  } else {
    tracker.fail(error, true, parts_.settings.send_errors, now);
  }
}

void Assignment::collect(Instant now) {
  fetcher_.poll();
  const Delivery::Reports reports = delivery_.collect(now);
  for (Entry* rewound : reports.rewound) halt(*rewound);
  for (const Truncation& truncation : reports.truncations) {
    for (Entry& entry : partitions_) {
      if (!entry.second.is_exact()) repair(entry, truncation, now);
    }
  }
  for (const auto& [entry, progress] : reports.exact) take_progress(*entry, progress, now);
  delivery_.review(partitions_, now);
}

void Assignment::review(RecordHandler& handler, Instant now) {
  share_read_rate(now);
  destination_problems_.clear();
  topic_notes_.clear();
  const std::string* topic = nullptr;
  Readiness readiness;
  for (Entry& entry : partitions_) {
    auto& [name, partition] = entry;
    if (topic == nullptr || *topic != name.topic) {
      topic = &name.topic;
      readiness = ask(handler, name.topic);
      if (!readiness.left_out.empty()) topic_notes_.push_back(readiness.left_out);
      if (!readiness.note.empty()) topic_notes_.push_back(readiness.note);
      std::vector<std::string>& problems = destination_problems_;
      // A destination that is away gives every topic the same one.
      if (!readiness.problem.empty() &&
          (problems.empty() || problems.back() != readiness.problem)) {
        problems.push_back(readiness.problem);
      }
    }
    check_destination(entry, readiness, now);
    if (std::exchange(partition.end_is_stale, false)) {
      if (const auto end = fetcher_.last_stable(name)) {
        partition.tracker.learn_end(*end);
        partition.position.end_known_ms = partition.position.last_poll_ms;
        if (!partition.first_end) partition.first_end = end;
      }
    }
    note_idle_end(entry);
    partition.time_end();
    note_currency(partition);
    partition.tracker.tick(now);
    retry_exact(entry, now);
    follow_tracker(entry);
  }
  if (delivery_.can_be_exact()) report_exact(now);
}

// Each partition has one task, so shares by partitions add up to the limit without a word between
// the hosts.
void Assignment::share_read_rate(Instant now) {
  if (!read_rate_ || partitions_.empty()) return;
  std::size_t all = 0;
  for (const auto& [name, topic] : topics_) all += topic.partitions;
  const auto own = static_cast<double>(partitions_.size());
  fetcher_.limit_rate(static_cast<double>(*read_rate_) * own /
                      std::max(own, static_cast<double>(all)));
  for (auto& [name, partition] : partitions_) {
    if (fetcher_.is_held_by_limit(name, now)) partition.tracker.await_turn(now);
  }
}

// Empty fetches keep the end fresh, so an idle partition needs no ListOffsets.
void Assignment::note_idle_end(Entry& entry) {
  auto& [name, partition] = entry;
  const std::optional<std::int64_t> end = partition.tracker.end();
  if (!partition.fetching || !end || partition.tracker.next() != end) return;
  partition.position.end_known_ms =
      std::max(partition.position.end_known_ms, fetcher_.seen_to_end_at(name, *end));
}

Readiness Assignment::ask(RecordHandler& handler, const std::string& topic) const {
  const auto known = topics_.find(topic);
  bool located = false;
  std::optional<std::string> copied_to;
  for (auto entry = partitions_.lower_bound({topic, 0});
       entry != partitions_.end() && entry->first.topic == topic && !copied_to; ++entry) {
    const CommitMetadata& metadata = entry->second.metadata;
    located |= entry->second.located;
    if (!metadata.destination_cluster_id.empty()) copied_to = metadata.destination_topic_id;
  }
  if (known == topics_.end() || !located) return {};
  return handler.readiness(known->second, copied_to);
}

}  // namespace weir::kafka
