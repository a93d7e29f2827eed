#include "connectors/kafka/consumer/idle_fetch.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

// All fetches end at a multiple of this, so that those which began apart are joined.
constexpr Millis kIdleFetchPeriod = 2s;
constexpr Millis kIdleFetchTimeout = 10s;

// A broker reads every partition of a fetch, so a large one must not be repeated for each record.
constexpr std::chrono::microseconds kDelayForEachPartition{25};

// By the topic's id if the reply has ids, and else by its name.
std::map<TopicPartition, const wire::FetchedPartition*> index_of(const wire::FetchReply& reply) {
  std::map<TopicPartition, const wire::FetchedPartition*> found;
  for (const wire::FetchedPartition& each : reply.partitions) found[each.partition] = &each;
  return found;
}

bool has_nothing(const wire::FetchedPartition& found, std::int64_t offset) {
  return found.status.ok() && !found.divergence && found.preferred_replica < 0 &&
         found.log.empty() && found.last_stable <= offset;
}

}  // namespace

void IdleFetch::add(const BrokerAddress& broker, const std::shared_ptr<Watch>& watch) {
  enqueue(broker, {watch}, 10ms);
}

void IdleFetch::enqueue(const BrokerAddress& broker, const Watches& watches,
                        Instant::duration delay) {
  if (watches.empty()) return;
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = waiting_.try_emplace(broker);
  entry->second.insert(entry->second.end(), watches.begin(), watches.end());
  if (!is_new) return;
  client_->network().run_at(client_->clock().now() + delay, [weak = weak_from_this(), broker] {
    if (const auto self = weak.lock()) self->fetch(broker);
  });
}

void IdleFetch::fetch(const BrokerAddress& broker) {
  MutexLock lock(mutex_);
  const Watches all = std::move(waiting_.extract(broker).mapped());
  lock.unlock();

  std::map<TopicPartition, wire::FetchPartition> wanted;
  Watches included;
  Watches apart;  // A fetch names a partition once, and these are at another offset of one.
  for (const std::weak_ptr<Watch>& weak : all) {
    const std::shared_ptr<Watch> watch = weak.lock();
    if (!watch) continue;
    const bool conflicts = std::ranges::any_of(watch->partitions, [&](const auto& each) {
      const auto found = wanted.find(each.partition);
      return found != wanted.end() && found->second != each;
    });
    (conflicts ? apart : included).push_back(weak);
    if (conflicts) continue;
    for (const wire::FetchPartition& each : watch->partitions) wanted.emplace(each.partition, each);
  }
  enqueue(broker, apart, 0ms);
  if (included.empty()) return;

  std::vector<wire::FetchPartition> partitions;
  for (auto& [name, each] : wanted) partitions.push_back(std::move(each));
  const Instant now = client_->clock().now();
  const Instant ends_at = wire::next_multiple(now + kIdleFetchPeriod / 4, kIdleFetchPeriod);
  const auto wait = std::chrono::ceil<Millis>(ends_at - now);
  const wire::FetchLimits limits{.wait = wait, .max_bytes = 1, .partition_bytes = 1};
  lock.lock();
  Session& session = sessions_.try_emplace(broker, client_).first->second;
  const bool in_session = !session.in_use && (2 * partitions.size() >= session.fetches.size() ||
                                              now - session.used_at > kIdleFetchPeriod);
  session.in_use |= in_session;
  wire::Request request = in_session ? session.fetches.request(broker, partitions, limits)
                                     : wire::fetch(std::move(partitions), limits);
  lock.unlock();
  client_->network().send(
      {broker, std::move(request), wait + kIdleFetchTimeout},
      [weak = weak_from_this(), broker, included, ends_at, in_session](const wire::Reply& reply) {
        const auto self = weak.lock();
        if (!self) return;
        const std::optional<wire::FetchReply> fetched = self->read(broker, in_session, reply);
        if (fetched) return self->on_reply(broker, included, ends_at, *fetched);
        self->enqueue(broker, included, 0ms);
      });
}

std::optional<wire::FetchReply> IdleFetch::read(const BrokerAddress& broker, bool in_session,
                                                const wire::Reply& reply) {
  try {
    if (!in_session) return reply.read(wire::read_fetch);
    const MutexLock lock(mutex_);
    Session& session = sessions_.at(broker);
    session.in_use = false;
    session.used_at = client_->clock().now();
    return session.fetches.read(reply);
  } catch (const std::runtime_error&) {
    return wire::FetchReply{};  // Each fetcher meets the cause itself, and reports it.
  }
}

void IdleFetch::on_reply(const BrokerAddress& broker, const Watches& watches, Instant ends_at,
                         const wire::FetchReply& fetched) {
  // Over its quota, Kafka answers for no partition at all.
  if (fetched.throttle > 0ms && fetched.partitions.empty()) {
    return enqueue(broker, watches, fetched.throttle);
  }
  const auto found = index_of(fetched);
  const auto is_idle = [&](const wire::FetchPartition& each) {
    const auto answer =
        found.find({fetched.by_id ? each.topic_id : each.partition.topic, each.partition.index});
    return answer != found.end() && has_nothing(*answer->second, each.offset);
  };
  Watches idle;
  for (const std::weak_ptr<Watch>& weak : watches) {
    const std::shared_ptr<Watch> watch = weak.lock();
    if (!watch) continue;
    if (fetched.status.ok() && std::ranges::all_of(watch->partitions, is_idle)) {
      watch->idle_ms = client_->clock().epoch_ms();
      idle.push_back(weak);
    } else {
      watch->changed();
    }
  }
  Instant::duration delay = 2ms + kDelayForEachPartition * found.size();
  // It came early for no reason that shows, and so would the next.
  if (idle.size() == watches.size() && client_->clock().now() < ends_at - 100ms) delay += 100ms;
  enqueue(broker, idle, std::max<Instant::duration>(delay, fetched.throttle));
}

}  // namespace weir::kafka
