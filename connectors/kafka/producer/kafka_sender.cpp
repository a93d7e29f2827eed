#include "connectors/kafka/producer/kafka_sender.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "connectors/kafka/mirror/loss_watch.h"
#include "connectors/kafka/net/router.h"
#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/producer/producer_settings.h"
#include "connectors/kafka/protocol/requests.h"
#include "connectors/kafka/rdkafka/client.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kKafkaDefaultLimit = 1'048'588;
constexpr std::int64_t kLargestBatch = 1'000'000;
constexpr std::int64_t kLargestRequest = 4 << 20;

// A broker works on one request of a connection at a time, so each takes its own. A request that is
// not worth one waits for those under way, unless they are slow.
constexpr int kMaxRequests = 5;
constexpr std::size_t kWorthwhileBytes = 256 << 10;
constexpr Millis kSlowRequest = 250ms;
constexpr Millis kLinger = 5ms;

constexpr Millis kLongestWrite = 30s;
constexpr Millis kProducerIdTimeout = 5s;
constexpr auto kFollowTopicFor = 5min;

rd_kafka_resp_err_t error_of(const wire::Status& status) {
  return static_cast<rd_kafka_resp_err_t>(status.code);
}

// The broker's memory of this producer does not go with the batch's numbering.
bool is_misnumbered(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER ||
         error == RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID ||
         error == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH ||
         error == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING ||
         error == RD_KAFKA_RESP_ERR_PRODUCER_FENCED;
}

class KafkaSender final : public BatchSender {
 public:
  KafkaSender(Cluster cluster, SizeLimits limits, std::function<void()> wake);

  void send(Lane lane, std::span<const Record> records) override {
    add(lane, records, {}, system_clock().epoch_ms());
  }
  void send_copies(Lane lane, std::span<const Record> records, const SourceForm& form) override {
    add(lane, records, form, 0);
  }
  void expect(const std::string& topic, const std::string& topic_id,
              const std::map<std::int32_t, Acknowledged>& earlier) override {
    losses_.expect(topic, topic_id, earlier);
    if (!std::exchange(changed_, true)) wake_();
  }
  void forget_acknowledged() override { losses_.forget(); }
  DestinationNews take_news() override { return std::exchange(losses_.news(), {}); }
  std::vector<LaneProgress> progress() override;
  void close(Lane lane) override {
    outbox_.close(lane);
    changed_ = true;
  }
  [[nodiscard]] std::string trouble() const override;

 private:
  struct Topic {
    Instant used_at;
    std::int64_t learnt_limit = kLargestBatch;
  };

  void add(Lane lane, std::span<const Record> records, const SourceForm& form, std::int64_t now_ms);
  [[nodiscard]] BatchRules rules();
  [[nodiscard]] std::vector<std::string> topics();
  void follow_metadata();
  void ask_brokers();
  [[nodiscard]] std::optional<std::int32_t> route(OutQueue& queue, Instant now);
  [[nodiscard]] bool is_numbered(OutQueue& queue);
  void ask_for_id(std::int32_t broker, OutQueue& queue, Instant now);
  void serve(std::int32_t broker, std::span<OutQueue*> queues, Instant now);
  void produce(std::int32_t broker, std::vector<OutQueue*> queues);
  void take_outcome(OutQueue& queue, const wire::Result<std::int64_t>& outcome);
  void give_up(OutQueue& queue, const wire::Status& status);
  [[nodiscard]] std::string describe(const OutQueue& queue, const wire::Status& status);

  const Cluster cluster_;
  const SizeLimits limits_;
  const std::function<void()> wake_;
  const std::int64_t batch_bytes_ = number_setting(cluster_, {"batch.size"}, kLargestBatch);
  const std::int64_t request_bytes_ = number_setting(cluster_, {"message.max.bytes"}, 100'000'000);
  const Millis timeout_{number_setting(cluster_, {"socket.timeout.ms"}, 60'000)};
  const Millis retry_backoff_{number_setting(cluster_, {"retry.backoff.ms"}, 100)};

  Outbox outbox_;
  std::map<std::string, Topic> topics_;
  std::optional<Numbering> identity_;
  bool asking_for_id_ = false;
  std::string cluster_id_;
  std::uint64_t edition_ = 0;
  std::uint64_t requests_ = 0;
  std::vector<OutQueue*> waiting_;
  bool changed_ = false;

  std::mutex mutex_;
  std::vector<Router::Job> jobs_;
  Router router_;
  LossWatch losses_{router_};
};

KafkaSender::KafkaSender(Cluster cluster, SizeLimits limits, std::function<void()> wake)
    : cluster_(std::move(cluster)),
      limits_(std::move(limits)),
      wake_(std::move(wake)),
      outbox_(rules()),
      router_(cluster_, 10s,
              {.run =
                   [this](Router::Job job) {
                     const std::lock_guard lock(mutex_);
                     jobs_.push_back(std::move(job));
                     wake_();
                   },
               .topics = [this] { return topics(); }}) {}

BatchRules KafkaSender::rules() {
  BatchRules rules = batch_rules(cluster_);
  rules.max_bytes = [this](const std::string& topic) {
    return std::min({batch_bytes_, request_bytes_, topics_[topic].learnt_limit,
                     limits_(topic).value_or(kKafkaDefaultLimit)});
  };
  return rules;
}

void KafkaSender::add(Lane lane, std::span<const Record> records, const SourceForm& form,
                      std::int64_t now_ms) {
  outbox_.add(lane, records, form, now_ms);
  // They go with the next progress(), together with all that comes before it.
  if (!std::exchange(changed_, true)) wake_();
}

std::vector<std::string> KafkaSender::topics() {
  const Instant now = system_clock().now();
  for (const OutQueue* queue : waiting_) topics_[queue->to.topic].used_at = now;
  for (const std::string& name : losses_.topics()) topics_[name].used_at = now;
  std::vector<std::string> names;
  for (const auto& [name, topic] : topics_) {
    if (topic.used_at != Instant{} && now - topic.used_at < kFollowTopicFor) names.push_back(name);
  }
  return names;
}

std::vector<LaneProgress> KafkaSender::progress() {
  std::unique_lock lock(mutex_);
  const std::vector<Router::Job> jobs = std::exchange(jobs_, {});
  lock.unlock();
  for (const Router::Job& job : jobs) job();
  if (std::exchange(changed_, false) || !jobs.empty()) {
    follow_metadata();
    ask_brokers();
  }
  std::vector<LaneProgress> news = outbox_.progress();
  if (changed_) wake_();
  return news;
}

void KafkaSender::follow_metadata() {
  if (std::exchange(edition_, router_.edition()) == router_.edition()) return;
  // Another cluster may have given the same id to another producer.
  if (std::exchange(cluster_id_, router_.cluster_id()) != router_.cluster_id()) identity_.reset();
  for (const auto& [name, topic] : topics_) {
    const TopicMetadata* known = router_.topic(name);
    if (known == nullptr) continue;
    std::vector<std::int32_t> led;
    for (const PartitionMetadata& partition : known->partitions) {
      if (partition.leader) led.push_back(partition.index);
    }
    outbox_.set_partitions(name, static_cast<std::int32_t>(known->partitions.size()),
                           std::move(led));
  }
  // A deposed leader may never answer. The new one knows the batch if it has arrived.
  for (OutQueue* queue : waiting_) {
    const auto leader = router_.leader(queue->to);
    if (leader && leader->broker != queue->under_way_to) queue->under_way_to.reset();
  }
}

void KafkaSender::ask_brokers() {
  const Instant now = system_clock().now();
  waiting_ = outbox_.filled();
  losses_.ask(now);
  std::map<std::int32_t, std::vector<OutQueue*>> shares;
  for (OutQueue* queue : waiting_) {
    const auto broker = route(*queue, now);
    if (!broker) continue;
    if (is_numbered(*queue)) {
      shares[*broker].push_back(queue);
    } else {
      ask_for_id(*broker, *queue, now);
    }
  }
  for (auto& [broker, queues] : shares) {
    std::ranges::sort(queues, {}, &OutQueue::request);
    serve(broker, queues, now);
  }
}

std::optional<std::int32_t> KafkaSender::route(OutQueue& queue, Instant now) {
  if (queue.under_way_to || !router_.reached(queue.rests_until, now)) return std::nullopt;
  if (const auto leader = router_.leader(queue.to)) {
    if (losses_.is_open(queue.to, *leader)) return leader->broker;
    if (losses_.is_another(queue.to.topic)) {
      queue.trouble = fmt::format("topic {} was made anew", queue.to.topic);
      router_.doubt();
    }
    return std::nullopt;
  }
  router_.doubt();
  const wire::Status refusal = router_.refusal(queue.to.topic);
  if (!is_retriable(error_of(refusal))) {
    give_up(queue, refusal);
  } else if (queue.trouble.empty()) {
    queue.trouble = router_.trouble();
  }
  return std::nullopt;
}

bool KafkaSender::is_numbered(OutQueue& queue) {
  Numbering& own = queue.numbering;
  const bool same_id = identity_ && identity_->producer_id == own.producer_id;
  if (own.epoch < Outbox::kLastEpoch && (same_id || queue.tried)) return true;
  if (same_id) identity_.reset();
  if (identity_) own = *identity_;
  return identity_.has_value();
}

void KafkaSender::ask_for_id(std::int32_t broker, OutQueue& queue, Instant now) {
  if (asking_for_id_ || !router_.reached(router_.load(broker).rests_until, now)) return;
  asking_for_id_ = true;
  const auto take = [this, &queue](const auto& reply) {
    const wire::Result<Numbering> result = reply->read(wire::read_producer_id);
    asking_for_id_ = false;
    if (result.status.ok()) {
      identity_ = result.value;
    } else if (result.status.denied() && !queue.batches.empty()) {
      give_up(queue, result.status);
    } else {
      queue.trouble = describe(queue, result.status);
      return retry_backoff_;
    }
    return Millis{};
  };
  const auto fail = [this, &queue](const std::string& cause) {
    asking_for_id_ = false;
    queue.trouble = cause;
  };
  router_.ask(broker, wire::new_producer_id(), kProducerIdTimeout, take, fail);
}

void KafkaSender::serve(std::int32_t broker, std::span<OutQueue*> queues, Instant now) {
  const Router::Load& load = router_.load(broker);
  while (!queues.empty() && load.requests < kMaxRequests &&
         router_.reached(load.rests_until, now)) {
    std::size_t count = 0;
    std::size_t bytes = 0;
    bool more_behind = false;
    for (; count < queues.size(); ++count) {
      const std::size_t size = queues[count]->batches.front().size() + kBatchHeaderBytes;
      if (count > 0 && std::cmp_greater(bytes + size, std::min(kLargestRequest, request_bytes_)))
        break;
      bytes += size;
      more_behind |= queues[count]->batches.size() > 1;
    }
    const bool urgent = bytes >= kWorthwhileBytes || (more_behind && load.requests == 0);
    const Millis wait = load.requests > 0 || load.backoff > 0ms ? kSlowRequest : kLinger;
    if ((!urgent || load.backoff > 0ms) && !router_.reached(load.asked_at + wait, now)) return;
    produce(broker, {queues.begin(), queues.begin() + static_cast<std::ptrdiff_t>(count)});
    queues = queues.subspan(count);
  }
}

void KafkaSender::produce(std::int32_t broker, std::vector<OutQueue*> queues) {
  const std::uint64_t request = ++requests_;
  const Instant now = system_clock().now();
  std::ranges::sort(queues, {}, &OutQueue::to);
  std::vector<wire::Parcel> parcels;
  for (OutQueue* queue : queues) {
    const OutBatch& batch = outbox_.seal_first(*queue);
    if (batch.packed.count == 1 && std::cmp_greater(batch.size(), request_bytes_)) {
      outbox_.refuse(*queue,
                     {fmt::format("the record has {} bytes, over the producer's limit of {}. "
                                  "Raise max.request.size for the destination",
                                  outbox_.first_payload_size(*queue), request_bytes_),
                      false});
      changed_ = true;
      continue;
    }
    queue->under_way_to = broker;
    queue->request = request;
    topics_[queue->to.topic].used_at = now;
    parcels.push_back({queue->to, batch_header(batch.packed, queue->numbering), batch.sealed});
  }
  if (parcels.empty()) return;
  const auto came_back = [request](OutQueue* queue) {
    return queue->request == request && std::exchange(queue->under_way_to, std::nullopt);
  };
  const auto take = [this, queues, came_back](const auto& reply) {
    wire::ProduceReply answer = reply->read(wire::read_produce);
    const wire::Result<std::int64_t> unanswered{{wire::Code::kNetworkException}};
    for (OutQueue* queue : queues) {
      if (!came_back(queue)) continue;
      take_outcome(*queue, answer.outcomes.try_emplace(queue->to, unanswered).first->second);
      if (answer.throttle > 0ms && queue->trouble.empty()) {
        queue->trouble = fmt::format("a quota at {} holds the producer back", cluster_.address());
      }
    }
    return answer.throttle;
  };
  const auto fail = [queues, came_back](const std::string& cause) {
    for (OutQueue* queue : queues) {
      if (came_back(queue)) queue->trouble = cause;
    }
  };
  router_.ask(broker, wire::produce(std::move(parcels), std::min(kLongestWrite, timeout_)),
              timeout_, take, fail);
}

void KafkaSender::take_outcome(OutQueue& queue, const wire::Result<std::int64_t>& outcome) {
  const auto& [status, offset] = outcome;
  const rd_kafka_resp_err_t error = error_of(status);
  queue.trouble.clear();
  if (status.ok() || error == RD_KAFKA_RESP_ERR_DUPLICATE_SEQUENCE_NUMBER) {
    if (status.ok() && offset >= 0 &&
        losses_.acknowledge(queue.to, offset, queue.batches.front().packed.count)) {
      outbox_.add_receipts(queue, offset, losses_.news().receipts);
    }
    return outbox_.delivered(queue);
  }
  if (is_retriable(error)) {
    queue.trouble = describe(queue, status);
    queue.rests_until = system_clock().now() + retry_backoff_;
    if (!is_misnumbered(error)) return router_.doubt();
    if (error == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER) losses_.suspect(queue.to);
    return outbox_.renumber(queue);
  }
  const OutBatch& batch = queue.batches.front();
  const bool too_large = error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                         error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  if (too_large && batch.packed.count > 1) {
    // The topic's limit is lower than was thought, so every later batch would fail as well.
    std::int64_t& limit = topics_[queue.to.topic].learnt_limit;
    limit = std::min(limit, static_cast<std::int64_t>(batch.size() + kBatchHeaderBytes) / 2);
  }
  if (status.denied() || !outbox_.split(queue)) give_up(queue, status);
}

void KafkaSender::give_up(OutQueue& queue, const wire::Status& status) {
  outbox_.refuse(queue, {describe(queue, status), false});
  changed_ = true;
}

std::string KafkaSender::describe(const OutQueue& queue, const wire::Status& status) {
  const std::string& topic = queue.to.topic;
  const rd_kafka_resp_err_t error = error_of(status);
  if (status.denied()) {
    std::string cause = missing_acl(cluster_, "Write", AclResource::kTopic, topic);
    cause.pop_back();
    return cause;
  }
  const bool over_segment = error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  if (over_segment || error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
    std::optional<std::int64_t> limit = over_segment ? std::nullopt : limits_(topic);
    const auto size = static_cast<std::int64_t>(queue.batches.front().size() + kBatchHeaderBytes);
    if (limit >= size) limit.reset();  // It has been lowered since.
    return fmt::format("the record has {} bytes, too large for topic {} at {}. Raise its {}{}",
                       outbox_.first_payload_size(queue), topic, cluster_.address(),
                       over_segment ? "segment.bytes" : "max.message.bytes",
                       limit ? fmt::format(", which is {}", *limit) : "");
  }
  std::string cause = fmt::format("Kafka at {} answers: {}", cluster_.address(), status.text());
  if (error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    cause += ". Raise message.timestamp.after.max.ms or message.timestamp.before.max.ms of topic ";
    cause += topic;
  } else if (error == RD_KAFKA_RESP_ERR_INVALID_RECORD) {
    cause += fmt::format(
        ". If the record has no key, topic {} cannot take it while its cleanup.policy is compact",
        topic);
  }
  return cause;
}

std::string KafkaSender::trouble() const {
  for (const OutQueue* queue : waiting_) {
    if (queue->trouble.empty()) continue;
    std::string_view cause = queue->trouble;
    if (cause.ends_with('.')) cause.remove_suffix(1);
    return fmt::format("Kafka at {} last failed with: {}", cluster_.address(), cause);
  }
  return fmt::format("check that Kafka at {} has a leader and enough in-sync replicas for it",
                     cluster_.address());
}

}  // namespace

std::unique_ptr<Sender> make_kafka_sender(Cluster cluster, SizeLimits limits,
                                          std::function<void()> wake) {
  return std::make_unique<KafkaSender>(std::move(cluster), std::move(limits), std::move(wake));
}

}  // namespace weir::kafka
