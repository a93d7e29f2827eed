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
    : parts_(parts), handler_(handler), wake_(std::move(wake)), flow_(parts.settings.flow) {
  if (const auto* copying = dynamic_cast<CopyingHandler*>(&handler)) rules_ = copying->copy_rules();
  if (!rules_.one_to_one) return;
  exact_transport_ =
      dynamic_cast<ExactTransport*>(&parts.context.transport(parts.stream.transport_name));
}

void Delivery::open_lane(Partitions::value_type& entry) {
  entry.second.lane = Lane{++lanes_opened_};
  lanes_[*entry.second.lane] = &entry;
}

void Delivery::open_exact(Partitions::value_type& entry, CopyOrigin origin) {
  if (!exact_) exact_ = exact_transport_->open_exact(parts_.stream, wake_);
  open_lane(entry);
  entry.second.exact.stage = ExactState::Stage::kOpening;
  origin.identical_offsets = rules_.identical_offsets;
  exact_->open(*entry.second.lane, std::move(origin));
}

bool Delivery::takes_packed(const Partition& partition, const CompressedRecords& compressed,
                            Instant now) const {
  return rules_.verbatim && partition.exact.stage == ExactState::Stage::kOpen &&
         flow_.admits_whole(partition.tracker, compressed.count, now) &&
         exact_->writer(*partition.lane).may_pass_on(compressed);
}

std::size_t Delivery::dispatch(Partitions::value_type& entry, const Run& run, Instant now) {
  OffsetTracker& tracker = entry.second.tracker;
  if (run.packed()) {
    const InFlight amount{run.compressed->count, std::ssize(run.compressed->bytes)};
    exact_->writer_to_fill(*entry.second.lane)
        .add(run.first_offset, *run.compressed, amount.bytes, entry.second.metadata.epochs);
    tracker.sent(run.first_offset, amount, now);
    tracker.read_to(run.last_offset + 1, now);
    flow_.sent(tracker, amount, now);
    return run.size();
  }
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
  if (partition.destination_topic.empty() || partition.is_exact() ||
      std::exchange(partition.expected, true)) {
    return;
  }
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
  Partition& partition = current_->second;
  const InFlight amount = amount_of(records);
  partition.tracker.sent(records.front().offset, amount, now_);
  sent_.records += amount.records;
  sent_.bytes += amount.bytes;
  if (partition.is_exact()) {
    PartitionWriter& writer = exact_->writer_to_fill(*partition.lane);
    const LeaderEpochs& epochs = partition.metadata.epochs;
    if (run_->compressed && writer.may_pass_on(*run_->compressed) && is_untouched(records, *run_)) {
      return writer.add(run_->first_offset, *run_->compressed, amount.bytes, epochs);
    }
    return writer.add(records, run_->codec, epochs);
  }
  open();
  expect(partition);
  if (!partition.lane) open_lane(*current_);
  const auto form = batch_sender_ != nullptr ? form_to_pass_on(records, *run_) : std::nullopt;
  if (!form) return sender_->send(*partition.lane, records);
  batch_sender_->send_copies(*partition.lane, records, *form);
}

void Delivery::refuse(std::int64_t offset, std::string cause) {
  if (!refusal_) refusal_.emplace(offset, std::move(cause));
}

void Delivery::collect_exact(Reports& reports) {
  std::int64_t bytes = 0;
  for (CopyProgress& progress : exact_->progress()) {
    busy_ = true;
    bytes += progress.bytes;
    reports.exact.emplace_back(lanes_.at(progress.lane), std::move(progress));
  }
  if (bytes > 0) parts_.metrics.record(Measure::kBytes, bytes);
}

Delivery::Reports Delivery::collect(Instant now) {
  busy_ = false;
  Reports reports;
  if (exact_) collect_exact(reports);
  if (!sender_) return reports;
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

  reports.truncations = std::move(update.truncations);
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
  if (!sender_ && !exact_ && !flow_.full()) return;
  if (!confirmed_.empty()) note_confirmed(partitions);
  trackers_.clear();
  for (auto& [name, partition] : partitions) trackers_.push_back(&partition.tracker);
  flow_.review(trackers_, now);
}

void Delivery::note_confirmed(Partitions& partitions) {
  for (auto& [name, partition] : partitions) {
    if (!partition.expected || partition.is_exact()) continue;
    OffsetMap& offset_map = partition.metadata.offset_map;
    for (const auto& [index, known] : offset_map.ends) {
      const auto found = confirmed_.find({partition.destination_topic, index});
      if (found != confirmed_.end()) offset_map.confirm(index, found->second);
    }
  }
  confirmed_.clear();
}

std::string Delivery::trouble() const {
  if (exact_ && (!sender_ || exact_->busy())) return exact_->trouble();
  return sender_ ? sender_->trouble() : "";
}

void Delivery::forget(Partition& partition) {
  const bool is_exact = std::exchange(partition.exact.stage, ExactState::Stage::kClosed) !=
                        ExactState::Stage::kClosed;
  if (!partition.lane) return;
  is_exact ? exact_->close(*partition.lane) : sender_->close(*partition.lane);
  lanes_.erase(*partition.lane);
  partition.lane.reset();
}

}  // namespace weir::kafka
