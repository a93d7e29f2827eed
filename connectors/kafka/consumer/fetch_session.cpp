#include "connectors/kafka/consumer/fetch_session.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weir::kafka {
namespace {

constexpr Millis kCloseTimeout{5'000};

// A broker has 1,000 slots for all its clients, and a session saves the more the larger it is. So
// one of n partitions is opened only while this process has fewer than 2n there.
class SessionSlots {
 public:
  static SessionSlots& instance() {
    static SessionSlots& slots = *new SessionSlots;  // Sessions may outlast static objects.
    return slots;
  }

  [[nodiscard]] bool take(const BrokerAddress& broker, std::size_t partitions) {
    if (partitions < 2) return false;
    const MutexLock lock(mutex_);
    std::size_t& taken = taken_[broker];
    if (taken >= 2 * partitions) return false;
    ++taken;
    return true;
  }

  void give_back(const BrokerAddress& broker) {
    const MutexLock lock(mutex_);
    if (--taken_[broker] == 0) taken_.erase(broker);
  }

 private:
  Mutex mutex_;
  std::map<BrokerAddress, std::size_t> taken_ GUARDED_BY(mutex_);
};

bool any_without_id(const std::vector<wire::FetchPartition>& partitions) {
  return std::ranges::any_of(partitions, &std::string::empty, &wire::FetchPartition::topic_id);
}

}  // namespace

FetchSession::~FetchSession() { close(); }

void FetchSession::close() {
  if (std::exchange(has_slot_, false)) SessionSlots::instance().give_back(broker_);
  in_step_ = false;
  if (id_ == 0) return;
  client_->network().send(
      {broker_, wire::fetch({}, {}, {.id = std::exchange(id_, 0)}), kCloseTimeout},
      [](const wire::Reply&) {});
}

wire::Request FetchSession::request(const BrokerAddress& broker,
                                    const std::vector<wire::FetchPartition>& partitions,
                                    const wire::FetchLimits& limits) {
  if (broker != broker_) close();
  broker_ = broker;
  const bool goes_on = std::exchange(in_step_, false) && may_continue(partitions);
  wire::Request request = goes_on ? incremental(partitions, limits) : full(partitions, limits);
  partition_bytes_ = limits.partition_bytes;
  return request;
}

// A session names all its topics in one way, and knows one topic of each name.
bool FetchSession::may_continue(const std::vector<wire::FetchPartition>& partitions) const {
  if (epoch_ == std::numeric_limits<std::int32_t>::max()) return false;
  return any_without_id(partitions) == by_name_ &&
         std::ranges::all_of(partitions, [&](const wire::FetchPartition& each) {
           const auto known = asked_.lower_bound({each.partition.topic, 0});
           return known == asked_.end() || known->first.topic != each.partition.topic ||
                  known->second.partition.topic_id == each.topic_id;
         });
}

wire::Request FetchSession::full(const std::vector<wire::FetchPartition>& partitions,
                                 const wire::FetchLimits& limits) {
  asked_.clear();
  answers_.clear();
  epoch_ = 0;
  has_slot_ = has_slot_ || SessionSlots::instance().take(broker_, partitions.size());
  if (!has_slot_) return wire::fetch(partitions, limits);
  by_name_ = any_without_id(partitions);
  for (const wire::FetchPartition& each : partitions) asked_[each.partition] = {each};
  return wire::fetch(partitions, limits, {.id = id_, .epoch = 0});  // That replaces the old one.
}

wire::Request FetchSession::incremental(const std::vector<wire::FetchPartition>& partitions,
                                        const wire::FetchLimits& limits) {
  wire::SessionStep step{.id = id_, .epoch = ++epoch_, .by_name = by_name_};
  std::vector<wire::FetchPartition> changed;
  for (const wire::FetchPartition& each : partitions) {
    Asked& asked = asked_[each.partition];
    asked.epoch = epoch_;
    if (asked.partition == each && limits.partition_bytes == partition_bytes_) continue;
    changed.push_back(asked.partition = each);
  }
  std::erase_if(asked_, [&](const auto& entry) {
    const auto& [name, asked] = entry;
    if (asked.epoch == epoch_) return false;
    step.forgotten.push_back(asked.partition);
    answers_.erase(name);
    answers_.erase({asked.partition.topic_id, name.index});
    return true;
  });
  return wire::fetch(std::move(changed), limits, std::move(step));
}

std::optional<wire::FetchReply> FetchSession::read(const wire::Reply& reply) {
  wire::FetchReply fetched = reply.read(wire::read_fetch);
  // If the cause is not the session, a full fetch meets it again.
  if (!fetched.status.ok()) return epoch_ == 0 ? std::optional(fetched) : std::nullopt;
  if (epoch_ == 0) id_ = has_slot_ ? fetched.session_id : 0;
  if (id_ == 0) return fetched;
  // Over its quota, Kafka answers for no partition at all.
  if (fetched.throttle == Millis{0} || !fetched.partitions.empty()) complete(fetched);
  in_step_ = fetched.session_id == id_ && fetched.partitions.size() <= asked_.size();
  return fetched;
}

// A broker leaves out a partition that has no records, no error, and its last high watermark.
void FetchSession::complete(wire::FetchReply& reply) {
  for (const wire::FetchedPartition& each : reply.partitions) {
    if (!each.status.ok() || each.preferred_replica >= 0) {
      answers_.erase(each.partition);
      continue;
    }
    Answer& answer = answers_[each.partition] = {each, epoch_};
    answer.partition.log = {};
    answer.partition.aborted.clear();
    answer.partition.divergence.reset();
  }
  for (const auto& [name, answer] : answers_) {
    if (answer.epoch != epoch_) reply.partitions.push_back(answer.partition);
  }
}

}  // namespace weir::kafka
