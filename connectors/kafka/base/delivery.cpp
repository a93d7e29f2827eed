#include "connectors/kafka/base/delivery.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/base/pass_through.h"

namespace weir::kafka {
namespace {

InFlight amount_of(std::span<const Record> records) {
  InFlight amount{.records = std::ssize(records)};
  for (const Record& record : records) amount.bytes += payload_size(record);
  return amount;
}

}  // namespace

Delivery::Delivery(TaskParts& parts, RecordHandler& handler, std::function<void()> wake)
    : parts_(parts), handler_(handler), wake_(std::move(wake)), flow_(parts.settings.flow) {}

std::size_t Delivery::dispatch(Partitions::value_type& entry, const Run& run, Instant now) {
  OffsetTracker& tracker = entry.second.tracker;
  auto records = run.records.first(flow_.admit(tracker, run.records, now));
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
  tracker.read_to(refusal_ ? refusal_->first : records.back().offset + 1, now);
  if (sent_.records > 0) {
    flow_.sent(tracker, sent_, now);
  } else {
    parts_.metrics.record(Measure::kBytes, amount_of(records).bytes);
  }
  if (refusal_) fail(entry, {.cause = refusal_->second, .retriable = false}, now);
  return records.size();
}

void Delivery::open() {
  if (sender_) return;
  sender_ = parts_.context.transport(parts_.stream.transport_name).open(parts_.stream, wake_);
  batch_sender_ = dynamic_cast<BatchSender*>(sender_.get());
}

void Delivery::expect(Partition& partition) {
  if (partition.destination_topic.empty() || std::exchange(partition.expected, true)) return;
  open();
  if (batch_sender_ != nullptr) {
    batch_sender_->expect(partition.destination_topic, partition.metadata.destination_topic_id,
                          partition.metadata.offset_map.ends);
  }
}

void Delivery::forget_acknowledged() {
  confirmed_.clear();
  if (batch_sender_ != nullptr) batch_sender_->forget_acknowledged();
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
  partition.tracker.sent(records.front().offset, amount, now_);
  sent_.records += amount.records;
  sent_.bytes += amount.bytes;
  const auto form = batch_sender_ != nullptr ? form_to_pass_on(records, *run_) : std::nullopt;
  if (!form) return sender_->send(*partition.lane, records);
  batch_sender_->send_copies(*partition.lane, records, *form);
}

void Delivery::refuse(std::int64_t offset, std::string cause) {
  if (!refusal_) refusal_.emplace(offset, std::move(cause));
}

Delivery::Reports Delivery::collect(Instant now) {
  busy_ = false;
  if (!sender_) return {};
  const std::vector<LaneProgress> all_progress = sender_->progress();
  DestinationUpdate update =
      batch_sender_ != nullptr ? batch_sender_->take_update() : DestinationUpdate{};
  for (const Receipt& receipt : update.receipts) {
    const auto found = lanes_.find(receipt.lane);
    if (found == lanes_.end() || found->second->second.destination_topic.empty()) continue;
    found->second->second.metadata.offset_map.add(receipt);
  }
  update.confirmed.merge(confirmed_);
  confirmed_ = std::move(update.confirmed);
  for (const Truncation& each : update.truncations) confirmed_.erase(each.partition);

  Reports reports{.truncations = std::move(update.truncations)};
  std::int64_t bytes = 0;
  for (const LaneProgress& progress : all_progress) {
    busy_ = true;
    const auto found = lanes_.find(progress.lane);
    if (found == lanes_.end()) continue;
    Partitions::value_type& entry = *found->second;
    OffsetTracker& tracker = entry.second.tracker;
    tracker.delivered({progress.records, progress.bytes}, progress.oldest_pending, now);
    bytes += progress.bytes;
    if (!progress.failure) continue;
    forget(entry.second);
    tracker.rewind();
    if (!progress.failure->cause.empty()) fail(entry, *progress.failure, now);
    reports.rewound.push_back(&entry);
  }
  if (bytes > 0) parts_.metrics.record(Measure::kBytes, bytes);
  return reports;
}

void Delivery::fail(Partitions::value_type& entry, const SendFailure& failure, Instant now) {
  OffsetTracker& tracker = entry.second.tracker;
  const std::string name = entry.first.name();
  const std::int64_t offset = tracker.next().value_or(0);
  std::string error = fmt::format("{} is held at offset {}: {}", name, offset, failure.cause);
  if (!failure.retriable) {
    error += ". To skip the record: " +
             reset_command(parts_.stream.name, entry.first, std::to_string(offset + 1));
  }
  if (error != tracker.error()) parts_.warn(error);
  parts_.metrics.record(Measure::kErrors, 1);
  tracker.fail(std::move(error), failure.retriable, parts_.settings.send_errors, now);
}

void Delivery::review(Partitions& partitions, Instant now) {
  if (!sender_ && !flow_.full()) return;
  if (!confirmed_.empty()) note_confirmed(partitions);
  trackers_.clear();
  for (auto& [name, partition] : partitions) trackers_.push_back(&partition.tracker);
  flow_.review(trackers_, now);
}

void Delivery::note_confirmed(Partitions& partitions) {
  for (auto& [name, partition] : partitions) {
    if (!partition.expected) continue;
    OffsetMap& offset_map = partition.metadata.offset_map;
    for (const auto& [index, known] : offset_map.ends) {
      const auto found = confirmed_.find({partition.destination_topic, index});
      if (found != confirmed_.end()) offset_map.confirm(index, found->second);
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
