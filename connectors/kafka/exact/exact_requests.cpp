// The requests that an ExactSender makes of a partition's leader.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/exact/exact_sender.h"
#include "connectors/kafka/producer/kafka_sender.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using Kind = PartitionWriter::Ending::Kind;

constexpr Millis kQuestionTimeout = 10s;

wire::FetchLimits scan_limits() {
  return {.wait = 500ms,  // Only a read from tiered storage takes it.
          .min_bytes = 0,
          .max_bytes = 8 << 20,
          .partition_bytes = 1 << 20,
          .committed_only = false};
}

// A leader that has just begun may not know its end yet; an old message format never does.
constexpr int kMostUnknownEnds = 20;

// Passing a small batch on saves the work of joining it, but takes a request. So they are joined
// on a long link, and where they would wait this long.
constexpr Millis kLongLink = 20ms;
constexpr Millis kLongestQueue = 1s;

// A request lists each topic once, with its partitions together.
void sort_by_partition(auto& slots) {
  std::ranges::sort(slots, {}, [](const auto* slot) -> const auto& { return slot->writer.to(); });
}

}  // namespace

void ExactSender::ask(std::int32_t broker, wire::Request request, const Slots& slots,
                      TakeReply take) {
  std::vector<Ticket> tickets;
  for (Slot* slot : slots) {
    slot->asking = true;
    tickets.push_back({slot->lane, slot->round});
  }
  const auto holders = [this, tickets = std::move(tickets)] {
    Slots found;
    for (const Ticket& ticket : tickets) {
      if (Slot* slot = holder(ticket)) found.push_back(slot);
    }
    return found;
  };
  const auto on_reply = [this, broker, holders, take = std::move(take),
                         sent_at = client_.clock().now()](const auto& reply) {
    const Slots answered = holders();
    for (Slot* slot : answered) slot->asking = false;
    try {
      const Millis throttle = take(*reply, answered);
      Duration& shortest = brokers_[broker].shortest_round_trip;
      shortest = std::min(shortest, client_.clock().now() - sent_at);
      return throttle;
    } catch (const UnsupportedRequest& error) {
      for (Slot* slot : answered) slot->writer.end(Kind::kUnavailable, error.what());
      return Millis{};
    }
  };
  const auto on_failure = [this, holders](const std::string& cause) {
    for (Slot* slot : holders()) doubt(*slot, cause);
  };
  client_.send(broker, std::move(request), std::min(timeout_, kQuestionTimeout), on_reply,
               on_failure);
}

void ExactSender::take_error(Slot& slot, const wire::Status& status, std::string_view operation) {
  const std::string& topic = slot.writer.to().topic;
  if (!status.denied()) return doubt(slot, limits_.describe({topic}, status));
  if (operation == "Write")
    return slot.writer.end(Kind::kRefused, limits_.describe({topic}, status));
  slot.writer.end(Kind::kUnavailable, missing_acl(cluster_, operation, AclResource::kTopic, topic));
}

// The end of the leader's own epoch is that of its log, with the records that await replicas.
void ExactSender::find_ends(std::int32_t broker, Slots slots) {
  sort_by_partition(slots);
  std::vector<wire::EpochQuery> queries;
  for (const Slot* slot : slots) {
    queries.push_back({slot->writer.to(), slot->leader->epoch, slot->leader->epoch});
  }
  const auto take = [this, asked_at = client_.clock().now()](const wire::Reply& reply,
                                                             const Slots& answered) {
    wire::EpochEndOffsets found = reply.read(wire::read_epoch_ends);
    for (Slot* slot : answered) {
      const auto& [status, end] = found.ends[slot->writer.to()];
      if (!status.ok()) {
        take_error(*slot, status, "Write");
      } else if (end.end >= 0) {
        slot->unknown_ends = 0;
        slot->writer.take_end(end.end, slot->leader->epoch, asked_at);
      } else {
        std::string cause = fmt::format("Kafka at {} has no leader epochs for {}.",
                                        cluster_.address(), slot->writer.to().name());
        if (++slot->unknown_ends == kMostUnknownEnds) slot->writer.end(Kind::kUnavailable, cause);
        doubt(*slot, std::move(cause));
      }
    }
    return found.throttle;
  };
  ask(broker, wire::find_epoch_ends(std::move(queries)), slots, take);
}

void ExactSender::scan(std::int32_t broker, Slots slots) {
  if (std::exchange(brokers_[broker].scanning, true)) return;
  sort_by_partition(slots);
  std::vector<wire::FetchPartition> partitions;
  for (const Slot* slot : slots) {
    const PartitionWriter& writer = slot->writer;
    partitions.push_back({writer.to(), writer.name().destination_topic_id, writer.fetch_offset(),
                          slot->leader->epoch});
  }
  const auto take = [this, broker](const wire::Reply& reply, const Slots& answered) {
    brokers_[broker].scanning = false;
    const wire::FetchReply fetched = reply.read(wire::read_fetch);
    std::map<TopicPartition, const wire::FetchedPartition*> found;
    bool had_room = true;
    for (const wire::FetchedPartition& each : fetched.partitions) {
      found[each.partition] = &each;
      had_room &= each.log.empty();
    }
    for (Slot* slot : answered) {
      const CopyName& name = slot->writer.name();
      const auto own = found.find(
          {fetched.by_id ? name.destination_topic_id : name.destination_topic, name.source.index});
      if (own != found.end()) {
        take_slice(*slot, *own->second, had_room);
      } else if (fetched.throttle == 0ms) {
        doubt(*slot, limits_.describe({name.destination_topic}, fetched.status));
      }
    }
    return fetched.throttle;
  };
  wire::Request request = wire::fetch(std::move(partitions), scan_limits());
  request.api.oldest = wire::kFetchWithEpochs;  // A deposed leader's log proves nothing.
  ask(broker, std::move(request), slots, take);
}

void ExactSender::take_slice(Slot& slot, const wire::FetchedPartition& found, bool had_room) {
  if (!found.status.ok()) return take_error(slot, found.status, "Read");
  try {
    if (slot.writer.take_slice({found.high_watermark, found.log_start, found.log, had_room}))
      return;
    slot.backoff_until = client_.clock().now() + retry_backoff_ / 4;
    slot.last_error =
        fmt::format("the last records of {} cannot be read yet; check its in-sync replicas",
                    slot.writer.to().name());
  } catch (const BadBatch& fault) {
    doubt(slot,
          fmt::format("a batch of {} is unreadable: {}", slot.writer.to().name(), fault.what()));
  }
}

void ExactSender::give_producer_ids(std::int32_t broker, const Slots& slots) {
  Slots without;
  for (Slot* slot : slots) {
    if (producer_id_ && given_id_.insert(slot->writer.to()).second) {
      slot->writer.take_producer_id(*producer_id_);
      activate(*slot);
    } else {
      without.push_back(slot);
    }
  }
  if (without.empty() || std::exchange(requesting_id_, true)) return;
  ask(broker, wire::new_producer_id(), without,
      [this](const wire::Reply& reply, const Slots& answered) {
        requesting_id_ = false;
        const wire::Result<ProducerSequence> result = reply.read(wire::read_producer_id);
        if (result.status.ok()) {
          producer_id_ = result.value.producer_id;
          given_id_.clear();
        } else {
          for (Slot* slot : answered) take_error(*slot, result.status, "Write");
        }
        return Millis{};
      });
}

bool ExactSender::must_hurry(const Broker& broker, const Slot& slot) {
  const auto waiting = static_cast<std::int64_t>(slot.writer.queue().waiting());
  return broker.shortest_round_trip > kLongLink || waiting * broker.pace > kLongestQueue;
}

void ExactSender::serve(std::int32_t id, Slots slots, Instant now) {
  auto& pipelines = brokers_[id].pipelines;
  while (std::ssize(pipelines) < kMaxConnections) pipelines.push_back(std::make_shared<Pipeline>());
  std::ranges::stable_sort(slots, {}, &Slot::served);
  for (bool sent = true; sent;) {
    std::ranges::stable_sort(pipelines, {}, &Pipeline::requests);
    sent = false;
    bool tried_idle = false;
    for (const auto& pipeline : pipelines) {
      if (pipeline->requests == 0 && std::exchange(tried_idle, true)) continue;
      if ((sent = fill(id, pipeline, slots, now))) break;
    }
  }
  client_.shared().network().flush();
}

// Returns whether it has sent a request.
bool ExactSender::fill(std::int32_t id, const std::shared_ptr<Pipeline>& pipeline,
                       const Slots& slots, Instant now) {
  if (std::cmp_greater_equal(pipeline->requests, PartitionWriter::kMaxInFlight)) return false;
  const std::int64_t most = std::min(kLargestRequest, limits_.request_bytes());
  Slots taken;
  std::size_t bytes = 0;
  bool more_behind = false;
  for (Slot* slot : slots) {
    if (slot->writer.queue().in_flight() > 0 && slot->pipeline != pipeline.get()) continue;
    const BatchQueue::Preview next = slot->writer.preview(must_hurry(brokers_[id], *slot));
    if (next.bytes == 0) continue;
    if (!taken.empty() && std::cmp_greater(bytes + next.bytes, most)) break;
    taken.push_back(slot);
    bytes += next.bytes;
    more_behind |= next.more_behind;
  }
  if (taken.empty()) return false;
  const NetworkClient::Load& load = client_.load(id);
  // Small batches share the requests of one pipeline, since each request costs the same.
  const bool may_be_small = pipeline->requests > 0 || load.requests == 0;
  const bool urgent =
      (bytes >= kWorthwhileBytes || (more_behind && may_be_small)) && load.backoff == 0ms;
  const Millis wait = load.requests > 0 ? kSlowRequest : SenderOptions{}.linger;
  return (urgent || client_.reached(load.sent_at + wait, now)) &&
         produce(id, pipeline, std::move(taken));
}

bool ExactSender::produce(std::int32_t id, const std::shared_ptr<Pipeline>& pipeline, Slots slots) {
  sort_by_partition(slots);
  std::vector<wire::PartitionProduceData> batches;
  std::vector<Ticket> tickets;
  bool passed_on = true;
  std::size_t bytes = 0;
  for (Slot* slot : slots) {
    std::optional<PartitionWriter::Outgoing> next =
        slot->writer.send(must_hurry(brokers_[id], *slot));
    if (!next) continue;
    bytes += next->data.records->size();
    batches.push_back(std::move(next->data));
    passed_on &= next->passed_on;
    slot->pipeline = pipeline.get();
    slot->served = ++batches_sent_;
    ++*slot->produces;
    tickets.push_back({slot->lane, slot->round, slot->produces});
  }
  if (batches.empty()) return false;
  ++pipeline->requests;
  const auto sent = std::make_shared<Produce>(
      Produce{id, pipeline, std::move(tickets), client_.clock().now(), passed_on});
  const auto on_failure = [this, sent](const std::string& cause) {
    for (const Ticket& ticket : sent->tickets) {
      if (Slot* slot = holder(ticket)) doubt(*slot, cause);
    }
  };
  // To wake a thread costs more than a small request does, so they and their replies go in groups.
  const bool is_small = bytes < kWorthwhileBytes && brokers_[id].shortest_round_trip <= kLongLink;
  ++pipeline->unanswered;
  const auto is_urgent = [pipeline, is_small] { return --pipeline->unanswered <= 1 || !is_small; };
  client_.send(
      id,
      {.request = wire::produce(std::move(batches), std::min(kLongestWrite, timeout_)),
       .timeout = timeout_,
       .pipeline = pipeline,
       .longest_halt = PartitionWriter::kLongestSilence,
       .held = is_small,
       .least_reply_bytes = is_small ? wire::kProduceOutcomeBytes * sent->tickets.size() : 0},
      [this, sent](const auto& reply) { return take_produced(*sent, *reply); }, on_failure,
      is_urgent);
  return true;
}

Millis ExactSender::take_produced(const Produce& sent, const wire::Reply& reply) {
  --sent.pipeline->requests;
  for (const Ticket& ticket : sent.tickets) --*ticket.produces;
  wire::ProduceReply answer = reply.read(wire::read_produce);

  // A few slow replies must not start the joining, and while that lasts, the pace is tried again.
  const Instant now = client_.clock().now();
  const Duration taken =
      now - std::max(sent.sent_at, std::exchange(sent.pipeline->answered_at, now));
  Broker& broker = brokers_[sent.broker];
  broker.shortest_round_trip = std::min(broker.shortest_round_trip, now - sent.sent_at);
  Duration& pace = broker.pace;
  pace += sent.passed_on ? (std::min<Duration>(taken, 4 * pace + 1ms) - pace) / 64 : -pace / 32;

  const wire::Result<std::int64_t> unanswered{{wire::Code::kNetworkException}};
  for (const Ticket& ticket : sent.tickets) {
    Slot* slot = holder(ticket);
    if (slot == nullptr) continue;
    const TopicPartition& to = slot->writer.to();
    std::string cause = slot->writer.take_outcome(
        answer.outcomes.try_emplace(to, unanswered).first->second, sent.sent_at);
    slot->last_error.clear();
    if (slot->writer.stage() != Stage::kWrite) {
      doubt(*slot, std::move(cause));
    } else if (answer.throttle > 0ms) {
      slot->last_error = fmt::format("a quota at {} holds the producer back", cluster_.address());
    }
  }
  return answer.throttle;
}

}  // namespace weir::kafka
