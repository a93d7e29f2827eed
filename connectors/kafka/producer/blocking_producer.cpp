#include "connectors/kafka/producer/blocking_producer.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/producer/kafka_sender.h"

namespace weir::kafka {

BlockingProducer::BlockingProducer(const Cluster& cluster, const Properties& overrides)
    : cluster_{cluster.brokers, overlay(cluster.client, overrides)},
      shared_(ClusterClient::shared(cluster_)) {}

void BlockingProducer::send(const Record& record) {
  if (!sender_) {
    const SenderOptions options{.limits = [](std::string_view) { return std::nullopt; },
                                .linger = Millis{0}};
    sender_ = make_kafka_sender(shared_, cluster_, options, [this] { wakeup_.notify(); });
  }
  topic_ = record.topic;
  sender_->send(Lane{}, {&record, 1});
  ++unacknowledged_;
}

bool BlockingProducer::await_delivery(Millis timeout) {
  const Clock& clock = shared_->clock();
  const Instant deadline = clock.now() + timeout;
  while (unacknowledged_ > 0 && !failure_) {
    for (const LaneProgress& progress : sender_->progress()) {
      unacknowledged_ -= progress.records;
      failure_ = progress.failure;
    }
    // The offsets that records got are of no interest here, and must not pile up.
    (void)sender_->take_update();
    if (unacknowledged_ == 0 || failure_) break;
    if (clock.now() >= deadline) return false;
    wakeup_.wait(deadline - clock.now());
  }
  return true;
}

void BlockingProducer::flush(Millis timeout) {
  if (!await_delivery(timeout)) failure_ = {"no acknowledgement in time; " + sender_->trouble()};
  if (!failure_) return;
  const SendFailure failure = *std::exchange(failure_, std::nullopt);
  sender_.reset();
  unacknowledged_ = 0;
  const std::string message = fmt::format("cannot write to topic {}: {}.", topic_, failure.cause);
  if (failure.retriable) throw RetriableError(message);
  throw std::runtime_error(message);
}

}  // namespace weir::kafka
