#include "connectors/kafka/producer/truncation_detector.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kConfirmInterval = 1s;
constexpr Millis kDoubtInterval = 1s;
constexpr Millis kLossCheckBackoff = 100ms;
constexpr Millis kEpochQueryTimeout = 5s;

}  // namespace

void TruncationDetector::expect(const std::string& topic, const std::string& topic_id,
                                const std::map<std::int32_t, Acknowledged>& earlier) {
  if (ids_differ(std::exchange(topic_ids_[topic], topic_id), topic_id)) {
    std::erase_if(logs_, [&](const auto& entry) { return entry.first.topic == topic; });
  }
  for (const auto& [index, known] : earlier) logs_[{topic, index}].log.expect(known);
  due_at_ = Instant{};
}

void TruncationDetector::forget() {
  topic_ids_.clear();
  logs_.clear();
  update_ = {};
  hurried_ = false;
}

void TruncationDetector::sent(const TopicPartition& to, std::int32_t sequence) {
  const auto leader = client_.leader(to).value_or(NetworkClient::Leader{});
  logs_[to].log.sent(leader.broker, leader.epoch, sequence);
}

std::optional<std::int32_t> TruncationDetector::acknowledge(const TopicPartition& to,
                                                            std::int64_t offset,
                                                            std::int64_t count) {
  DestinationLog& log = logs_[to].log;
  const std::int64_t confirmed_end = log.known().confirmed_end();
  if (!due_at_) due_at_ = confirm_at_;
  if (log.acknowledge(offset, count)) {
    if (log.known().confirmed_end() != confirmed_end || update_.confirmed.contains(to))
      publish(to, log);
    if (!log.is_checked()) due_at_ = Instant{};
    return log.known().epoch;
  }
  update_.confirmed[to] = log.before_loss();
  suspect(to);
  return std::nullopt;
}

void TruncationDetector::publish(const TopicPartition& to, const DestinationLog& log) {
  if (log.is_checked()) update_.confirmed[to] = log.known();
}

void TruncationDetector::suspect(const TopicPartition& to) {
  const auto found = logs_.find(to);
  if (found == logs_.end()) return;
  // Only fresh metadata tells a truncated log from a topic that was made anew.
  found->second.log.suspect();
  found->second.request = 0;
  found->second.stale_version = client_.version();
  client_.request_update();
}

bool TruncationDetector::was_recreated(const std::string& topic) const {
  const auto expected = topic_ids_.find(topic);
  const TopicMetadata* known = client_.topic(topic);
  return expected != topic_ids_.end() && known != nullptr &&
         ids_differ(expected->second, known->id);
}

void TruncationDetector::confirm_now() {
  due_at_ = confirm_at_ = Instant{};
  hurried_ = true;
}

// A partition with no leader has nobody to ask.
bool TruncationDetector::is_confirmed() const {
  return std::ranges::all_of(logs_, [&](const auto& entry) {
    const auto& [to, watched] = entry;
    return watched.log.is_confirmed() || was_recreated(to.topic) || !client_.leader(to);
  });
}

bool TruncationDetector::may_send(const TopicPartition& to,
                                  const NetworkClient::Leader& leader) const {
  const auto found = logs_.find(to);
  return !was_recreated(to.topic) &&
         (found == logs_.end() || found->second.log.may_send(leader.epoch));
}

void TruncationDetector::ask(Instant now) {
  if (std::exchange(version_, client_.version()) != client_.version()) due_at_ = now;
  if (!due_at_ || !client_.reached(*due_at_, now)) return;
  due_at_.reset();
  const bool confirming = now >= confirm_at_;
  hurried_ = hurried_ && !is_confirmed();
  if (confirming) confirm_at_ = now + (hurried_ ? kLossCheckBackoff : kConfirmInterval);
  std::map<std::int32_t, Queries> shares;
  for (auto& [to, watched] : logs_) {
    if (watched.request != 0 || watched.stale_version == version_) continue;
    const auto leader = was_recreated(to.topic) ? std::nullopt : client_.leader(to);
    if (!leader) {
      client_.request_update(to.topic);
    } else if (watched.log.is_in_doubt(leader->epoch) && now < watched.doubt_until) {
      due_at_ = std::min(watched.doubt_until, due_at_.value_or(watched.doubt_until));
    } else if (!watched.log.may_send(leader->epoch) ||
               (confirming && !watched.log.is_confirmed())) {
      shares[leader->broker][to] = watched.log.query(leader->broker, leader->epoch);
    } else if (!watched.log.is_confirmed()) {
      due_at_ = std::min(confirm_at_, due_at_.value_or(confirm_at_));
    }
  }
  for (const auto& [broker, queries] : shares) ask_broker(broker, queries);
  if (due_at_) (void)client_.reached(*due_at_, now);
}

void TruncationDetector::ask_broker(std::int32_t broker, const Queries& queries) {
  const std::uint64_t request = ++requests_;
  std::vector<wire::EpochQuery> items;
  for (const auto& [to, query] : queries) {
    logs_.at(to).request = request;
    items.push_back({to, query.leader_epoch, query.epoch});
  }
  const auto conclude = [this, request, queries](const auto& answer_for) {
    due_at_ = client_.clock().now();
    for (const auto& [to, query] : queries) {
      const auto found = logs_.find(to);
      if (found == logs_.end() || found->second.request != request) continue;
      found->second.request = 0;
      take_answer(to, found->second, query, answer_for(to));
    }
  };
  const wire::Result<wire::EpochEndOffset> silence{{wire::Code::kNetworkException}};
  const auto take = [conclude, silence](const auto& reply) {
    try {
      wire::EpochEndOffsets found = reply->read(wire::read_epoch_ends);
      conclude([&](const auto& to) { return found.ends.try_emplace(to, silence).first->second; });
      return found.throttle;
    } catch (const UnsupportedRequest&) {
      conclude([](const auto&) { return wire::Result<wire::EpochEndOffset>{}; });
      return Millis{};
    }
  };
  const auto fail = [conclude, silence](const std::string&) {
    conclude([&](const auto&) { return silence; });
  };
  client_.send(broker, wire::find_epoch_ends(std::move(items)), kEpochQueryTimeout, take, fail);
}

void TruncationDetector::take_answer(const TopicPartition& to, Watched& watched,
                                     const DestinationLog::Query& asked,
                                     const wire::Result<wire::EpochEndOffset>& answer) {
  // A denial shows again when records are sent, and names its ACL then.
  if (!answer.status.ok() && !answer.status.denied()) {
    due_at_ = client_.clock().now() + kLossCheckBackoff;
    watched.stale_version = client_.version();
    return client_.request_update();
  }
  const auto [epoch, end] = answer.status.ok() ? answer.value : wire::EpochEndOffset{};
  if (const auto lost_from = watched.log.answer(asked, {epoch, end})) {
    update_.truncations.push_back({to, *lost_from});
    update_.confirmed.erase(to);
  } else if (watched.log.is_in_doubt(asked.leader_epoch)) {
    watched.doubt_until = client_.clock().now() + kDoubtInterval;
    client_.request_update();
  } else {
    publish(to, watched.log);
  }
}

}  // namespace weir::kafka
