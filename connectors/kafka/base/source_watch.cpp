#include "connectors/kafka/base/source_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/errors.h"
#include "config/text.h"
#include "framework/api/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kRetryInterval{1000};
constexpr Millis kLeaderPatience{2000};

// The admin client goes on trying for much longer before it gives a cause.
constexpr std::chrono::seconds kAlarmingSilence{3};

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

SourceWatch::SourceWatch(const Cluster& cluster, TopicSelector selector, const SourceSpec& spec,
                         const Group& group, const Clock& clock, Millis interval,
                         std::function<void()> wake)
    : cluster_(cluster),
      selector_(std::move(selector)),
      spec_(spec),
      group_(group),
      clock_(clock),
      interval_(interval),
      wake_(std::move(wake)),
      admin_(cluster),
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
  if (news.problem.empty() && asking_since_ && clock_.now() - *asking_since_ >= kAlarmingSilence) {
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
    answer_locate();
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
  asking_since_ = clock_.now();
  lock.unlock();
  metadata_ = selector_.look_up(admin_);
  lock.lock();
  asking_since_.reset();
  lock.unlock();
  if (spec_.mode == SourceMode::kSubscribed && (!topics_ || topics_->empty())) refuse_strangers();
  refresh_at_ = clock_.now() + interval_;

  std::vector<SourceTopic> topics;
  for (const TopicMetadata& topic : metadata_.topics) {
    topics.push_back({topic.name, topic.id, static_cast<std::int32_t>(topic.partitions.size())});
  }
  if (topics == topics_) return;
  topics_ = topics;
  lock.lock();
  news_.topics = std::move(topics);
}

void SourceWatch::refuse_strangers() {
  std::vector<GroupMember> members;
  try {
    members = admin_.group_members(spec_.group_id);
  } catch (const UnsupportedRequest&) {
    return;
  }
  std::erase_if(members, [](const GroupMember& member) {
    return member.client_id.starts_with(Group::kClientPrefix);
  });
  if (members.empty()) return;
  throw RetriableError(fmt::format(
      "group {} has members that are not weir's, such as client {} on {}. Stop them, or give the "
      "datastream another group.id",
      spec_.group_id, json_quote(members[0].client_id), members[0].host));
}

void SourceWatch::answer_locate() {
  std::unique_lock lock(mutex_);
  Located located{.partitions = to_locate_};
  const std::uint64_t number = locate_number_;
  lock.unlock();
  if (located.partitions.empty()) return;
  if (spec_.read_back) {
    const std::int64_t since =
        std::max<std::int64_t>(0, clock_.epoch_ms() - spec_.read_back->count());
    located.by_time = group_.offsets_since(located.partitions, since);
  } else {
    located.committed = group_.committed(located.partitions);
  }
  if (spec_.start_at_end) {
    std::vector<TopicPartition> unread = located.partitions;
    std::erase_if(unread,
                  [&](const TopicPartition& name) { return located.committed.contains(name); });
    if (!unread.empty()) located.by_time = group_.offsets_since(unread, RD_KAFKA_OFFSET_END);
  }
  lock.lock();
  if (number != locate_number_) return;
  to_locate_.clear();
  news_.located = std::move(located);
  wake_();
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
