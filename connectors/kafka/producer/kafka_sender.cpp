#include "connectors/kafka/producer/kafka_sender.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/net/network_client.h"
#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/producer/producer_settings.h"
#include "connectors/kafka/producer/truncation_detector.h"
#include "connectors/kafka/protocol/requests.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using wire::Code;

class KafkaSender final : public BatchSender {
 public:
  KafkaSender(std::shared_ptr<ClusterClient> shared, Cluster cluster, SenderOptions options,
              std::function<void()> wake);

  void send(Lane lane, std::span<const Record> records) override {
    add(lane, records, {}, client_.clock().epoch_ms());
  }
  void send_copies(Lane lane, std::span<const Record> records, const SourceForm& form) override {
    add(lane, records, form, 0);
  }
  void expect(const std::string& topic, const std::string& topic_id,
              const std::map<std::int32_t, Acknowledged>& earlier) override {
    truncations_.expect(topic, topic_id, earlier);
    if (!std::exchange(changed_, true)) wake_();
  }
  void forget_acknowledged() override { truncations_.forget(); }
  void confirm_now() override {
    truncations_.confirm_now();
    changed_ = true;
    wake_();
  }
  [[nodiscard]] bool is_confirmed() const override { return truncations_.is_confirmed(); }
  DestinationUpdate take_update() override { return std::exchange(truncations_.update(), {}); }
  std::vector<LaneProgress> progress() override;
  void close(Lane lane) override {
    accumulator_.close(lane);
    changed_ = true;
  }
  [[nodiscard]] std::string trouble() const override;

 private:
  void add(Lane lane, std::span<const Record> records, const SourceForm& form, std::int64_t now_ms);
  [[nodiscard]] BatchRules rules();
  void follow_metadata();
  void send_requests();
  [[nodiscard]] std::optional<std::int32_t> route(PartitionQueue& queue, Instant now);
  [[nodiscard]] bool has_producer_id(PartitionQueue& queue);
  void request_producer_id(std::int32_t broker, PartitionQueue& queue, Instant now);
  void serve(std::int32_t broker, std::span<PartitionQueue*> queues, Instant now);
  void produce(std::int32_t broker, std::vector<PartitionQueue*> queues);
  void take_outcome(PartitionQueue& queue, const wire::Result<std::int64_t>& outcome);
  void give_up(PartitionQueue& queue, const wire::Status& status);
  [[nodiscard]] std::string describe(const PartitionQueue& queue, const wire::Status& status);

  const Cluster cluster_;
  const SenderOptions options_;
  const std::function<void()> wake_;
  BatchLimits limits_{cluster_, options_.limits};
  const Millis timeout_{number_setting(cluster_, {"socket.timeout.ms"}, 60'000)};
  const Millis retry_backoff_{number_setting(cluster_, {"retry.backoff.ms"}, 100)};

  RecordAccumulator accumulator_;
  std::optional<ProducerSequence> identity_;
  bool requesting_id_ = false;
  std::string cluster_id_;
  std::uint64_t version_ = 0;
  std::uint64_t requests_ = 0;
  std::vector<PartitionQueue*> waiting_;
  bool changed_ = false;

  NetworkClient client_;
  TruncationDetector truncations_{client_};
};

KafkaSender::KafkaSender(std::shared_ptr<ClusterClient> shared, Cluster cluster,
                         SenderOptions options, std::function<void()> wake)
    : cluster_(std::move(cluster)),
      options_(std::move(options)),
      wake_(std::move(wake)),
      accumulator_(rules()),
      client_(std::move(shared), cluster_, {.interval = metadata_max_age(cluster_, 10s)}, wake_) {}

BatchRules KafkaSender::rules() {
  BatchRules rules = batch_rules(cluster_);
  rules.place = options_.partitioner;
  rules.max_bytes = [this](const std::string& topic) { return limits_.batch_bytes(topic); };
  return rules;
}

void KafkaSender::add(Lane lane, std::span<const Record> records, const SourceForm& form,
                      std::int64_t now_ms) {
  accumulator_.add(lane, records, form, now_ms);
  // They go with the next progress(), together with all that comes before it.
  if (!std::exchange(changed_, true)) wake_();
}

std::vector<LaneProgress> KafkaSender::progress() {
  const bool any_event = client_.poll();
  if (std::exchange(changed_, false) || any_event) {
    follow_metadata();
    send_requests();
  }
  std::vector<LaneProgress> update = accumulator_.progress();
  if (changed_) wake_();
  return update;
}

void KafkaSender::follow_metadata() {
  if (std::exchange(version_, client_.version()) == client_.version()) return;
  // Another cluster may have given the same id to another producer.
  if (std::exchange(cluster_id_, client_.cluster_id()) != client_.cluster_id()) identity_.reset();
  for (const auto& [name, known] : client_.metadata().topics) {
    std::vector<std::int32_t> led;
    for (const PartitionMetadata& partition : known->partitions) {
      if (partition.leader) led.push_back(partition.index);
    }
    accumulator_.set_partitions(name, static_cast<std::int32_t>(known->partitions.size()),
                                std::move(led));
  }
  // A deposed leader may never answer. The new one knows the batch if it has arrived.
  for (PartitionQueue* queue : waiting_) {
    const auto leader = client_.leader(queue->to);
    if (leader && leader->broker != queue->in_flight_to) queue->in_flight_to.reset();
  }
}

void KafkaSender::send_requests() {
  const Instant now = client_.clock().now();
  waiting_ = accumulator_.filled();
  truncations_.ask(now);
  std::map<std::int32_t, std::vector<PartitionQueue*>> shares;
  for (PartitionQueue* queue : waiting_) {
    const auto broker = route(*queue, now);
    if (!broker) continue;
    if (has_producer_id(*queue)) {
      shares[*broker].push_back(queue);
    } else {
      request_producer_id(*broker, *queue, now);
    }
  }
  for (auto& [broker, queues] : shares) {
    std::ranges::sort(queues, {}, &PartitionQueue::request);
    serve(broker, queues, now);
  }
}

std::optional<std::int32_t> KafkaSender::route(PartitionQueue& queue, Instant now) {
  if (queue.in_flight_to || !client_.reached(queue.backoff_until, now)) return std::nullopt;
  if (const auto leader = client_.leader(queue.to)) {
    if (truncations_.may_send(queue.to, *leader)) return leader->broker;
    if (truncations_.was_recreated(queue.to.topic)) {
      queue.last_error = fmt::format("topic {} was made anew", queue.to.topic);
      client_.request_update();
    }
    return std::nullopt;
  }
  client_.request_update(queue.to.topic);
  const wire::Status refusal = client_.topic_error(queue.to.topic);
  if (refusal.permanent()) {
    give_up(queue, refusal);
  } else if (queue.last_error.empty()) {
    queue.last_error = client_.metadata_error();
  }
  return std::nullopt;
}

bool KafkaSender::has_producer_id(PartitionQueue& queue) {
  ProducerSequence& own = queue.producer;
  const bool same_id = identity_ && identity_->producer_id == own.producer_id;
  if (own.epoch < RecordAccumulator::kLastEpoch && (same_id || queue.tried)) return true;
  if (same_id) identity_.reset();
  if (identity_) own = *identity_;
  return identity_.has_value();
}

void KafkaSender::request_producer_id(std::int32_t broker, PartitionQueue& queue, Instant now) {
  if (requesting_id_ || !client_.reached(client_.load(broker).backoff_until, now)) return;
  requesting_id_ = true;
  const auto take = [this, &queue](const auto& reply) {
    wire::Result<ProducerSequence> result;
    try {
      result = reply->read(wire::read_producer_id);
    } catch (const UnsupportedRequest& error) {
      // It writes without an id. One batch at a time keeps the order, but a retry may repeat one.
      log::debug(error.what());
    }
    requesting_id_ = false;
    if (result.status.ok()) {
      identity_ = result.value;
    } else if (result.status.denied() && !queue.batches.empty()) {
      give_up(queue, result.status);
    } else {
      queue.last_error = describe(queue, result.status);
      return retry_backoff_;
    }
    return Millis{};
  };
  const auto fail = [this, &queue](const std::string& cause) {
    requesting_id_ = false;
    queue.last_error = cause;
  };
  client_.send(broker, wire::new_producer_id(), kProducerIdTimeout, take, fail);
}

void KafkaSender::serve(std::int32_t broker, std::span<PartitionQueue*> queues, Instant now) {
  const NetworkClient::Load& load = client_.load(broker);
  while (!queues.empty() && load.requests < kMaxConnections &&
         client_.reached(load.backoff_until, now)) {
    std::size_t count = 0;
    std::size_t bytes = 0;
    bool more_behind = false;
    for (; count < queues.size(); ++count) {
      const std::size_t size = queues[count]->batches.front().size() + kBatchHeaderBytes;
      if (count > 0 &&
          std::cmp_greater(bytes + size, std::min(kLargestRequest, limits_.request_bytes())))
        break;
      bytes += size;
      more_behind |= queues[count]->batches.size() > 1;
    }
    const bool urgent = bytes >= kWorthwhileBytes || (more_behind && load.requests == 0);
    const Millis wait = load.requests > 0 || load.backoff > 0ms ? kSlowRequest : options_.linger;
    if ((!urgent || load.backoff > 0ms) && !client_.reached(load.sent_at + wait, now)) return;
    produce(broker, {queues.begin(), queues.begin() + static_cast<std::ptrdiff_t>(count)});
    queues = queues.subspan(count);
  }
}

void KafkaSender::produce(std::int32_t broker, std::vector<PartitionQueue*> queues) {
  const std::uint64_t request = ++requests_;
  std::ranges::sort(queues, {}, &PartitionQueue::to);
  std::vector<wire::PartitionProduceData> batches;
  for (PartitionQueue* queue : queues) {
    const ProducerBatch& batch = accumulator_.seal_first(*queue);
    if (batch.compressed.count == 1 && std::cmp_greater(batch.size(), limits_.request_bytes())) {
      accumulator_.refuse(
          *queue, {limits_.describe_over_request(accumulator_.first_payload_size(*queue)), false});
      changed_ = true;
      continue;
    }
    queue->in_flight_to = broker;
    queue->request = request;
    truncations_.sent(queue->to, queue->producer.producer_id < 0 ? 0 : queue->producer.sequence);
    batches.push_back({queue->to, batch_header(batch.compressed, queue->producer), batch.sealed});
  }
  if (batches.empty()) return;
  // Returns false if the queue no longer waits for this request.
  const auto end_request = [request](PartitionQueue* queue) {
    return queue->request == request && std::exchange(queue->in_flight_to, std::nullopt);
  };
  const auto take = [this, queues, end_request](const auto& reply) {
    wire::ProduceReply answer = reply->read(wire::read_produce);
    const wire::Result<std::int64_t> unanswered{{wire::Code::kNetworkException}};
    for (PartitionQueue* queue : queues) {
      if (!end_request(queue)) continue;
      take_outcome(*queue, answer.outcomes.try_emplace(queue->to, unanswered).first->second);
      if (answer.throttle > 0ms && queue->last_error.empty()) {
        queue->last_error =
            fmt::format("a quota at {} holds the producer back", cluster_.address());
      }
    }
    return answer.throttle;
  };
  const auto fail = [queues, end_request](const std::string& cause) {
    for (PartitionQueue* queue : queues) {
      if (end_request(queue)) queue->last_error = cause;
    }
  };
  client_.send(broker, wire::produce(std::move(batches), std::min(kLongestWrite, timeout_)),
               timeout_, take, fail);
}

void KafkaSender::take_outcome(PartitionQueue& queue, const wire::Result<std::int64_t>& outcome) {
  const auto& [status, offset] = outcome;
  const Code error = status.code;
  queue.last_error.clear();
  if (status.ok() && offset >= 0) {
    const std::int64_t count = queue.batches.front().compressed.count;
    const auto epoch = truncations_.acknowledge(queue.to, offset, count);
    // It has overwritten others. It is sent again once that is dealt with, since no commit may
    // cover records without saying where they lie.
    if (!epoch) return;
    accumulator_.add_receipts(queue, offset, *epoch, truncations_.update().receipts);
  }
  if (status.ok() || error == Code::kDuplicateSequence) return accumulator_.delivered(queue);
  if (!status.permanent()) {
    queue.last_error = describe(queue, status);
    queue.backoff_until = client_.clock().now() + retry_backoff_;
    if (!rejects_producer(error)) return client_.request_update();
    if (error == Code::kOutOfOrderSequence) truncations_.suspect(queue.to);
    return accumulator_.bump_epoch(queue);
  }
  const ProducerBatch& batch = queue.batches.front();
  if (batch.compressed.count > 1) {
    limits_.learn(queue.to.topic, status, batch.size() + kBatchHeaderBytes);
  }
  if (status.denied() || !accumulator_.split(queue)) give_up(queue, status);
}

void KafkaSender::give_up(PartitionQueue& queue, const wire::Status& status) {
  accumulator_.refuse(queue, {describe(queue, status), false});
  changed_ = true;
}

std::string KafkaSender::describe(const PartitionQueue& queue, const wire::Status& status) {
  if (queue.batches.empty()) return limits_.describe({queue.to.topic}, status);
  return limits_.describe({queue.to.topic, queue.batches.front().size() + kBatchHeaderBytes,
                           accumulator_.first_payload_size(queue)},
                          status);
}

std::string KafkaSender::trouble() const {
  for (const PartitionQueue* queue : waiting_) {
    if (!queue->last_error.empty()) return describe_trouble(cluster_, queue->last_error, "");
  }
  return describe_trouble(cluster_, "", client_.metadata_error());
}

}  // namespace

std::unique_ptr<BatchSender> make_kafka_sender(std::shared_ptr<ClusterClient> shared,
                                               Cluster cluster, SenderOptions options,
                                               std::function<void()> wake) {
  return std::make_unique<KafkaSender>(std::move(shared), std::move(cluster), std::move(options),
                                       std::move(wake));
}

}  // namespace weir::kafka
