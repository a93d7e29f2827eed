#include "connectors/kafka/base/source_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/text.h"
#include "connectors/kafka/base/commit_metadata.h"
#include "connectors/kafka/consumer/group_member.h"
#include "connectors/kafka/consumer/list_offsets.h"
#include "connectors/kafka/net/purpose.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr Millis kRetryInterval{1000};
constexpr Millis kCoordinatorTimeout{5000};
constexpr Millis kAlarmingOutage{3000};

// A cluster takes some seconds to make or to move its offsets topic.
constexpr Millis kAlarmingFailure{10'000};

MetadataCache::Interest interest_of(const TopicSelector& selector, Millis interval) {
  MetadataCache::Interest interest{.topics = selector.fixed_topics(), .interval = interval};
  if (!interest.topics.empty()) return interest;
  interest.pattern = [selector](const TopicMetadata& topic) {
    return !topic.internal && selector.selects(topic.name);
  };
  return interest;
}

// Nothing else shows these: their ends are unknown, so they have no lag and are never stuck.
std::string leaderless_problem(const MetadataSnapshot& metadata, const Cluster& cluster) {
  std::vector<TopicPartition> names;
  for (const auto& [name, topic] : metadata.topics) {
    for (const PartitionMetadata& partition : topic->partitions) {
      if (!partition.leader) names.push_back({name, partition.index});
    }
  }
  if (names.empty()) return {};
  return fmt::format("source: Kafka at {} has no leader for {}, such as {}", cluster.address(),
                     count_of(std::ssize(names), "partition"), names.front().name());
}

}  // namespace

SourceWatch::SourceWatch(const TaskParts& parts, TopicSelector selector,
                         std::shared_ptr<Coordinator> coordinator, std::function<void()> wake)
    : parts_(parts),
      selector_(std::move(selector)),
      tag_(MemberTag::of(parts.stream)),
      coordinator_(std::move(coordinator)),
      client_(parts.client, parts.cluster, interest_of(selector_, parts.settings.metadata_interval),
              std::move(wake)) {
  client_.refresh_now();
}

void SourceWatch::locate(std::vector<TopicPartition> partitions) {
  to_locate_ = std::move(partitions);
  ++locate_number_;
  update_.located.reset();
  // A start is judged by the topic's id, so that must be fresh.
  if (!to_locate_.empty()) client_.refresh_now();
}

void SourceWatch::request_bounds(const std::vector<TopicPartition>& partitions,
                                 bool with_beginnings) {
  if (std::exchange(requesting_bounds_, true)) return;
  const std::int64_t asked_ms = client_.clock().epoch_ms();
  const auto on_ends = [=, this](Offsets ends) {
    std::erase_if(ends, [](const auto& entry) { return entry.second < 0; });
    list_offsets(client_, with_beginnings ? partitions : std::vector<TopicPartition>(),
                 wire::kEarliestTime, [=, this](Offsets beginnings) {
                   std::erase_if(beginnings, [](const auto& entry) { return entry.second < 0; });
                   update_.bounds = {std::move(beginnings), ends, asked_ms};
                   requesting_bounds_ = false;
                 });
  };
  list_offsets(client_, partitions, wire::kLatestTime, on_ends);
}

SourceUpdate SourceWatch::take(Instant now) {
  client_.poll();
  if (!pass_ && !client_.update_pending()) {
    if (std::exchange(version_, client_.version()) != client_.version()) {
      guarded([&] { begin_pass(); });
    }
    if (!pass_ && retry_at_ && client_.reached(*retry_at_, now)) client_.refresh_now();
  }
  SourceUpdate update = std::exchange(update_, {.problem = update_.problem});
  if (std::string problem = metadata_problem(now); !problem.empty()) update.problem = problem;
  return update;
}

std::string SourceWatch::metadata_problem(Instant now) const {
  const std::optional<MetadataFailure> failure = parts_.client->metadata().failure();
  if (!failure || (!failure->lasting && now - failure->since < kAlarmingOutage)) return {};
  if (!failure->cause.empty()) return "source: " + failure->cause;
  return fmt::format("source: Kafka at {} does not answer", parts_.cluster.address());
}

void SourceWatch::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const RetriableError& error) {
    const Instant now = client_.clock().now();
    if (!failing_since_) failing_since_ = now;
    const Instant::duration lasted = now - *failing_since_;
    if (lasted >= kAlarmingFailure) update_.problem = fmt::format("source: {}", error.what());
    retry_at_ = now + std::clamp<Instant::duration>(lasted / 4, Millis{20}, kRetryInterval);
    pass_.reset();
  } catch (const std::runtime_error& error) {
    end_pass(fmt::format("source: {}", error.what()));
  }
}

void SourceWatch::end_pass(const std::string& problem) {
  update_.problem = problem;
  retry_at_.reset();
  if (!problem.empty()) {
    retry_at_ = wire::next_multiple(client_.clock().now(),
                                    std::min(parts_.settings.metadata_interval, kRetryInterval));
  }
  failing_since_.reset();
  pass_.reset();
}

void SourceWatch::ask_coordinator(wire::Request request, OnReply on_reply) {
  coordinator_->send(std::move(request), kCoordinatorTimeout,
                     client_.in_poll([this, on_reply](const auto& reply) {
                       guarded([&] { (this->*on_reply)(*reply); });
                     }));
}

void SourceWatch::check(const wire::Status& status, const std::string& action,
                        std::string_view operation) {
  const std::string& group = parts_.spec.group_id;
  coordinator_->note(status);
  wire::throw_if_failed(parts_.cluster, status,
                        {action + " group " + group, operation, AclResource::kGroup, group});
}

void SourceWatch::begin_pass() {
  const MetadataSnapshot& metadata = client_.metadata();
  pass_ = {.located = {to_locate_}, .locate_number = locate_number_};
  for (const auto& [name, status] : metadata.topic_errors) {
    if (wire::is_absent(status) || (status.denied() && selector_.is_pattern())) continue;
    wire::throw_if_failed(parts_.cluster, status,
                          {"describe topic " + name, "Describe", AclResource::kTopic, name});
  }
  for (const auto& [name, topic] : metadata.topics) {
    pass_->topics.push_back({name, topic->id, static_cast<std::int32_t>(topic->partitions.size())});
  }
  update_.unmatched = selector_.unmatched(pass_->topics, parts_.cluster);
  pass_->problem = metadata.topics.empty() ? selector_.none_at(parts_.cluster)
                                           : leaderless_problem(metadata, parts_.cluster);
  const bool joined = topics_ && !topics_->empty();
  if (parts_.spec.mode == SourceMode::kAssigned || pass_->topics.empty() ||
      (joined && to_locate_.empty())) {
    return read_offsets();
  }
  ask_coordinator(wire::describe_groups({parts_.spec.group_id}), &SourceWatch::on_classic_members);
}

void SourceWatch::on_classic_members(const wire::Reply& reply) {
  wire::Result<wire::Members> members;
  try {
    members = reply.read(wire::read_group_members);
  } catch (const UnsupportedRequest&) {
    return read_offsets();
  }
  check(members.status, "describe", "Describe");
  if (!members.value.empty()) return refuse_foreign_members(members.value);
  ask_coordinator(wire::describe_consumer_group(parts_.spec.group_id),
                  &SourceWatch::on_consumer_members);
}

void SourceWatch::on_consumer_members(const wire::Reply& reply) {
  wire::Result<wire::Members> members;
  try {
    members = reply.read(wire::read_consumer_group_members);
  } catch (const UnsupportedRequest&) {
    return read_offsets();
  }
  const std::string& group = parts_.spec.group_id;
  coordinator_->note(members.status);
  wire::check_consumer_group(parts_.cluster, members.status,
                             {"describe group " + group, "Describe", AclResource::kGroup, group});
  refuse_foreign_members(members.value);
}

void SourceWatch::refuse_foreign_members(const wire::Members& members) {
  const bool joined = topics_ && !topics_->empty();
  for (const MemberDescription& member : members) {
    const bool foreign = !member.client_id.starts_with(kMemberClientPrefix);
    const MemberTag other = MemberTag::in(member.client_id);
    // Of two datastreams that have joined at once, the older stays.
    const bool rival =
        tag_.is_rival(other, parts_.spec.group_is_named) && (!joined || other < tag_);
    if (!foreign && !rival) continue;
    if (joined) report_topics({});
    return end_pass(fmt::format(
        "source: group {} has members {}, such as client {} on {}. Stop them, or give the "
        "datastream another group.id",
        parts_.spec.group_id, foreign ? "that are not weir's" : "of another datastream",
        json_quote(member.client_id), member.host));
  }
  read_offsets();
}

void SourceWatch::report_topics(std::vector<SourceTopic> topics) {
  if (topics == topics_) return;
  if (!topics_ && !parts_.spec.read_back) update_.stored = load_stored();
  topics_ = topics;
  update_.topics = std::move(topics);
  update_.cluster_id = client_.cluster_id();
}

CommittedOffsets SourceWatch::load_stored() const {
  return parts_.positions.load(parts_.stream.name,
                               {tag_.created, parts_.spec.group_id, client_.cluster_id()});
}

void SourceWatch::read_offsets() {
  report_topics(pass_->topics);
  const std::vector<TopicPartition>& partitions = pass_->located.partitions;
  if (partitions.empty()) return end_pass(pass_->problem);
  if (parts_.spec.read_back) return find_starts();
  ask_coordinator(wire::fetch_group_offsets(parts_.spec.group_id, partitions),
                  &SourceWatch::on_offsets);
}

void SourceWatch::on_offsets(const wire::Reply& reply) {
  wire::Result<CommittedOffsets> offsets = reply.read(wire::read_group_offsets);
  check(offsets.status, "read the offsets of", "Read");
  Located& located = pass_->located;
  located.committed = std::move(offsets.value);
  std::optional<CommittedOffsets> stored;
  for (const TopicPartition& name : located.partitions) {
    const auto found = located.committed.find(name);
    if (found != located.committed.end() && is_weir_commit(found->second.metadata)) continue;
    if (!stored) stored = load_stored();
    located.stored.insert(stored->extract(name));
  }
  find_starts();
}

void SourceWatch::find_starts() {
  const SourceSpec& spec = parts_.spec;
  const Located& located = pass_->located;
  std::vector<TopicPartition> unplaced = located.partitions;
  std::erase_if(unplaced, [&](const auto& name) {
    return located.committed.contains(name) || located.stored.contains(name);
  });
  if (unplaced.empty() || (!spec.read_back && !spec.start_at_end)) return finish_locate({}, {});
  // The ends come first: they stand for partitions with no record that recent, and none is missed.
  list_offsets(client_, unplaced, wire::kLatestTime, [this, unplaced](Offsets ends) {
    std::erase_if(ends, [](const auto& entry) { return entry.second < 0; });
    if (parts_.spec.start_at_end) return finish_locate(unplaced, std::move(ends));
    const std::int64_t since = client_.clock().epoch_ms() - parts_.spec.read_back->count();
    list_offsets(client_, unplaced, std::max<std::int64_t>(0, since), [=, this](Offsets starts) {
      std::erase_if(starts, [&](const auto& entry) { return !ends.contains(entry.first); });
      for (auto& [name, offset] : starts) {
        if (offset < 0) offset = ends.at(name);
      }
      finish_locate(unplaced, std::move(starts));
    });
  });
}

void SourceWatch::finish_locate(const std::vector<TopicPartition>& unplaced, Offsets starts) {
  if (pass_->locate_number != locate_number_) return end_pass(pass_->problem);
  // These wait for their leaders, and the others do not wait for them.
  std::set<TopicPartition> waiting(unplaced.begin(), unplaced.end());
  std::erase_if(waiting, [&](const auto& name) { return starts.contains(name); });
  to_locate_.assign(waiting.begin(), waiting.end());
  Located& located = pass_->located;
  if (!update_.located) update_.located.emplace();
  std::ranges::copy_if(located.partitions, std::back_inserter(update_.located->partitions),
                       [&](const auto& name) { return !waiting.contains(name); });
  update_.located->committed.merge(located.committed);
  update_.located->stored.merge(located.stored);
  update_.located->by_time.merge(starts);
  if (waiting.empty() || !pass_->problem.empty()) return end_pass(pass_->problem);
  end_pass(fmt::format("source: Kafka at {} has not said where to start in {}, such as {}",
                       parts_.cluster.address(), count_of(std::ssize(waiting), "partition"),
                       waiting.begin()->name()));
}

}  // namespace weir::kafka
