#include "connectors/kafka/base/delivery.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

InFlight amount_of(std::span<const Record> records) {
  InFlight amount{.records = std::ssize(records)};
  for (const Record& record : records) amount.bytes += payload_size(record);
  return amount;
}

// It has the very same views, so its bytes need no comparing.
bool is_untouched(const Record& sent, const Record& read) {
  const auto same = [](const auto& one, const auto& other) {
    return one.data() == other.data() && one.size() == other.size();
  };
  const auto same_bytes = [&](const Bytes& one, const Bytes& other) {
    return one && other ? same(*one, *other) : !one && !other;
  };
  return sent.timestamp_ms == read.timestamp_ms && same_bytes(sent.key, read.key) &&
         same_bytes(sent.value, read.value) && same(sent.headers, read.headers);
}

// A handler's own 0 means now, but the source's is a time like any other.
bool asks_for_now(const Record& sent, std::span<const Record> read) {
  if (sent.timestamp_ms != 0) return false;
  const auto source = std::ranges::lower_bound(read, sent.offset, {}, &Record::offset);
  return source == read.end() || source->offset != sent.offset || source->timestamp_ms != 0;
}

}  // namespace

Delivery::Delivery(TaskParts& parts, RecordHandler& handler, std::function<void()> wake)
    : parts_(parts), handler_(handler), wake_(std::move(wake)), flow_(parts.settings.flow) {}

std::size_t Delivery::dispatch(Partitions::value_type& entry, const Run& run, Instant now) {
  Ledger& ledger = entry.second.ledger;
  auto records = run.records.first(flow_.admit(ledger, run.records, now));
  run_ = &run;
  current_ = &entry;
  now_ = now;
  sent_ = {};
  refusal_.reset();
  handler_.handle(records, *this);

  if (refusal_) {
    const auto refused = std::ranges::lower_bound(records, refusal_->first, {}, &Record::offset);
    records = {records.begin(), refused};
  }
  ledger.read_to(refusal_ ? refusal_->first : records.back().offset + 1, now);
  if (sent_.records > 0) {
    flow_.sent(ledger, sent_, now);
  } else {
    parts_.metrics.record(Measure::kBytes, amount_of(records).bytes);
  }
  if (refusal_) fail(entry, {.cause = refusal_->second, .retriable = false}, now);
  return records.size();
}

void Delivery::open() {
  if (sender_) return;
  sender_ = parts_.context.transport(parts_.stream.transport_name).open(parts_.stream, wake_);
}

void Delivery::expect(Partition& partition) {
  if (partition.destination_topic.empty() || std::exchange(partition.expected, true)) return;
  open();
  if (BatchSender* sender = batches()) {
    sender->expect(partition.destination_topic, partition.stamp.destination_topic_id,
                   partition.stamp.placements.ends);
  }
}

void Delivery::forget_acknowledged() {
  confirmed_.clear();
  if (BatchSender* sender = batches()) sender->forget_acknowledged();
}

void Delivery::send(std::span<const Record> records) {
  if (records.empty()) return;
  open();
  Partition& partition = current_->second;
  expect(partition);
  if (!partition.lane) {
    partition.lane = Lane{++lanes_opened_};
    lanes_[*partition.lane] = current_;
  }
  const InFlight amount = amount_of(records);
  partition.ledger.sent(records.front().offset, amount, now_);
  sent_.records += amount.records;
  sent_.bytes += amount.bytes;
  BatchSender* sender = batches();
  const bool whole = run_->packed && std::ranges::equal(records, run_->records, is_untouched);
  const auto needs_time = [&](const Record& each) { return asks_for_now(each, run_->records); };
  if (sender == nullptr || (!whole && std::ranges::any_of(records, needs_time))) {
    return sender_->send(*partition.lane, records);
  }
  sender->send_copies(*partition.lane, records, {run_->codec, whole ? &*run_->packed : nullptr});
}

void Delivery::refuse(std::int64_t offset, std::string cause) {
  if (!refusal_) refusal_.emplace(offset, std::move(cause));
}

Delivery::Reports Delivery::collect(Instant now) {
  busy_ = false;
  if (!sender_) return {};
  const std::vector<LaneProgress> all_progress = sender_->progress();
  DestinationNews news = batches() != nullptr ? batches()->take_news() : DestinationNews{};
  for (const Receipt& receipt : news.receipts) {
    const auto found = lanes_.find(receipt.lane);
    if (found == lanes_.end() || found->second->second.destination_topic.empty()) continue;
    found->second->second.stamp.placements.add(receipt);
  }
  news.confirmed.merge(confirmed_);
  confirmed_ = std::move(news.confirmed);
  for (const Truncation& each : news.truncations) confirmed_.erase(each.partition);

  Reports reports{.truncations = std::move(news.truncations)};
  std::int64_t bytes = 0;
  for (const LaneProgress& progress : all_progress) {
    busy_ = true;
    const auto found = lanes_.find(progress.lane);
    if (found == lanes_.end()) continue;
    Partitions::value_type& entry = *found->second;
    Ledger& ledger = entry.second.ledger;
    ledger.delivered({progress.records, progress.bytes}, progress.oldest_pending, now);
    bytes += progress.bytes;
    if (!progress.failure) continue;
    forget(entry.second);
    ledger.rewind();
    if (!progress.failure->cause.empty()) fail(entry, *progress.failure, now);
    reports.rewound.push_back(&entry);
  }
  if (bytes > 0) parts_.metrics.record(Measure::kBytes, bytes);
  return reports;
}

void Delivery::fail(Partitions::value_type& entry, const SendFailure& failure, Instant now) {
  Ledger& ledger = entry.second.ledger;
  const std::string name = entry.first.name();
  const std::int64_t offset = ledger.next().value_or(0);
  std::string error = fmt::format("{} is held at offset {}: {}", name, offset, failure.cause);
  if (!failure.retriable) {
    error += ". To skip the record: " +
             reset_command(parts_.stream.name, entry.first, std::to_string(offset + 1));
  }
  if (error != ledger.error()) parts_.warn(error);
  parts_.metrics.record(Measure::kErrors, 1);
  ledger.fail(std::move(error), failure.retriable, parts_.settings.send_errors, now);
}

void Delivery::review(Partitions& partitions, Instant now) {
  if (!sender_ && !flow_.full()) return;
  if (!confirmed_.empty()) note_confirmed(partitions);
  ledgers_.clear();
  for (auto& [name, partition] : partitions) ledgers_.push_back(&partition.ledger);
  flow_.review(ledgers_, now);
}

void Delivery::note_confirmed(Partitions& partitions) {
  for (auto& [name, partition] : partitions) {
    if (!partition.expected) continue;
    Placements& placements = partition.stamp.placements;
    for (const auto& [index, known] : placements.ends) {
      const auto found = confirmed_.find({partition.destination_topic, index});
      if (found != confirmed_.end()) placements.confirm(index, found->second);
    }
  }
  confirmed_.clear();
}

void Delivery::forget(Partition& partition) {
  if (!partition.lane) return;
  sender_->close(*partition.lane);
  lanes_.erase(*partition.lane);
  partition.lane.reset();
}

}  // namespace weir::kafka
