#include "connectors/kafka/consumer/fetcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using Kind = Fetched::Kind;

constexpr std::int64_t kLargestFetch = 64 << 20;
constexpr auto kReplicaLease = 5min;
constexpr auto kTrimInterval = 5s;
constexpr auto kRememberStopped = 10min;
constexpr auto kAlarmingFetchOutage = 10s;  // Kafka replaces a dead leader within this.

// Then a broker's partitions go to the shared fetch, where a record takes a round trip more.
constexpr auto kIdleAfter = 2s;

wire::FetchLimits fetch_limits(const Cluster& cluster) {
  return {.wait = Millis{number_setting(cluster, {"fetch.wait.max.ms"}, 250)},
          .min_bytes = number_setting(cluster, {"fetch.min.bytes"}, 1),
          .max_bytes = number_setting(cluster, {"fetch.max.bytes"}, -1),
          .partition_bytes =
              number_setting(cluster, {"max.partition.fetch.bytes", "fetch.message.max.bytes"}, -1),
          .rack = cluster.setting("client.rack")};
}

ReadLimits read_limits(const Cluster& cluster, std::size_t whole_bytes) {
  const int expanded = number_setting(cluster, {"receive.message.max.bytes"}, 100'000'000);
  return {flag_setting(cluster, "check.crcs", true), static_cast<std::size_t>(expanded),
          whole_bytes};
}

// Markers and aborted records keep their offsets, so only compaction leaves any out. A message of
// an old format does not show where it starts.
bool follows_gap(const Batch& batch, std::int64_t position) {
  return batch.format == 2 && (batch.base_offset > position ||
                               batch.compressed.count <= batch.last_offset - batch.base_offset);
}

}  // namespace

Fetcher::Fetcher(const std::shared_ptr<ClusterClient>& shared, const Cluster& cluster,
                 Millis metadata_interval, std::size_t whole_bytes, std::function<void()> wake)
    : cluster_(cluster),
      clock_(shared->clock()),
      wake_(std::move(wake)),
      limits_(fetch_limits(cluster)),
      max_queued_bytes_(std::size_t{1024} *
                        number_setting(cluster, {"queued.max.messages.kbytes"}, 8192)),
      timeout_(number_setting(cluster, {"socket.timeout.ms"}, 60'000)),
      error_backoff_(std::max(1, number_setting(cluster, {"fetch.error.backoff.ms"}, 200))),
      reader_(read_limits(cluster, whole_bytes)),
      idle_fetch_(shared->part<IdleFetch>()),
      client_(shared, cluster,
              {.interval = metadata_max_age(cluster, std::min<Millis>(metadata_interval, 10s))},
              wake_) {}

void Fetcher::start(const TopicPartition& partition, const std::string& topic_id,
                    std::int64_t offset, const LeaderEpochs& epochs) {
  stop(partition);
  cursors_[partition] = {
      .started = true, .topic_id = topic_id, .offset = offset, .epochs = epochs.before(offset)};
}

void Fetcher::stop(const TopicPartition& partition) {
  if (current_.fetched.partition == partition) reader_.open({});
  if (const auto found = cursors_.find(partition); found != cursors_.end()) {
    found->second.started = false;
    found->second.backoff_until = clock_.now();
  }
  requests_due_ = true;  // Not now, so that partitions which start together share a request.
  std::erase_if(arrivals_, [&](const Arrival& arrival) {
    if (arrival.fetched.partition != partition) return false;
    queued_bytes_ -= arrival.slice.bytes.size();
    return true;
  });
  wake_();
}

void Fetcher::poll() {
  requests_due_ |= client_.poll();
  if (std::exchange(requests_due_, false)) send_requests();
}

const Fetched* Fetcher::next(const KeepsPacked& keeps_packed) {
  Fetched& fetched = current_.fetched;
  try {
    for (;;) {
      if (const Run* run = reader_.next(keeps_packed)) {
        fetched.run = *run;
        return &fetched;
      }
      if (!take_arrival()) return nullptr;
      if (fetched.kind != Kind::kRecords) return &fetched;
    }
  } catch (const BadBatch& fault) {
    stop(fetched.partition);
    fetched.kind = Kind::kFailure;
    fetched.cause = fmt::format("at {}, {}", cluster_.address(), fault.what());
    return &fetched;
  }
}

bool Fetcher::take_arrival() {
  current_.owner.reset();
  requests_due_ |= client_.poll();
  if (const Instant now = clock_.now(); now - trimmed_at_ > kTrimInterval) {
    trimmed_at_ = now;
    reader_.trim();
  }
  const bool any = !arrivals_.empty();
  if (any) {
    current_ = std::move(arrivals_.front());
    arrivals_.pop_front();
    const bool was_full = queued_bytes_ >= max_queued_bytes_;
    queued_bytes_ -= current_.slice.bytes.size();
    requests_due_ |= was_full && queued_bytes_ < max_queued_bytes_;
    current_.slice.topic = current_.fetched.partition.topic;
    reader_.open(std::move(current_.slice));
  }
  if (std::exchange(requests_due_, false)) send_requests();
  if (!any && !arrivals_.empty()) wake_();
  return any;
}

std::string Fetcher::problem(Instant now) const {
  if (queued_bytes_ >= max_queued_bytes_) return {};  // It is not trying.
  for (const auto& [id, broker] : brokers_) {
    const NetworkClient::Load& load = client_.load(id);
    if (!load.error.empty() && now - load.failing_since >= kAlarmingFetchOutage) {
      return fmt::format("source: cannot fetch from broker {}: {}", id, load.error);
    }
    if (load.requests > 0 && now - load.sent_at >= limits_.wait + kAlarmingFetchOutage) {
      return fmt::format("source: broker {} of Kafka at {} does not answer fetches", id,
                         cluster_.address());
    }
  }
  return {};
}

bool Fetcher::is_held_by_limit(const TopicPartition& partition, Instant now) const {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return false;
  const Cursor& cursor = found->second;
  const bool lacks_leader = cursor.version && !cursor.leader;
  return cursor.started && !lacks_leader && !cursor.failing &&
         now < read_limit_.next_fetch() + ReadLimit::kBurst / 2;
}

std::optional<std::int64_t> Fetcher::last_stable(const TopicPartition& partition) const {
  const auto found = cursors_.find(partition);
  return found == cursors_.end() ? std::nullopt : found->second.last_stable;
}

std::optional<std::int64_t> Fetcher::seen_to_end_at(const TopicPartition& partition,
                                                    std::int64_t offset) const {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return std::nullopt;
  const Cursor& cursor = found->second;
  if (!cursor.started || cursor.offset != offset || cursor.last_stable != offset)
    return std::nullopt;
  const auto broker = brokers_.find(cursor.broker);
  if (broker == brokers_.end() || !broker->second.watch) return cursor.fetched_ms;
  return std::max(cursor.fetched_ms, broker->second.watch->idle_ms.load());
}

// A broker has one request at a time, for all its partitions: one for only the idle ones would wait
// for records, and the others with it.
void Fetcher::send_requests() {
  if (queued_bytes_ >= max_queued_bytes_) return;
  const Instant now = clock_.now();
  if (!client_.reached(read_limit_.next_fetch(), now)) return;
  std::erase_if(cursors_, [&](const Entry& entry) {
    return !entry.second.started && now - entry.second.backoff_until > kRememberStopped;
  });
  std::map<std::int32_t, std::vector<Entry*>> shares;
  for (Entry& entry : cursors_) {
    if (const auto broker = route(entry, now)) shares[*broker].push_back(&entry);
  }
  std::erase_if(brokers_, [&](const auto& entry) { return !shares.contains(entry.first); });
  std::erase_if(links_, [&](const auto& entry) {
    return !shares.contains(entry.first) && client_.load(entry.first).requests == 0;
  });
  for (auto& [broker, entries] : shares) {
    const NetworkClient::Load& load = client_.load(broker);
    if (load.requests > 0 || !client_.reached(load.backoff_until, now)) continue;
    if (std::ranges::any_of(entries, [](const Entry* each) { return each->second.offset < 0; })) {
      look_up(broker, entries);
    } else {
      fetch(broker, std::move(entries), shares.size());
    }
  }
}

std::optional<std::int32_t> Fetcher::route(Entry& entry, Instant now) {
  auto& [name, cursor] = entry;
  if (!cursor.started || !client_.reached(cursor.backoff_until, now)) return std::nullopt;
  if (cursor.version != client_.version()) {
    // A refusal from before the start may have been lifted since.
    if (cursor.version && client_.topic_error(name.topic).denied()) {
      cursor.asked_replica = false;
      take_error(entry, client_.topic_error(name.topic));
      return std::nullopt;
    }
    cursor.version = client_.version();
    const TopicMetadata* topic = client_.topic(name.topic);
    const bool is_other = topic != nullptr && !topic->id.empty() && !cursor.topic_id.empty() &&
                          topic->id != cursor.topic_id;
    const auto leader = is_other ? std::nullopt : client_.leader(name);
    if (std::exchange(cursor.leader, leader) != leader) cursor.replica = -1;
  }
  if (!cursor.leader) {
    client_.request_update(name.topic);
    return std::nullopt;
  }
  if (now >= cursor.replica_until || client_.address(cursor.replica) == nullptr)
    cursor.replica = -1;
  return cursor.replica >= 0 ? cursor.replica : cursor.leader->broker;
}

Fetcher::Entry* Fetcher::awaiting(const TopicPartition& partition, std::uint64_t request) {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return nullptr;
  return found->second.started && found->second.request == request ? &*found : nullptr;
}

void Fetcher::look_up(std::int32_t broker, const std::vector<Entry*>& entries) {
  brokers_[broker] = {};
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
        back_off(entry->second);
      } else {
        entry->second.offset = result->second.value;
      }
    }
    return found.throttle;
  };
  client_.send(broker, wire::find_offsets(std::move(times)), timeout_, take, [](const auto&) {});
}

bool Fetcher::watch_if_idle(std::int32_t id, const std::vector<wire::FetchPartition>& partitions) {
  Broker& broker = brokers_[id];
  if (broker.idle != partitions || clock_.now() - broker.busy_at < kIdleAfter) {
    broker = {.busy_at = broker.busy_at};
    return false;
  }
  if (broker.watch) return true;
  broker.watch = std::make_shared<IdleFetch::Watch>(
      partitions,
      [this, id, post = client_.inbox().poster()] { post([this, id] { brokers_[id] = {}; }); });
  idle_fetch_->add(*client_.address(id), broker.watch);
  return true;
}

Millis Fetcher::take_fetch(std::int32_t broker, std::uint64_t request,
                           const std::vector<wire::FetchPartition>& partitions,
                           const std::shared_ptr<const wire::Reply>& reply) {
  Link& link = links_.at(broker);
  std::optional<wire::FetchReply> answer = link.session.read(*reply);
  if (!answer) return {};
  wire::FetchReply& fetched = *answer;
  if (!fetched.status.ok()) {
    throw RetriableError(
        fmt::format("Kafka at {} refuses a fetch: {}.", cluster_.address(), fetched.status.text()));
  }
  std::map<std::string_view, std::string_view> names;  // By topic id.
  for (const auto& each : partitions) names.try_emplace(each.topic_id, each.partition.topic);
  FetchSize::Outcome outcome{.took = clock_.now() - client_.load(broker).sent_at,
                             .awaited = queued_bytes_ == 0 && !current_.owner};
  bool any_use = false;
  bool all_well = fetched.partitions.size() == partitions.size();
  for (wire::FetchedPartition& found : fetched.partitions) {
    if (fetched.by_id) {
      const auto name = names.find(found.partition.topic);
      found.partition.topic = name == names.end() ? "" : name->second;
    }
    Entry* entry = awaiting(found.partition, request);
    outcome.bytes += std::ssize(found.log);
    all_well &= entry != nullptr && found.status.ok() && found.last_stable <= entry->second.offset;
    any_use |= entry == nullptr || take_partition(*entry, found, reply);
    outcome.more_behind |= entry != nullptr && found.last_stable > entry->second.offset;
  }
  resize(link, outcome);
  read_limit_.pay(outcome.bytes, clock_.now());
  const bool any_bytes = outcome.bytes > 0;
  if (any_bytes) {
    brokers_[broker].busy_at = clock_.now();
  } else if (all_well) {
    brokers_[broker].idle = partitions;
  }
  // Such a reply came at once, and so would the next.
  return any_bytes && !any_use ? std::max(fetched.throttle, error_backoff_) : fetched.throttle;
}

void Fetcher::fetch(std::int32_t broker, std::vector<Entry*> entries, std::size_t brokers) {
  std::ranges::stable_sort(entries, {}, [](const Entry* entry) { return entry->second.served; });
  std::vector<wire::FetchPartition> partitions;
  bool restarted = false;  // Its own fetch tells such a partition's owner where the log ends.
  for (const Entry* entry : entries) {
    const auto& [name, cursor] = *entry;
    const std::int32_t epoch = cursor.leader->epoch;
    const std::int32_t last_epoch = cursor.epochs.last_epoch();
    partitions.push_back(
        {name, cursor.topic_id, cursor.offset, epoch, last_epoch <= epoch ? last_epoch : -1});
    restarted |= cursor.broker != broker;
  }
  if (restarted) brokers_[broker].idle.clear();
  if (watch_if_idle(broker, partitions)) return (void)links_.erase(broker);

  const std::uint64_t request = ++requests_;
  for (Entry* entry : entries) {
    entry->second.request = request;
    entry->second.broker = broker;
    entry->second.asked_replica = entry->second.replica >= 0;
  }
  auto take = std::bind_front(&Fetcher::take_fetch, this, broker, request, partitions);
  Link& link = links_.try_emplace(broker, client_.shared().shared_from_this()).first->second;
  const wire::FetchLimits limits = limits_for(link, brokers);
  const auto fail = [this, request](const std::string&) {
    for (auto& [name, cursor] : cursors_) {
      if (cursor.request == request && cursor.asked_replica) back_off(cursor);
    }
  };
  client_.send(broker, link.session.request(*client_.address(broker), partitions, limits),
               limits.wait + timeout_, std::move(take), fail);
}

// A size that the settings give does not grow.
wire::FetchLimits Fetcher::limits_for(const Link& link, std::size_t brokers) const {
  wire::FetchLimits limits = limits_;
  const std::int64_t size = link.size.bytes();
  const auto share = static_cast<std::int64_t>(max_queued_bytes_ / 2 / brokers);
  const std::int64_t total =
      limits.max_bytes < 0 ? std::clamp(share, size, kLargestFetch) : limits.max_bytes;
  limits.max_bytes = static_cast<std::int32_t>(std::min(total, read_limit_.fetch_bytes(brokers)));
  if (limits.partition_bytes < 0) limits.partition_bytes = static_cast<std::int32_t>(size);
  return limits;
}

// The brokers whose fetches have grown share twice the queue's limit.
void Fetcher::resize(Link& link, const FetchSize::Outcome& outcome) const {
  const auto others = std::ranges::count_if(links_, [&](const auto& entry) {
    return &entry.second != &link && entry.second.size.bytes() > FetchSize::kLeastBytes;
  });
  const std::int64_t share = 2 * static_cast<std::int64_t>(max_queued_bytes_) / (others + 1);
  link.size.learn(outcome, std::min(share, kLargestFetch));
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
    cursor.replica_until = clock_.now() + kReplicaLease;
    if (client_.address(cursor.replica) == nullptr) back_off(cursor);
    return false;
  }
  cursor.failing = false;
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
  cursor.fetched_ms = clock_.epoch_ms();
  if (cursor.last_stable && cursor.offset >= cursor.last_stable &&
      cursor.ended_at != cursor.offset) {
    cursor.ended_at = cursor.offset;
    report(entry, Kind::kEnd, cursor.offset);
  }
  return cursor.offset > from;
}

void Fetcher::take_error(Entry& entry, const wire::Status& status) {
  auto& [name, cursor] = entry;
  // A follower's error may not be the leader's, so the leader is asked next.
  if (status.retriable() || cursor.asked_replica) return back_off(cursor);
  if (status.denied()) {
    std::string cause = missing_acl(cluster_, "Read", AclResource::kTopic, name.topic);
    cause.pop_back();
    return report(entry, Kind::kNotAuthorized, 0, std::move(cause));
  }
  const bool outside = status.code == wire::Code::kOffsetOutOfRange;
  // A leader from before the last record's epoch is deposed, and does not know it yet.
  const bool deposed = !cursor.topic_id.empty() && cursor.leader && cursor.leader->epoch >= 0 &&
                       cursor.leader->epoch < cursor.epochs.last_epoch();
  if (outside && deposed) return back_off(cursor);
  report(entry, outside ? Kind::kOutOfRange : Kind::kFailure, 0,
         fmt::format("Kafka at {} answers: {}", cluster_.address(), status.text()));
}

void Fetcher::back_off(Cursor& cursor) {
  cursor.failing = true;
  cursor.replica = -1;
  cursor.backoff_until = clock_.now() + error_backoff_;
  client_.request_update();
}

void Fetcher::report(Entry& entry, Kind kind, std::int64_t offset, std::string cause) {
  auto& [name, cursor] = entry;
  arrivals_.push_back({{kind, name, {}, cursor.epochs, offset, std::move(cause)}});
  if (kind != Kind::kEnd && kind != Kind::kGap) cursor.started = false;
}

}  // namespace weir::kafka
