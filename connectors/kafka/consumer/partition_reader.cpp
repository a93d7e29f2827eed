#include "connectors/kafka/consumer/partition_reader.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/consumer/fetcher.h"
#include "connectors/kafka/consumer/list_offsets.h"
#include "connectors/kafka/net/wakeup.h"

namespace weir::kafka {

class PartitionReader::State {
 public:
  State(Cluster cluster, TopicPartition partition)
      : cluster_(std::move(cluster)), partition_(std::move(partition)) {}

  void poll(Millis timeout, const Sink& sink) {
    const Instant deadline = clock_.now() + timeout;
    while (!read(sink) && !woken_.exchange(false) && clock_.now() < deadline) {
      wakeup_.wait(deadline - clock_.now());
    }
  }

  void wake() {
    woken_ = true;
    wakeup_.notify();
  }

  void read_to_end(Millis timeout, const Sink& sink) {
    const std::int64_t end = offset_at(wire::kLatestTime, clock_.now() + timeout);
    while (read_towards(end, timeout, sink)) {
    }
  }

  std::int64_t skip_to(std::int64_t time_ms, Millis timeout) {
    const std::int64_t end = offset_at(wire::kLatestTime, clock_.now() + timeout);
    const std::int64_t first = offset_at(time_ms, clock_.now() + timeout);
    position_ = first < 0 ? end : first;
    return end;
  }

  bool read_towards(std::int64_t end, Millis timeout, const Sink& sink) {
    check_not_cancelled();
    if (position_ >= end) return false;
    for (const Instant deadline = clock_.now() + timeout; !read(sink);) wait(deadline);
    return true;
  }

  void cancel() {
    cancelled_ = true;
    wakeup_.notify();
  }

 private:
  // Returns whether the position has moved.
  bool read(const Sink& sink) {
    constexpr int kMostRuns = 64;
    if (!std::exchange(started_, true)) {
      fetcher_.start(partition_, "", position_ > 0 ? position_ : Fetcher::kEarliest, epochs_);
    }
    client_.poll();
    const std::int64_t before = position_;
    for (int runs = 0; runs < kMostRuns && started_; ++runs) {
      const Fetched* fetched = fetcher_.next();
      if (fetched == nullptr) break;
      take(*fetched, sink);
    }
    return position_ != before || !started_;
  }

  void take(const Fetched& fetched, const Sink& sink) {
    using enum Fetched::Kind;
    if (fetched.kind == kGap) return;
    started_ = fetched.kind == kRecords || fetched.kind == kEnd;
    if (fetched.kind == kNotAuthorized || fetched.kind == kFailure) {
      throw std::runtime_error(cannot_read(fetched.cause));
    }
    epochs_ = fetched.epochs;
    if (fetched.kind != kRecords) {
      // The end steps over transaction markers. A log that has lost the position is read again.
      position_ = fetched.kind == kOutOfRange ? 0 : fetched.end_offset;
      return;
    }
    started_ = false;  // If the sink throws, the rest of the run is fetched again.
    for (const Record& record : fetched.run.records) {
      position_ = record.offset + 1;
      sink(record);
    }
    started_ = true;
  }

  std::int64_t offset_at(std::int64_t time, Instant deadline) {
    // A reply to an earlier call, which has timed out, may be too old.
    const auto answer = std::make_shared<std::optional<Offsets>>(Offsets{});
    for (bool first = true;; wait(deadline)) {
      client_.poll();
      if (*answer && (*answer)->contains(partition_)) return (*answer)->at(partition_);
      if (!*answer) continue;
      if (client_.topic_error(partition_.topic).denied() && !client_.update_pending() && !first) {
        std::string cause = missing_acl(cluster_, "Read", AclResource::kTopic, partition_.topic);
        throw std::runtime_error(cannot_read(std::move(cause)));
      }
      if (client_.leader(partition_) && (first || client_.version() != asked_under_)) {
        answer->reset();
        asked_under_ = client_.version();
        list_offsets(client_, {partition_}, time,
                     [answer](Offsets found) { *answer = std::move(found); });
      } else {
        client_.request_update();
      }
      first = false;
    }
  }

  void check_not_cancelled() const {
    if (cancelled_) throw RetriableError(cannot_read("the read was cancelled"));
  }

  void wait(Instant deadline) {
    check_not_cancelled();
    if (clock_.now() < deadline) return wakeup_.wait(deadline - clock_.now());
    std::string cause = client_.metadata_error();
    if (const wire::Status status = client_.topic_error(partition_.topic); cause.empty()) {
      cause = fmt::format(
          "Kafka at {} {}", cluster_.address(),
          status.ok() ? "has no leader for it that answers in time" : "answers: " + status.text());
    }
    throw RetriableError(cannot_read(std::move(cause)));
  }

  [[nodiscard]] std::string cannot_read(std::string cause) const {
    if (cause.ends_with('.')) cause.pop_back();
    return fmt::format("cannot read topic {}: {}.", partition_.topic, cause);
  }

  static constexpr Millis kMetadataAge{10'000};

  const Cluster cluster_;
  const TopicPartition partition_;
  const std::shared_ptr<ClusterClient> shared_ = ClusterClient::shared(cluster_);
  const Clock& clock_ = shared_->clock();
  Wakeup wakeup_;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> cancelled_ = false;
  NetworkClient client_{
      shared_, cluster_, {.topics = {partition_.topic}, .interval = kMetadataAge}, [this] {
        wakeup_.notify();
      }};
  Fetcher fetcher_{shared_, cluster_, kMetadataAge, 0, [this] { wakeup_.notify(); }};
  bool started_ = false;
  std::int64_t position_ = 0;
  LeaderEpochs epochs_;
  std::uint64_t asked_under_ = 0;  // The metadata's version.
};

PartitionReader::PartitionReader(const Cluster& cluster, std::string topic, std::int32_t partition,
                                 const Properties& overrides)
    : state_(std::make_unique<State>(Cluster{cluster.brokers, overlay(cluster.client, overrides)},
                                     TopicPartition{std::move(topic), partition})) {}

PartitionReader::~PartitionReader() = default;

void PartitionReader::poll(Millis timeout, const Sink& sink) { state_->poll(timeout, sink); }

void PartitionReader::wake() { state_->wake(); }

void PartitionReader::read_to_end(Millis timeout, const Sink& sink) {
  state_->read_to_end(timeout, sink);
}

std::int64_t PartitionReader::skip_to(std::int64_t time_ms, Millis timeout) {
  return state_->skip_to(time_ms, timeout);
}

bool PartitionReader::read_towards(std::int64_t end, Millis timeout, const Sink& sink) {
  return state_->read_towards(end, timeout, sink);
}

void PartitionReader::cancel() { state_->cancel(); }

}  // namespace weir::kafka
