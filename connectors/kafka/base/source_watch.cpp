#include "connectors/kafka/base/source_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/text.h"
#include "connectors/kafka/base/stamp.h"
#include "connectors/kafka/consumer/start_offsets.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kRetryInterval{1000};
constexpr Millis kLeaderPatience{2000};

// The admin client goes on trying for much longer before it gives a cause.
constexpr std::chrono::seconds kAlarmingOutage{3};

// Nothing else shows these: their ends are unknown, so they have no lag and are never stuck.
std::string leaderless_problem(const Metadata& metadata, const Cluster& cluster) {
  std::vector<TopicPartition> names;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      if (!partition.leader) names.push_back({topic.name, partition.index});
    }
  }
  if (names.empty()) return {};
  return fmt::format("source: Kafka at {} has no leader for {}, such as {}", cluster.address(),
                     count_of(std::ssize(names), "partition"), names.front().name());
}

}  // namespace

SourceWatch::SourceWatch(const TaskParts& parts, TopicSelector selector, const Group& group,
                         std::function<void()> wake)
    : cluster_(parts.cluster),
      selector_(std::move(selector)),
      spec_(parts.spec),
      stream_name_(parts.stream.name),
      tag_(MemberTag::of(parts.stream)),
      positions_(parts.positions),
      group_(group),
      clock_(parts.context.clock()),
      interval_(parts.settings.metadata_interval),
      wake_(std::move(wake)),
      admin_(parts.cluster),
      background_([this] { return run(); }, [this] { admin_.cancel(); }) {}

void SourceWatch::locate(std::vector<TopicPartition> partitions) {
  const std::lock_guard lock(mutex_);
  to_locate_ = std::move(partitions);
  ++locate_number_;
  news_.located.reset();
  if (!to_locate_.empty()) background_.run_soon();
}

void SourceWatch::ask_bounds(bool with_beginnings) {
  const std::lock_guard lock(mutex_);
  bounds_wanted_ = with_beginnings;
  background_.run_soon();
}

SourceNews SourceWatch::take() {
  const std::lock_guard lock(mutex_);
  SourceNews news = std::exchange(news_, {.problem = news_.problem});
  if (news.problem.empty() && asking_since_ && clock_.now() - *asking_since_ >= kAlarmingOutage) {
    news.problem = fmt::format("source: Kafka at {} does not answer", cluster_.address());
  }
  return news;
}

Millis SourceWatch::run() {
  std::string problem;
  try {
    refresh_topics();
    problem = metadata_.topics.empty() ? selector_.none_at(cluster_)
                                       : leaderless_problem(metadata_, cluster_);
    if (std::string unplaced = answer_locate(); problem.empty()) problem = std::move(unplaced);
    answer_bounds();
  } catch (const std::exception& error) {
    problem = fmt::format("source: {}", error.what());
  }
  if (!problem.empty()) refresh_at_ = std::min(refresh_at_, clock_.now());
  {
    const std::lock_guard lock(mutex_);
    news_.problem = problem;
  }
  wake_();
  if (!problem.empty()) return std::min(interval_, kRetryInterval);
  return std::chrono::ceil<Millis>(refresh_at_ - clock_.now());
}

void SourceWatch::refresh_topics() {
  // A start is judged by the topic's id, so that must be fresh.
  std::unique_lock lock(mutex_);
  if (to_locate_.empty() && clock_.now() < refresh_at_) return;
  const bool just_assigned = !to_locate_.empty();
  asking_since_ = clock_.now();
  lock.unlock();
  metadata_ = selector_.look_up(admin_);
  TopicSelector::Unmatched unmatched = selector_.unmatched(metadata_, cluster_);
  lock.lock();
  asking_since_.reset();
  news_.unmatched = std::move(unmatched);
  lock.unlock();
  const bool joined = topics_ && !topics_->empty();
  if (spec_.mode == SourceMode::kSubscribed && (!joined || just_assigned)) {
    if (const std::string problem = strangers(joined); !problem.empty()) {
      if (joined) report_topics({});
      throw RetriableError(problem);
    }
  }
  refresh_at_ = clock_.now() + interval_;

  std::vector<SourceTopic> topics;
  for (const TopicMetadata& topic : metadata_.topics) {
    topics.push_back({topic.name, topic.id, static_cast<std::int32_t>(topic.partitions.size())});
  }
  report_topics(std::move(topics));
}

void SourceWatch::report_topics(std::vector<SourceTopic> topics) {
  if (topics == topics_) return;
  CommittedOffsets stored;
  if (!topics_ && !spec_.read_back) stored = load_stored();
  topics_ = topics;
  const std::lock_guard lock(mutex_);
  news_.stored.merge(stored);
  news_.topics = std::move(topics);
  news_.cluster_id = metadata_.cluster_id;
}

std::string SourceWatch::strangers(bool joined) {
  std::vector<GroupMember> members;
  try {
    members = admin_.group_members(spec_.group_id);
  } catch (const UnsupportedRequest&) {
    return {};
  }
  for (const GroupMember& member : members) {
    const bool foreign = !member.client_id.starts_with(Group::kClientPrefix);
    const MemberTag other = MemberTag::in(member.client_id);
    // Of two datastreams that have joined at once, the older stays.
    const bool rival = tag_.is_rival(other, spec_.group_is_named) && (!joined || other < tag_);
    if (!foreign && !rival) continue;
    return fmt::format(
        "group {} has members {}, such as client {} on {}. Stop them, or give the datastream "
        "another group.id",
        spec_.group_id, foreign ? "that are not weir's" : "of another datastream",
        json_quote(member.client_id), member.host);
  }
  return {};
}

CommittedOffsets SourceWatch::load_stored() {
  return positions_.load(stream_name_, {tag_.created, spec_.group_id, metadata_.cluster_id});
}

void SourceWatch::read_offsets(Located& located) {
  located.committed = group_.committed(located.partitions);
  std::optional<CommittedOffsets> stored;
  for (const TopicPartition& name : located.partitions) {
    const auto found = located.committed.find(name);
    if (found != located.committed.end() && is_stamp(found->second.metadata)) continue;
    if (!stored) stored = load_stored();
    located.stored.insert(stored->extract(name));
  }
}

std::string SourceWatch::answer_locate() {
  std::unique_lock lock(mutex_);
  Located located{.partitions = to_locate_};
  const std::uint64_t number = locate_number_;
  lock.unlock();
  if (located.partitions.empty()) return {};
  std::optional<std::int64_t> since;
  if (spec_.read_back) {
    since = std::max<std::int64_t>(0, clock_.epoch_ms() - spec_.read_back->count());
  } else {
    read_offsets(located);
  }
  if (spec_.start_at_end) since.reset();
  std::vector<TopicPartition> unplaced;
  if (spec_.read_back || spec_.start_at_end) {
    unplaced = located.partitions;
    std::erase_if(unplaced, [&](const auto& name) {
      return located.committed.contains(name) || located.stored.contains(name);
    });
  }
  if (!unplaced.empty()) {
    located.by_time = offsets_since(cluster_, metadata_, unplaced, since, kLeaderPatience);
    // These wait for their leaders, and the others do not wait for them.
    std::erase_if(unplaced, [&](const auto& name) { return located.by_time.contains(name); });
    const std::set<TopicPartition> waiting(unplaced.begin(), unplaced.end());
    std::erase_if(located.partitions, [&](const auto& name) { return waiting.contains(name); });
  }
  lock.lock();
  if (number != locate_number_) return {};
  to_locate_ = unplaced;
  if (!news_.located) news_.located.emplace();
  std::ranges::move(located.partitions, std::back_inserter(news_.located->partitions));
  news_.located->committed.merge(located.committed);
  news_.located->stored.merge(located.stored);
  news_.located->by_time.merge(located.by_time);
  wake_();
  if (unplaced.empty()) return {};
  return fmt::format("source: Kafka at {} has not said where to start in {}, such as {}",
                     cluster_.address(), count_of(std::ssize(unplaced), "partition"),
                     unplaced.front().name());
}

void SourceWatch::answer_bounds() {
  std::unique_lock lock(mutex_);
  const std::optional<bool> with_beginnings = std::exchange(bounds_wanted_, std::nullopt);
  lock.unlock();
  if (!with_beginnings) return;
  Bounds bounds{.asked_ms = clock_.epoch_ms()};
  try {
    bounds.ends = admin_.offsets(metadata_, OffsetKind::kLastStable, kLeaderPatience);
    if (*with_beginnings) {
      bounds.beginnings = admin_.offsets(metadata_, OffsetKind::kEarliest, kLeaderPatience);
    }
  } catch (const UnsupportedRequest& error) {
    log::debug(error.what());  // Fetches still tell the ends of the partitions that are read.
  }
  lock.lock();
  news_.bounds = std::move(bounds);
}

}  // namespace weir::kafka
