#include "connectors/kafka/store/kafka_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kTimeout{10'000};
constexpr Millis kShutdownTimeout{5'000};
constexpr Millis kShortWait{1'000};
constexpr Millis kDeadlineCheckInterval{100};

std::uint64_t random_number() {
  std::random_device random;
  return std::uint64_t{random()} << 32 | random();
}

}  // namespace

KafkaMap::KafkaMap(const Cluster& cluster, const StoreSettings& settings, std::string topic_id)
    : cluster_(cluster),
      settings_(settings),
      reader_(cluster, settings.topic, 0, settings.consumer) {
  reader_.read_to_end(kTimeout, [this](const Record& record) { apply(record); });
  MutexLock lock(mutex_);
  for (const std::string& name : log_.damaged()) {
    log::error(fmt::format("{} in the topic {} fails its checksum; it is left as it is", name,
                           settings_.topic));
  }
  report_unreadable();
  lock.unlock();
  topic_watch_.emplace(cluster_, settings_, std::move(topic_id),
                       [this](Admin& admin, const Metadata& metadata) {
                         write_tombstones();
                         if (may_repair_) repair_.advance(admin, metadata);
                       });
  follower_ = std::thread([this] { follow(); });
}

KafkaMap::~KafkaMap() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  progressed_.notify_all();
  reader_.wake();
  follower_.join();
  if (loss().empty()) write_tombstones();
}

std::optional<Stored> KafkaMap::get(std::string_view key) const {
  const MutexLock lock(mutex_);
  return log_.get(key, system_clock().now());
}

std::map<std::string, Stored> KafkaMap::scan(std::string_view prefix) const {
  const MutexLock lock(mutex_);
  return log_.scan(prefix);
}

bool KafkaMap::has_foreign_records() const {
  const MutexLock lock(mutex_);
  return log_.foreign_records() > 0;
}

std::unique_ptr<PersistedMap::Watch> KafkaMap::watch(std::string prefix,
                                                     std::function<void()> changed) {
  return watch_keys(std::move(prefix), [call = std::move(changed)](auto) { call(); });
}

std::unique_ptr<PersistedMap::Watch> KafkaMap::watch_keys(std::string prefix, KeyChanged changed) {
  return watchers_.add(std::move(prefix), std::move(changed));
}

WriteResult KafkaMap::put(std::string_view key, std::optional<std::string_view> value,
                          Revision expected) {
  const Write write{std::string(key), std::optional<std::string>(value), expected};
  return put_all({&write, 1}).front();
}

std::vector<WriteResult> KafkaMap::put_all(std::span<const Write> writes) {
  WriteCall call{.writes = writes,
                 .began = system_clock().now(),
                 .results = std::vector<WriteResult>(writes.size()),
                 .undecided = writes.size()};
  // In a new topic of that name, a write would stand beside none of the state that it rests on.
  if (loss().empty()) await_outcomes(call);
  if (call.undecided == 0) return std::move(call.results);
  const MutexLock lock(mutex_);
  const std::string cause = unknown_cause(call);
  for (WriteResult& result : call.results) {
    if (result.outcome != WriteOutcome::kUnknown) continue;
    result.cause = cause;
    result.refused = call.failure && !call.failure->retriable;
  }
  return std::move(call.results);
}

void KafkaMap::await_outcomes(WriteCall& call) {
  MutexLock lock(mutex_);
  queued_.push_back(&call);
  while (call.undecided > 0 && !call.failure) {
    // A write is not begun when it has too little time left to be confirmed.
    const Instant deadline = deadline_of(call.began) - (call.batch == 0 ? kShortWait : Millis{0});
    if (system_clock().now() >= deadline) break;
    if (sending_ || queued_.empty() || queued_.front() != &call) {
      progressed_.wait_until(lock, deadline);
      continue;
    }
    const Batch batch = take_batch();
    sending_ = true;
    lock.unlock();
    const std::optional<SendFailure> failure = append(batch);
    lock.lock();
    sending_ = false;
    if (!failure) {
      tombstones_due_ = true;
    } else {
      for (const auto& [nonce, write] : awaited_) {
        if (write.call->batch == call.batch) write.call->failure = failure;
      }
    }
    progressed_.notify_all();
  }
  std::erase(queued_, &call);
  for (const std::string& nonce : call.nonces) awaited_.erase(nonce);
  if (call.undecided == 0) return;
  if (shutdown_began_ && system_clock().now() >= deadline_of(call.began)) given_up_ = true;
  progressed_.notify_all();
}

// A batch ends at the deadline of its oldest call, so much later calls wait for the next one.
KafkaMap::Batch KafkaMap::take_batch() {
  Batch batch{.began = queued_.front()->began};
  ++batches_;
  for (; !queued_.empty() && queued_.front()->began < batch.began + kShortWait;
       queued_.pop_front()) {
    add_to_batch(*queued_.front(), batch);
  }
  return batch;
}

void KafkaMap::add_to_batch(WriteCall& call, Batch& batch) {
  call.batch = batches_;
  const std::uint64_t first_nonce = random_number();
  for (std::size_t at = 0; at < call.writes.size(); ++at) {
    const Write& write = call.writes[at];
    if (write.expected != log_.revision(write.key)) {
      call.results[at].outcome = WriteOutcome::kLost;
      --call.undecided;
      continue;
    }
    const std::string& nonce = call.nonces.emplace_back(fmt::format("{:016x}", first_nonce + at));
    const Revision revision = log_.last_revision(write.key) + 1;
    awaited_[nonce] = {&call, at, revision};
    std::vector<StateRecord> records =
        encode_write(write.key, write.value, revision, nonce, settings_.chunk_bytes);
    batch.records.push_back(std::move(records.back()));
    std::move(records.begin(), records.end() - 1, std::back_inserter(batch.chunks));
  }
}

std::optional<SendFailure> KafkaMap::append(const Batch& batch) {
  try {
    if (!producer_) {
      // The topic's limit is on a record batch, so chunks must not share one.
      const Properties own{{"batch.size", std::to_string(settings_.chunk_bytes)}};
      producer_.emplace(cluster_, overlay(own, settings_.producer));
    }
    // A manifest must never arrive without its chunks.
    for (const std::vector<StateRecord>* records : {&batch.chunks, &batch.records}) {
      for (const StateRecord& record : *records) {
        producer_->send(
            {.topic = settings_.topic, .partition = 0, .key = record.key, .value = record.value});
      }
      if (!records->empty()) flush(batch.began);
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return SendFailure{error.what(), dynamic_cast<const RetriableError*>(&error) != nullptr};
  }
}

// Drops what is unsent at the deadline. A record left in the producer's queue would take effect
// whenever Kafka came back, long after its writer was told that it had failed.
void KafkaMap::flush(Instant began) {
  while (!producer_->await_delivery(kDeadlineCheckInterval)) {
    const MutexLock lock(mutex_);
    if (system_clock().now() >= deadline_of(began)) break;
  }
  producer_->flush(Millis{0});
}

Instant KafkaMap::deadline_of(Instant began) const {
  if (given_up_) return began;
  if (!shutdown_began_) return began + kTimeout;
  return std::min(began + kTimeout, std::max(began, *shutdown_began_) + kShutdownTimeout);
}

std::string KafkaMap::unknown_cause(const WriteCall& call) const {
  if (std::string lost = loss(); !lost.empty()) return lost;
  std::string cause = call.failure ? call.failure->cause : "";
  if (cause.empty() && call.batch == 0) {
    cause = given_up_ ? "the host is stopping, and an earlier write has timed out"
                      : "an earlier write has not finished";
  }
  if (cause.empty())
    cause = read_error_.empty() ? "the write was not confirmed in time" : read_error_;
  return fmt::format("cannot write to the {} {} on {}: {}", settings_.noun, settings_.topic,
                     cluster_.address(), cause);
}

void KafkaMap::begin_shutdown() {
  const MutexLock lock(mutex_);
  if (!shutdown_began_) shutdown_began_ = system_clock().now();
  progressed_.notify_all();
}

// For the records that writes have superseded. It is no part of a write, which would then take two
// round trips. After a failure the keys stay on the list, and follow the next write.
void KafkaMap::write_tombstones() {
  MutexLock lock(mutex_);
  if (!tombstones_due_ || given_up_) return;
  if (!progressed_.wait_for(lock, kShortWait, [&]() REQUIRES(mutex_) { return !sending_; })) return;
  tombstones_due_ = !awaited_.empty();  // What these supersede is not yet known.
  const std::vector<std::string> keys = log_.garbage(system_clock().epoch_ms());
  if (keys.empty()) return;
  sending_ = true;
  lock.unlock();
  try {
    for (const std::string& key : keys) {
      producer_->send({.topic = settings_.topic, .partition = 0, .key = key});
    }
    producer_->flush(kShortWait);
  } catch (const std::exception& error) {
    log::debug(
        fmt::format("cannot write tombstones to the topic {}: {}", settings_.topic, error.what()));
  }
  lock.lock();
  sending_ = false;
  progressed_.notify_all();
}

void KafkaMap::sync() {
  if (const std::string lost = loss(); !lost.empty()) throw RetriableError(lost);
  const Instant began = system_clock().now();
  MutexLock lock(mutex_);
  const std::int64_t number = ++syncs_asked_;
  reader_.wake();
  while (syncs_done_ < number) {
    if (system_clock().now() >= deadline_of(began)) {
      throw RetriableError(fmt::format("cannot read the {} {} on {}: {}", settings_.noun,
                                       settings_.topic, cluster_.address(),
                                       read_error_.empty() ? "no answer in time" : read_error_));
    }
    progressed_.wait_until(lock, deadline_of(began));
  }
}

void KafkaMap::follow() {
  const PartitionReader::Sink sink = [this](const Record& record) { apply(record); };
  MutexLock lock(mutex_);
  while (!stopping_) {
    if (!loss().empty()) {  // What is in memory stays as it was, to be saved.
      progressed_.wait_for(lock, kShortWait, [&]() REQUIRES(mutex_) { return stopping_; });
      continue;
    }
    const std::int64_t asked = syncs_asked_;
    const bool syncing = asked > syncs_done_;
    lock.unlock();
    std::string error;
    try {
      syncing ? reader_.read_to_end(kTimeout / 2, sink) : reader_.poll(kTimeout, sink);
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    lock.lock();
    report_unreadable();
    if (!error.empty() && error != read_error_) log::warning(error);
    read_error_ = error;
    if (error.empty()) {
      syncs_done_ = asked;
      progressed_.notify_all();
    } else {
      progressed_.wait_for(lock, kShortWait, [&]() REQUIRES(mutex_) { return stopping_; });
    }
  }
}

void KafkaMap::apply(const Record& record) {
  MutexLock lock(mutex_);
  const Instant now = system_clock().now();
  const auto decision = log_.apply(record, now);
  if (!decision) return;
  bool call_decided = false;
  if (const auto awaited = awaited_.extract(decision->nonce)) {
    const AwaitedWrite& write = awaited.mapped();
    // After a long freeze the write that beat this one may be compacted away, so that this one only
    // seems to have won.
    if (now < write.call->began + 2 * kTimeout) {
      write.call->results[write.index] =
          decision->won ? WriteResult{.outcome = WriteOutcome::kWon, .revision = write.revision}
                        : WriteResult{.outcome = WriteOutcome::kLost};
      call_decided = --write.call->undecided == 0;
    }
  }
  lock.unlock();
  if (call_decided) progressed_.notify_all();
  if (decision->won) watchers_.notify(decision->name);
}

void KafkaMap::report_unreadable() {
  if (newer_reported_ || log_.newer_records() == 0) return;
  newer_reported_ = true;
  log::warning(fmt::format(
      "the topic {} has records from a newer weir. They are left alone; upgrade to read them",
      settings_.topic));
}

}  // namespace weir::kafka
