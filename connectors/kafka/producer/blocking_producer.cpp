#include "connectors/kafka/producer/blocking_producer.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/producer/kafka_sender.h"
#include "connectors/kafka/producer/partitioner.h"

namespace weir::kafka {
namespace {

// Less than this waits for flush(), and so goes in as few batches as can be.
constexpr std::int64_t kGatheredBytes = 2 << 20;
constexpr Millis kFullQueueTimeout{30'000};

}  // namespace

BlockingProducer::BlockingProducer(const Cluster& cluster, const Properties& overrides)
    : cluster_{cluster.brokers, overlay(cluster.client, overrides)},
      shared_(ClusterClient::shared(cluster_)),
      queue_bytes_(std::int64_t{1024} *
                   number_setting(cluster_, {"queue.buffering.max.kbytes"}, 65'536)) {}

void BlockingProducer::send(const Record& record) {
  if (failure_) return;  // Nothing may follow a record that is missing.
  if (!sender_) {
    const SenderOptions options{.limits = [](std::string_view) { return std::nullopt; },
                                .partitioner = partitioner_named(cluster_.setting("partitioner")),
                                .linger = Millis{0}};
    sender_ = make_kafka_sender(shared_, cluster_, options, [this] { wakeup_.notify(); });
  }
  if (topic_ != record.topic) topic_ = record.topic;
  sender_->send(Lane{}, {&record, 1});
  const auto bytes = static_cast<std::int64_t>(payload_size(record));
  ++unacknowledged_;
  unacknowledged_bytes_ += bytes;
  gathered_bytes_ += bytes;
  if (gathered_bytes_ < kGatheredBytes) return;
  if (!await(kFullQueueTimeout, [&] { return unacknowledged_bytes_ <= queue_bytes_; })) {
    failure_ = {"its queue stays full; " + sender_->trouble()};
  }
}

void BlockingProducer::take_progress() {
  gathered_bytes_ = 0;
  for (const LaneProgress& progress : sender_->progress()) {
    unacknowledged_ -= progress.records;
    unacknowledged_bytes_ -= progress.bytes;
    failure_ = progress.failure;
  }
  // The offsets that records got are of no interest here, and must not pile up.
  (void)sender_->take_update();
}

bool BlockingProducer::await(Millis timeout, const std::function<bool()>& is_enough) {
  const Clock& clock = shared_->clock();
  const Instant deadline = clock.now() + timeout;
  while (unacknowledged_ > 0 && !failure_) {
    take_progress();
    if (is_enough() || failure_) break;
    if (clock.now() >= deadline) return false;
    wakeup_.wait(deadline - clock.now());
  }
  return true;
}

bool BlockingProducer::await_delivery(Millis timeout) {
  return await(timeout, [&] { return unacknowledged_ == 0; });
}

void BlockingProducer::flush(Millis timeout) {
  if (!await_delivery(timeout)) failure_ = {"no acknowledgement in time; " + sender_->trouble()};
  if (!failure_) return;
  SendFailure failure = *std::exchange(failure_, std::nullopt);
  if (failure.cause.empty()) failure.cause = "it was made anew, with fewer partitions";
  sender_.reset();
  unacknowledged_ = unacknowledged_bytes_ = gathered_bytes_ = 0;
  const std::string message = fmt::format("cannot write to topic {}: {}.", topic_, failure.cause);
  if (failure.retriable) throw RetriableError(message);
  throw std::runtime_error(message);
}

}  // namespace weir::kafka
