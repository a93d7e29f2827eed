#include "connectors/kafka/plugin/copy/kafka_sender.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "connectors/kafka/plugin/copy/pipe.h"
#include "framework/api/clock.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kKafkaDefaultLimit = 1'048'588;
constexpr std::int64_t kLargestBatch = 1'000'000;
constexpr std::int64_t kSmallestBatch = 256;
constexpr std::int64_t kBatchOverhead = 128;
constexpr std::int64_t kRecordOverhead = 16;

// A broker takes any sequence number from a producer that it does not know, or has forgotten. Were
// the first batch refused, the second would overtake it. So a cold lane sends one record first.
constexpr auto kWarmFor = 1min;

// Records that wait for their turn, with bytes of their own.
class HeldRun {
 public:
  explicit HeldRun(std::span<const Record> records) : records_(records.begin(), records.end()) {
    std::size_t bytes = 0;
    std::size_t headers = 0;
    for (const Record& record : records) {
      bytes += record.topic.size() + payload_size(record);
      headers += record.headers.size();
    }
    bytes_.reserve(bytes);
    headers_.reserve(headers);
    std::string_view topic;
    for (Record& record : records_) {
      if (record.topic != topic) topic = *keep(record.topic);
      record.topic = topic;
      record.key = keep(record.key);
      record.value = keep(record.value);
      for (const Header& header : record.headers) {
        headers_.push_back({*keep(header.name), keep(header.value)});
      }
      record.headers = std::span(headers_).last(record.headers.size());
    }
    unsent = records_;
  }
  HeldRun(const HeldRun&) = delete;
  HeldRun& operator=(const HeldRun&) = delete;

  std::span<const Record> unsent;

 private:
  Bytes keep(const Bytes& source) {
    if (!source) return source;
    bytes_ += *source;
    return std::string_view(bytes_).substr(bytes_.size() - source->size());
  }

  std::string bytes_;
  std::vector<Header> headers_;
  std::vector<Record> records_;
};

struct LaneState;

// A record that a pipe was given. Its address is what the delivery report carries.
struct Ticket {
  LaneState* lane;
  std::int64_t offset;
  std::int32_t bytes;
  bool delivered = false;
};

struct LaneState {
  std::deque<Ticket> tickets;
  std::deque<HeldRun> held;
  std::int64_t outstanding = 0;
  Pipe* pipe = nullptr;  // Of the last record sent.
  const Pipe* warm_pipe = nullptr;
  Instant warm_until;

  // Where the last record went.
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t limit = kKafkaDefaultLimit;
  Pipe* batch_pipe = nullptr;

  std::int64_t suspect_until = -1;  // Records up to this offset go singly.
  std::optional<SendFailure> failure;
  bool closed = false;
  bool has_news = false;
};

// These say only that something else went wrong first.
bool is_aftermath(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__PURGE_QUEUE || error == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
         error == RD_KAFKA_RESP_ERR__FATAL ||
         error == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
}

class KafkaSender final : public Sender {
 public:
  KafkaSender(Cluster cluster, SizeLimits limits, std::function<void()> wake)
      : cluster_(std::move(cluster)), limits_(std::move(limits)), wake_(std::move(wake)) {}

  void send(Lane id, std::span<const Record> records) override;
  std::vector<LaneProgress> progress() override;
  void close(Lane id) override;
  [[nodiscard]] std::string trouble() const override;

 private:
  // A lane that follows a failed one is known by where it starts.
  using LaneStart = std::tuple<std::string, std::int32_t, std::int64_t>;

  Pipe& pipe(std::int64_t batch_bytes);
  void aim(LaneState& lane, const Record& record);
  std::span<const Record> send_some(LaneState& lane, std::span<const Record> records,
                                    Pipe::Room& room);
  bool try_send(LaneState& lane, const Record& record, Pipe::Room& room);
  void send_held(LaneState& lane);
  void take_report(const Pipe& from, std::span<void* const> tickets, rd_kafka_resp_err_t error);
  void blame(const Pipe& from, std::span<void* const> tickets, rd_kafka_resp_err_t error);
  void abandon(const Pipe& broken);
  [[nodiscard]] LaneProgress sum_up(Lane id, LaneState& lane);
  [[nodiscard]] SendFailure describe(const Pipe& from, const Ticket& ticket,
                                     rd_kafka_resp_err_t error) const;

  Cluster cluster_;
  SizeLimits limits_;
  std::function<void()> wake_;
  std::unordered_map<Lane, LaneState> lanes_;
  std::map<std::int64_t, Pipe> pipes_;  // By batch size, which is one setting for a whole client.
  std::map<LaneStart, std::int64_t> suspects_;
  std::map<std::string, std::int64_t, std::less<>> learnt_limits_;
  bool has_news_ = false;
  bool culprit_found_ = false;
};

Pipe& KafkaSender::pipe(std::int64_t batch_bytes) {
  return pipes_.try_emplace(batch_bytes, cluster_, batch_bytes, wake_).first->second;
}

void KafkaSender::aim(LaneState& lane, const Record& record) {
  lane.topic = record.topic;
  lane.limit = limits_(record.topic).value_or(kKafkaDefaultLimit);
  std::int64_t batch = lane.limit;
  if (const auto learnt = learnt_limits_.find(record.topic); learnt != learnt_limits_.end()) {
    batch = std::min(batch, learnt->second);
  }
  const auto rounded = std::bit_floor(static_cast<std::uint64_t>(std::max(batch, kSmallestBatch)));
  lane.batch_pipe =
      &pipe(batch >= kLargestBatch ? kLargestBatch : static_cast<std::int64_t>(rounded));
  if (lane.warm_pipe != nullptr && system_clock().now() > lane.warm_until) lane.warm_pipe = nullptr;
}

void KafkaSender::send(Lane id, std::span<const Record> records) {
  const auto [entry, is_new] = lanes_.try_emplace(id);
  LaneState& lane = entry->second;
  const Record& first = records.front();
  if (is_new) {
    lane.partition = first.partition;
    const auto suspect =
        suspects_.extract({std::string(first.topic), first.partition, first.offset});
    if (suspect) lane.suspect_until = suspect.mapped();
  }
  Pipe::Room room;
  if (lane.held.empty()) records = send_some(lane, records, room);
  if (!records.empty()) lane.held.emplace_back(records);
}

// Returns the records that must wait.
std::span<const Record> KafkaSender::send_some(LaneState& lane, std::span<const Record> records,
                                               Pipe::Room& room) {
  while (!records.empty() && try_send(lane, records.front(), room)) records = records.subspan(1);
  return records;
}

// `room` is what is left of the batch that this call is filling. A lane has one batch under way at
// a time. librdkafka would send no more than that, and its thread spins while further records wait.
bool KafkaSender::try_send(LaneState& lane, const Record& record, Pipe::Room& room) {
  const bool opens_batch = lane.outstanding == 0;
  if (lane.failure || (!opens_batch && (room.records == 0 || lane.topic != record.topic)))
    return false;
  if (opens_batch) aim(lane, record);
  const std::int64_t bytes = payload_size(record);
  const std::int64_t encoded = bytes + kRecordOverhead + 6 * std::ssize(record.headers);
  const bool may_not_fit = encoded + kBatchOverhead > lane.limit;
  Pipe& chosen =
      may_not_fit || record.offset <= lane.suspect_until ? pipe(Pipe::kSingly) : *lane.batch_pipe;
  if (opens_batch) {
    room = &chosen == lane.warm_pipe ? chosen.batch() : Pipe::Room{.records = 1};
  } else if (&chosen != lane.pipe || encoded + kBatchOverhead > room.bytes) {
    return false;
  }
  room = {room.records - 1, room.bytes - encoded};

  lane.pipe = &chosen;
  Ticket& ticket =
      lane.tickets.emplace_back(Ticket{&lane, record.offset, static_cast<std::int32_t>(bytes)});
  const rd_kafka_resp_err_t error = chosen.send(record, &ticket);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    ++lane.outstanding;
    return true;
  }
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
    lane.failure = {fmt::format("the record has {} bytes, over the producer's limit of {}. Raise "
                                "max.request.size for the destination",
                                bytes, chosen.client().setting("message.max.bytes")),
                    false};
  } else {
    lane.failure = is_aftermath(error) ? SendFailure{} : describe(chosen, ticket, error);
  }
  lane.has_news = has_news_ = true;
  wake_();
  return true;
}

void KafkaSender::send_held(LaneState& lane) {
  Pipe::Room room;
  for (; !lane.held.empty(); lane.held.pop_front()) {
    HeldRun& run = lane.held.front();
    run.unsent = send_some(lane, run.unsent, room);
    if (!run.unsent.empty()) return;
  }
}

SendFailure KafkaSender::describe(const Pipe& from, const Ticket& ticket,
                                  rd_kafka_resp_err_t error) const {
  const std::string& topic = ticket.lane->topic;
  std::string cause = from.client().explain(error, "Write", topic);
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
      error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    const bool over_segment = error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
    std::optional<std::int64_t> limit = over_segment ? std::nullopt : limits_(topic);
    if (limit > ticket.bytes + kBatchOverhead) limit.reset();  // It has been lowered since.
    cause = fmt::format("the record has {} bytes, too large for topic {} at {}. Raise its {}{}",
                        ticket.bytes, topic, cluster_.address(),
                        over_segment ? "segment.bytes" : "max.message.bytes",
                        limit ? fmt::format(", which is {}", *limit) : "");
  } else if (error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    cause += fmt::format(
        ". Raise message.timestamp.after.max.ms or message.timestamp.before.max.ms "
        "of topic {}",
        topic);
  } else if (error == RD_KAFKA_RESP_ERR_INVALID_RECORD) {
    cause += fmt::format(
        ". If the record has no key, topic {} cannot take it while its "
        "cleanup.policy is compact",
        topic);
  }
  return {cause, is_retriable(error)};
}

void KafkaSender::take_report(const Pipe& from, std::span<void* const> tickets,
                              rd_kafka_resp_err_t error) {
  const bool delivered = error == RD_KAFKA_RESP_ERR_NO_ERROR;
  const Instant warm_until = system_clock().now() + kWarmFor;
  if (!delivered) blame(from, tickets, error);
  for (void* opaque : tickets) {
    Ticket& ticket = *static_cast<Ticket*>(opaque);
    LaneState& lane = *ticket.lane;
    ticket.delivered = delivered;
    --lane.outstanding;
    lane.has_news = true;
    if (!delivered || from.singly()) continue;
    lane.warm_pipe = &from;
    lane.warm_until = warm_until;
  }
  has_news_ = true;
}

void KafkaSender::blame(const Pipe& from, std::span<void* const> tickets,
                        rd_kafka_resp_err_t error) {
  std::int64_t bytes = 0;
  for (void* opaque : tickets) {
    const Ticket& ticket = *static_cast<Ticket*>(opaque);
    LaneState& lane = *ticket.lane;
    bytes += ticket.bytes;
    if (!lane.failure) lane.failure.emplace();
    if (is_aftermath(error)) continue;
    culprit_found_ |= !from.singly();
    if (!from.singly() && !is_retriable(error)) {
      lane.suspect_until = std::max(lane.suspect_until, ticket.offset);
    } else if (lane.failure->cause.empty()) {
      lane.failure = describe(from, ticket, error);
    }
    // With the culprit known, the rest of its batch is no more suspect than any other record.
    if (from.singly()) lane.suspect_until = ticket.offset;
  }
  // The topic's limit is lower than was thought, so every later batch would fail as well.
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && tickets.size() > 1) {
    learnt_limits_[static_cast<Ticket*>(tickets.front())->lane->topic] = bytes / 2;
  }
}

void KafkaSender::abandon(const Pipe& broken) {
  // With no culprit all must share the blame, or they would try again without a pause.
  const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(broken.client().get(), nullptr, 0);
  const bool shared = !std::exchange(culprit_found_, false) && fatal != RD_KAFKA_RESP_ERR_NO_ERROR;
  for (auto& [id, lane] : lanes_) {
    if (lane.batch_pipe == &broken) lane.batch_pipe = nullptr;
    if (lane.warm_pipe == &broken) lane.warm_pipe = nullptr;
    if (lane.pipe != &broken) continue;
    lane.pipe = nullptr;
    if (std::exchange(lane.outstanding, 0) > 0 && !lane.failure) lane.failure.emplace();
    if (shared && lane.failure && lane.failure->cause.empty()) {
      lane.failure->cause = broken.client().explain(fatal, "Write", lane.topic);
    }
    lane.has_news = has_news_ = true;
  }
}

LaneProgress KafkaSender::sum_up(Lane id, LaneState& lane) {
  LaneProgress progress{.lane = id};
  for (; !lane.tickets.empty() && lane.tickets.front().delivered; lane.tickets.pop_front()) {
    ++progress.records;
    progress.bytes += lane.tickets.front().bytes;
  }
  send_held(lane);
  if (!lane.tickets.empty()) {
    progress.oldest_pending = lane.tickets.front().offset;
  } else if (!lane.held.empty()) {
    progress.oldest_pending = lane.held.front().unsent.front().offset;
  }
  // Waiting for the rest makes the delivered run as long as it can be, which spares duplicates.
  if (lane.failure && lane.outstanding == 0) {
    progress.failure = lane.failure;
    lane.closed = true;
    if (progress.oldest_pending && progress.oldest_pending <= lane.suspect_until) {
      suspects_[{lane.topic, lane.partition, *progress.oldest_pending}] = lane.suspect_until;
    }
  }
  return progress;
}

std::vector<LaneProgress> KafkaSender::progress() {
  for (auto entry = pipes_.begin(); entry != pipes_.end();) {
    Pipe& each = entry->second;
    const auto report = [&](std::span<void* const> tickets, rd_kafka_resp_err_t error) {
      take_report(each, tickets, error);
    };
    each.serve(report);
    if (!each.broken()) {
      ++entry;
      continue;
    }
    each.wind_down(report);
    abandon(each);
    entry = pipes_.erase(entry);
  }
  std::vector<LaneProgress> news;
  if (!std::exchange(has_news_, false)) return news;
  for (auto entry = lanes_.begin(); entry != lanes_.end();) {
    LaneState& lane = entry->second;
    if (std::exchange(lane.has_news, false) && !lane.closed)
      news.push_back(sum_up(entry->first, lane));
    entry = lane.closed && lane.outstanding == 0 ? lanes_.erase(entry) : std::next(entry);
  }
  return news;
}

void KafkaSender::close(Lane id) {
  const auto found = lanes_.find(id);
  if (found == lanes_.end()) return;
  found->second.closed = true;
  found->second.held.clear();
  if (found->second.outstanding == 0) lanes_.erase(found);
}

std::string KafkaSender::trouble() const {
  for (const auto& [batch_bytes, each] : pipes_) {
    const std::string cause = each.client().trouble();
    if (!cause.empty())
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
