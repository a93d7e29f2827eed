#include "connectors/kafka/store/kafka_map.h"

#include <fmt/core.h>

#include <random>

#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kPatience{10'000};
constexpr Millis kBriefly{1'000};

std::string make_nonce() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

Millis time_left(Instant deadline) {
  return std::max(Millis{0}, std::chrono::floor<Millis>(deadline - system_clock().now()));
}

}  // namespace

KafkaMap::KafkaMap(const Cluster& cluster, const StoreSettings& settings, std::string topic_id)
    : cluster_(cluster),
      settings_(settings),
      reader_(cluster, settings.topic, 0, settings.consumer) {
  reader_.read_to_end(kPatience,
                      [this](const Record& record) { log_.apply(record, system_clock().now()); });
  for (const std::string& name : log_.damaged()) {
    log::error(fmt::format("{} in the topic {} fails its checksum; it is left as it is", name,
                           settings_.topic));
  }
  report_unreadable();
  topic_watch_.emplace(cluster_, settings_.topic, std::move(topic_id),
                       [this](Admin& admin, const Metadata& metadata) {
                         if (may_repair_) repair_.advance(admin, metadata);
                       });
  follower_ = std::thread([this] { follow(); });
}

KafkaMap::~KafkaMap() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  progressed_.notify_all();
  reader_.wake();
  follower_.join();
}

std::optional<Stored> KafkaMap::get(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  return log_.get(key, system_clock().now());
}

std::map<std::string, Stored> KafkaMap::scan(std::string_view prefix) const {
  const std::lock_guard lock(mutex_);
  return log_.scan(prefix);
}

bool KafkaMap::has_foreign_records() const {
  const std::lock_guard lock(mutex_);
  return log_.foreign_records() > 0;
}

std::unique_ptr<PersistedMap::Watch> KafkaMap::watch(std::string prefix,
                                                     std::function<void()> changed) {
  return watchers_.add(std::move(prefix), [call = std::move(changed)](auto) { call(); });
}

WriteResult KafkaMap::put(std::string_view key, std::optional<std::string_view> value,
                          Revision expected) {
  // In a new topic of that name, a write would stand beside none of the state that it rests on.
  if (std::string lost = loss(); !lost.empty()) return {.cause = std::move(lost)};
  const Instant deadline = system_clock().now() + kPatience;
  const std::unique_lock writing(writing_, deadline - kBriefly);
  if (!writing) return unknown("an earlier write has not finished");

  const std::string nonce = make_nonce();
  std::unique_lock lock(mutex_);
  const std::optional<Stored> current = log_.get(key);
  if (expected != (current ? current->revision : kAbsent)) return {.outcome = WriteOutcome::kLost};
  const Revision revision = log_.last_revision(key) + 1;
  awaited_nonce_ = nonce;
  awaited_won_.reset();
  lock.unlock();

  try {
    append(encode_write(key, value, revision, nonce, settings_.chunk_bytes), deadline);
  } catch (const std::exception& error) {
    return unknown(error.what());
  }

  lock.lock();
  progressed_.wait_until(lock, deadline, [&] { return awaited_won_.has_value(); });
  // After a long freeze the write that beat this one may be compacted away, so that this one only
  // seems to have won.
  if (!awaited_won_ || system_clock().now() > deadline + kPatience) {
    return unknown(read_error_.empty() ? "the write could not be read back in time" : read_error_);
  }
  const bool won = *awaited_won_;
  lock.unlock();
  collect_garbage();
  if (!won) return {.outcome = WriteOutcome::kLost};
  return {.outcome = WriteOutcome::kWon, .revision = revision};
}

// It always ends in a flush, which drops what it cannot send. A record left in the queue would take
// effect whenever Kafka came back, long after its writer was told that it had failed.
void KafkaMap::append(const std::vector<StateRecord>& records, Instant deadline) {
  if (!producer_) {
    // The topic's limit is on a batch, so chunks must not share one.
    const Properties own{{"linger.ms", "0"}, {"batch.size", std::to_string(settings_.chunk_bytes)}};
    producer_.emplace(cluster_, overlay(own, settings_.producer));
  }
  for (const StateRecord& record : records) {
    // A manifest must never arrive without its chunks.
    if (records.size() > 1 && &record == &records.back()) producer_->flush(time_left(deadline));
    producer_->send(
        {.topic = settings_.topic, .partition = 0, .key = record.key, .value = record.value});
  }
  producer_->flush(time_left(deadline));
}

void KafkaMap::collect_garbage() {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> keys = log_.garbage(system_clock().epoch_ms());
  lock.unlock();
  try {
    for (const std::string& key : keys) {
      producer_->send({.topic = settings_.topic, .partition = 0, .key = key});
    }
    producer_->flush(kBriefly);
  } catch (const std::exception& error) {
    // They stay on the list until their tombstones are read, so the next write tries again.
    log::debug(fmt::format("cannot tidy the topic {}: {}", settings_.topic, error.what()));
  }
}

WriteResult KafkaMap::unknown(std::string_view cause) const {
  if (std::string lost = loss(); !lost.empty()) return {.cause = std::move(lost)};
  return {.outcome = WriteOutcome::kUnknown,
          .cause = fmt::format("cannot write to the state topic {} on {}: {}", settings_.topic,
                               cluster_.address(), cause)};
}

void KafkaMap::sync() {
  if (const std::string lost = loss(); !lost.empty()) throw RetriableError(lost);
  std::unique_lock lock(mutex_);
  const std::int64_t ticket = ++syncs_asked_;
  reader_.wake();
  if (progressed_.wait_for(lock, kPatience, [&] { return syncs_done_ >= ticket; })) return;
  throw RetriableError(fmt::format("cannot read the state topic {} on {}: {}", settings_.topic,
                                   cluster_.address(),
                                   read_error_.empty() ? "no answer in time" : read_error_));
}

void KafkaMap::follow() {
  const PartitionReader::Sink sink = [this](const Record& record) { apply(record); };
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (!loss().empty()) {  // What is in memory stays as it was, to be saved.
      progressed_.wait_for(lock, kBriefly, [&] { return stopping_; });
      continue;
    }
    const std::int64_t asked = syncs_asked_;
    const bool syncing = asked > syncs_done_;
    lock.unlock();
    std::string error;
    try {
      syncing ? reader_.read_to_end(kPatience / 2, sink) : reader_.poll(kPatience, sink);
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
      progressed_.wait_for(lock, kBriefly, [&] { return stopping_; });
    }
  }
}

void KafkaMap::apply(const Record& record) {
  std::unique_lock lock(mutex_);
  const auto decision = log_.apply(record, system_clock().now());
  if (!decision) return;
  if (decision->nonce == awaited_nonce_ && !awaited_won_) awaited_won_ = decision->won;
  lock.unlock();
  progressed_.notify_all();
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
