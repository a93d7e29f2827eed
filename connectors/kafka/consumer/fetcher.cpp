#include "connectors/kafka/consumer/fetcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/rdkafka/client.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using Kind = Fetched::Kind;

constexpr std::int32_t kMebibyte = 1 << 20;
constexpr auto kReplicaLease = 5min;
constexpr auto kTrimInterval = 5s;
constexpr auto kRememberStopped = 10min;

wire::FetchLimits fetch_limits(const Cluster& cluster) {
  return {.wait = Millis{number_setting(cluster, {"fetch.wait.max.ms"}, 250)},
          .min_bytes = number_setting(cluster, {"fetch.min.bytes"}, 1),
          .max_bytes = number_setting(cluster, {"fetch.max.bytes"}, -1),
          .partition_bytes = number_setting(
              cluster, {"max.partition.fetch.bytes", "fetch.message.max.bytes"}, kMebibyte),
          .rack = cluster.setting("client.rack")};
}

ReadLimits read_limits(const Cluster& cluster, std::size_t whole_bytes) {
  const int expanded = number_setting(cluster, {"receive.message.max.bytes"}, 100'000'000);
  return {flag_setting(cluster, "check.crcs", true), static_cast<std::size_t>(expanded),
          whole_bytes};
}

// These pass once the right broker is asked, or has caught up.
bool is_passing(const wire::Status& status) {
  constexpr int kUnknownTopicId = 100;
  constexpr int kInconsistentTopicId = 103;
  switch (static_cast<int>(status.code)) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case kUnknownTopicId:
    case kInconsistentTopicId:
      return true;
    default:
      return status.retriable();
  }
}

// Markers and aborted records keep their offsets, so only compaction leaves any out. A message of
// an old format does not show where it starts.
bool follows_gap(const Batch& batch, std::int64_t position) {
  return batch.format == 2 && (batch.base_offset > position ||
                               batch.packed.count <= batch.last_offset - batch.base_offset);
}

}  // namespace

Fetcher::Fetcher(const Cluster& cluster, Millis metadata_interval, std::size_t whole_bytes,
                 std::function<void()> wake)
    : cluster_(cluster),
      wake_(std::move(wake)),
      limits_(fetch_limits(cluster)),
      max_queued_bytes_(std::size_t{1024} *
                        number_setting(cluster, {"queued.max.messages.kbytes"}, 8192)),
      timeout_(number_setting(cluster, {"socket.timeout.ms"}, 60'000)),
      error_backoff_(std::max(1, number_setting(cluster, {"fetch.error.backoff.ms"}, 200))),
      reader_(read_limits(cluster, whole_bytes)),
      router_(cluster, std::min<Millis>(metadata_interval, 10s),
              {.run = [this](const Router::Job& job) { run_job(job); },
               .topics = [this] { return topics(); }}) {}

void Fetcher::start(const TopicPartition& partition, const std::string& topic_id,
                    std::int64_t offset, const LeaderEpochs& epochs) {
  stop(partition);
  const std::lock_guard lock(mutex_);
  cursors_[partition] = {
      .started = true, .topic_id = topic_id, .offset = offset, .epochs = epochs.before(offset)};
  // Not now, so that partitions which start together share their first request.
  asking_is_due_ = true;
  wake_();
}

void Fetcher::stop(const TopicPartition& partition) {
  if (current_.news.partition == partition) reader_.open({});
  const std::lock_guard lock(mutex_);
  if (const auto found = cursors_.find(partition); found != cursors_.end()) {
    found->second.started = false;
    found->second.rests_until = system_clock().now();
  }
  asking_is_due_ |= queued_bytes_ >= max_queued_bytes_;
  std::erase_if(arrivals_, [&](const Arrival& arrival) {
    if (arrival.news.partition != partition) return false;
    queued_bytes_ -= arrival.slice.bytes.size();
    return true;
  });
  if (asking_is_due_) wake_();
}

const Fetched* Fetcher::next() {
  Fetched& news = current_.news;
  try {
    for (;;) {
      if (const Run* run = reader_.next()) {
        news.run = *run;
        return &news;
      }
      if (!take_arrival()) return nullptr;
      if (news.kind != Kind::kRecords) return &news;
    }
  } catch (const BadBatch& fault) {
    stop(news.partition);
    news.kind = Kind::kFailure;
    news.cause = fmt::format("at {}, {}", cluster_.address(), fault.what());
    return &news;
  }
}

bool Fetcher::take_arrival() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  current_.owner.reset();
  if (const Instant now = system_clock().now(); now - trimmed_at_ > kTrimInterval) {
    trimmed_at_ = now;
    reader_.trim();
  }
  const bool any = !arrivals_.empty();
  if (any) {
    current_ = std::move(arrivals_.front());
    arrivals_.pop_front();
    const bool was_full = queued_bytes_ >= max_queued_bytes_;
    queued_bytes_ -= current_.slice.bytes.size();
    asking_is_due_ |= was_full && queued_bytes_ < max_queued_bytes_;
    current_.slice.topic = current_.news.partition.topic;
    reader_.open(std::move(current_.slice));
  }
  if (std::exchange(asking_is_due_, false)) ask_brokers();
  if (!any && !arrivals_.empty()) wake_();
  return any;
}

std::optional<std::int64_t> Fetcher::last_stable(const TopicPartition& partition) {
  const std::lock_guard lock(mutex_);
  const auto found = cursors_.find(partition);
  return found == cursors_.end() ? std::nullopt : found->second.last_stable;
}

void Fetcher::run_job(const Router::Job& job) {
  std::unique_lock lock(mutex_);
  const std::size_t before = arrivals_.size();
  try {
    job();
    ask_brokers();
  } catch (...) {
    failure_ = std::current_exception();
  }
  const bool has_news = failure_ || (before == 0 && !arrivals_.empty());
  lock.unlock();
  if (has_news) wake_();
}

std::vector<std::string> Fetcher::topics() {
  std::vector<std::string> names;
  for (const auto& [name, cursor] : cursors_) {
    if (cursor.started && (names.empty() || names.back() != name.topic))
      names.push_back(name.topic);
  }
  return names;
}

// A broker has one request at a time, for all its partitions: one for only the idle ones would wait
// for records, and the others with it.
void Fetcher::ask_brokers() {
  if (queued_bytes_ >= max_queued_bytes_) return;
  const Instant now = system_clock().now();
  std::erase_if(cursors_, [&](const Entry& entry) {
    return !entry.second.started && now - entry.second.rests_until > kRememberStopped;
  });
  std::map<std::int32_t, std::vector<Entry*>> shares;
  for (Entry& entry : cursors_) {
    if (const auto broker = route(entry, now)) shares[*broker].push_back(&entry);
  }
  for (auto& [broker, entries] : shares) {
    const Router::Load& load = router_.load(broker);
    if (load.requests > 0 || !router_.reached(load.rests_until, now)) continue;
    if (std::ranges::any_of(entries, [](const Entry* each) { return each->second.offset < 0; })) {
      look_up(broker, entries);
    } else {
      fetch(broker, std::move(entries), shares.size());
    }
  }
}

std::optional<std::int32_t> Fetcher::route(Entry& entry, Instant now) {
  auto& [name, cursor] = entry;
  if (!cursor.started || !router_.reached(cursor.rests_until, now)) return std::nullopt;
  if (cursor.edition != router_.edition()) {
    // A refusal from before the start may have been lifted since.
    if (cursor.edition && router_.refusal(name.topic).denied()) {
      cursor.asked_replica = false;
      take_error(entry, router_.refusal(name.topic));
      return std::nullopt;
    }
    cursor.edition = router_.edition();
    const TopicMetadata* topic = router_.topic(name.topic);
    const bool is_other = topic != nullptr && !topic->id.empty() && !cursor.topic_id.empty() &&
                          topic->id != cursor.topic_id;
    const auto leader = is_other ? std::nullopt : router_.leader(name);
    if (std::exchange(cursor.leader, leader) != leader) cursor.replica = -1;
  }
  if (!cursor.leader) {
    router_.doubt();
    return std::nullopt;
  }
  if (now >= cursor.replica_until || !router_.knows(cursor.replica)) cursor.replica = -1;
  return cursor.replica >= 0 ? cursor.replica : cursor.leader->broker;
}

Fetcher::Entry* Fetcher::awaiting(const TopicPartition& partition, std::uint64_t request) {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return nullptr;
  return found->second.started && found->second.request == request ? &*found : nullptr;
}

void Fetcher::look_up(std::int32_t broker, const std::vector<Entry*>& entries) {
  const std::uint64_t request = ++requests_;
  std::map<TopicPartition, std::int64_t> times;
  for (Entry* entry : entries) {
    if (entry->second.offset >= 0) continue;
    entry->second.request = request;
    entry->second.asked_replica = false;
    times[entry->first] = entry->second.offset;
  }
  const auto take = [this, request, times](const auto& reply) {
    wire::FoundOffsets found = reply->read(wire::read_found_offsets);
    for (const auto& [name, time] : times) {
      Entry* entry = awaiting(name, request);
      if (entry == nullptr) continue;
      const auto result = found.offsets.find(name);
      if (result != found.offsets.end() && !result->second.status.ok()) {
        take_error(*entry, result->second.status);
      } else if (result == found.offsets.end() || result->second.value < 0) {
        rest(entry->second);
      } else {
        entry->second.offset = result->second.value;
      }
    }
    return found.throttle;
  };
  router_.ask(broker, wire::find_offsets(std::move(times)), timeout_, take, [](const auto&) {});
}

void Fetcher::fetch(std::int32_t broker, std::vector<Entry*> entries, std::size_t brokers) {
  const std::uint64_t request = ++requests_;
  std::ranges::stable_sort(entries, {}, [](const Entry* entry) { return entry->second.served; });
  std::vector<wire::FetchWish> wishes;
  std::map<std::string, std::string> names;
  for (Entry* entry : entries) {
    auto& [name, cursor] = *entry;
    cursor.request = request;
    cursor.asked_replica = cursor.replica >= 0;
    const std::int32_t epoch = cursor.leader->epoch;
    const std::int32_t last_epoch = cursor.epochs.last_epoch();
    wishes.push_back(
        {name, cursor.topic_id, cursor.offset, epoch, last_epoch <= epoch ? last_epoch : -1});
    names.try_emplace(cursor.topic_id, name.topic);
  }
  const auto take = [this, request, names = std::move(names)](const auto& reply) mutable {
    wire::FetchReply fetched = reply->read(wire::read_fetch);
    if (!fetched.status.ok()) {
      throw RetriableError(fmt::format("Kafka at {} refuses a fetch: {}.", cluster_.address(),
                                       fetched.status.text()));
    }
    bool any_bytes = false;
    bool any_use = false;
    for (wire::FetchedPartition& found : fetched.partitions) {
      if (fetched.by_id) found.partition.topic = names[found.partition.topic];
      Entry* entry = awaiting(found.partition, request);
      any_bytes |= !found.log.empty();
      any_use |= entry == nullptr || take_partition(*entry, found, reply);
    }
    // Such a reply came at once, and so would the next.
    return any_bytes && !any_use ? std::max(fetched.throttle, error_backoff_) : fetched.throttle;
  };
  wire::FetchLimits limits = limits_;
  if (limits.max_bytes < 0) {
    limits.max_bytes = static_cast<std::int32_t>(
        std::clamp<std::size_t>(max_queued_bytes_ / 2 / brokers, kMebibyte, 64 * kMebibyte));
  }
  const auto fail = [this, request](const std::string&) {
    for (auto& [name, cursor] : cursors_) {
      if (cursor.request == request && cursor.asked_replica) rest(cursor);
    }
  };
  router_.ask(broker, wire::fetch(std::move(wishes), limits), limits.wait + timeout_, take, fail);
}

// Returns whether it brought a batch.
bool Fetcher::take_partition(Entry& entry, wire::FetchedPartition& found,
                             const std::shared_ptr<const wire::Reply>& reply) {
  auto& [name, cursor] = entry;
  if (!found.status.ok() || (found.divergence && cursor.asked_replica)) {
    take_error(entry, found.status);
    return false;
  }
  if (found.divergence) {
    report(entry, Kind::kTruncated,
           cursor.epochs.shared_end(found.divergence->epoch, found.divergence->end_offset),
           "a new leader has cut its log back");
    return false;
  }
  if (found.preferred_replica >= 0) {
    cursor.replica = found.preferred_replica;
    cursor.replica_until = system_clock().now() + kReplicaLease;
    if (!router_.knows(cursor.replica)) rest(cursor);
    return false;
  }
  const std::int64_t from = cursor.offset;
  bool damaged = false;
  std::optional<std::int64_t> gap;
  try {
    for (std::string_view log = found.log; const std::optional<Batch> batch = take_batch(log);) {
      if (batch->last_offset < cursor.offset) continue;
      if (!gap && follows_gap(*batch, cursor.offset)) gap = cursor.offset;
      cursor.epochs.add(batch->leader_epoch, cursor.offset, batch->last_offset + 1);
      cursor.offset = batch->last_offset + 1;
    }
  } catch (const BadBatch&) {
    damaged = true;  // The reader says how, after the records before it.
  }
  if (gap) report(entry, Kind::kGap, *gap);
  if (cursor.offset > from || damaged) {
    cursor.served = cursor.request;
    cursor.started = !damaged;
    queued_bytes_ += found.log.size();
    arrivals_.push_back({{.partition = name, .epochs = cursor.epochs},
                         {{}, name.index, from, found.log, std::move(found.aborted)},
                         reply});
  }
  if (found.last_stable >= 0) cursor.last_stable = found.last_stable;
  if (cursor.last_stable && cursor.offset >= cursor.last_stable &&
      cursor.ended_at != cursor.offset) {
    cursor.ended_at = cursor.offset;
    report(entry, Kind::kEnd, cursor.offset);
  }
  return cursor.offset > from;
}

void Fetcher::take_error(Entry& entry, const wire::Status& status) {
  auto& [name, cursor] = entry;
  // Only the leader's word counts.
  if (is_passing(status) || cursor.asked_replica) return rest(cursor);
  if (status.denied()) {
    std::string cause = missing_acl(cluster_, "Read", AclResource::kTopic, name.topic);
    cause.pop_back();
    return report(entry, Kind::kNotAuthorized, 0, std::move(cause));
  }
  const bool outside = static_cast<int>(status.code) == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
  report(entry, outside ? Kind::kOutOfRange : Kind::kFailure, 0,
         fmt::format("Kafka at {} answers: {}", cluster_.address(), status.text()));
}

void Fetcher::rest(Cursor& cursor) {
  cursor.replica = -1;
  cursor.rests_until = system_clock().now() + error_backoff_;
  router_.doubt();
}

void Fetcher::report(Entry& entry, Kind kind, std::int64_t offset, std::string cause) {
  auto& [name, cursor] = entry;
  arrivals_.push_back({{kind, name, {}, cursor.epochs, offset, std::move(cause)}});
  if (kind != Kind::kEnd && kind != Kind::kGap) cursor.started = false;
}

}  // namespace weir::kafka
