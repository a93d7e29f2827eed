#include "connectors/kafka/net/metadata_cache.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/net/warnings.h"

namespace weir::kafka {
namespace {

constexpr Millis kFirstRoundBackoff{50};
constexpr Millis kLongestRoundBackoff{400};
constexpr Millis kSilentBrokerTimeout{1000};  // Then others are asked as well.
constexpr std::size_t kAskedAtOnce = 4;

// While metadata changes, brokers differ for a moment, and asking another could undo a change.
constexpr Millis kSettleTime{2000};

// Many subscribers that start in turn must not keep a broker listing all its topics.
constexpr std::chrono::microseconds kPauseForEachTopic{50};

}  // namespace

MetadataCache::MetadataCache(const Cluster& cluster, std::shared_ptr<wire::Network> network)
    : network_(std::move(network)),
      timeout_(number_setting(cluster, {"socket.timeout.ms"}, 60'000)) {
  for (const std::string& broker : parse_brokers(cluster.address(), "bootstrap.servers")) {
    bootstrap_.push_back(parse_broker(broker, "bootstrap.servers"));
  }
}

std::uint64_t MetadataCache::subscribe(Deliver deliver) {
  const MutexLock lock(mutex_);
  subscribers_[++serials_].deliver = std::move(deliver);
  return serials_;
}

void MetadataCache::unsubscribe(std::uint64_t id) {
  const MutexLock lock(mutex_);
  subscribers_.erase(id);
  if (subscribers_.empty()) round_.reset();
}

void MetadataCache::request_update(std::uint64_t id, Interest interest,
                                   const UpdateRequest& request) {
  const MutexLock lock(mutex_);
  Subscriber& subscriber = subscribers_.at(id);
  subscriber.interest = std::move(interest);
  subscriber.request = request;
  subscriber.answered = false;
  subscriber.due = request.not_before;
  if (!round_) wake_at(due(subscriber));
}

std::optional<MetadataFailure> MetadataCache::failure() const {
  const MutexLock lock(mutex_);
  return round_ ? std::optional(round_->failure) : std::nullopt;
}

BrokerAddress MetadataCache::any_broker(std::size_t attempt) const {
  const MutexLock lock(mutex_);
  if (attempt == 0 && preferred_) return *preferred_;
  const std::vector<BrokerAddress> all = candidates();
  return all[attempt % all.size()];
}

std::vector<BrokerAddress> MetadataCache::candidates() const {
  std::vector<BrokerAddress> all = bootstrap_;
  for (const auto& [id, address] : brokers_->addresses) {
    if (std::ranges::count(bootstrap_, address) == 0) all.push_back(address);
  }
  return all;
}

void MetadataCache::wake_at(Instant time) {
  if (time >= wake_at_) return;
  wake_at_ = time;
  network_->run_at(time, [weak = weak_from_this(), time] {
    const std::shared_ptr<MetadataCache> self = weak.lock();
    if (!self) return;
    const MutexLock lock(self->mutex_);
    if (self->wake_at_ != time) return;
    self->wake_at_ = Instant::max();
    self->advance();
  });
}

Instant MetadataCache::due(const Subscriber& subscriber) const {
  return subscriber.interest.pattern ? std::max(subscriber.due, earliest_listing_) : subscriber.due;
}

void MetadataCache::advance() {
  const Instant now = network_->clock().now();
  if (!round_) {
    const Subscriber* first = nullptr;
    for (const auto& [id, subscriber] : subscribers_) {
      if (first == nullptr || due(subscriber) < due(*first)) first = &subscriber;
    }
    if (first == nullptr) return;
    if (due(*first) > now) return wake_at(due(*first));
    begin_round(first->interest.pattern != nullptr, now);
  }
  if (now >= round_->retry_at) ask_brokers(now);
  wake_at(round_->retry_at);
}

// A listing hides the topics that ACLs deny, so it does not serve those who name their topics.
void MetadataCache::begin_round(bool listing, Instant now) {
  round_ = Round{.number = ++serials_, .failure = {.since = now}};
  std::set<std::string> topics;
  bool repeated = false;
  for (const auto& [id, subscriber] : subscribers_) {
    if (subscriber.due > now || listing != (subscriber.interest.pattern != nullptr)) continue;
    round_->requests[id] = subscriber.request.number;
    topics.insert(subscriber.interest.topics.begin(), subscriber.interest.topics.end());
    repeated |= !subscriber.answered && subscriber.request.repeated;
  }
  if (!listing) round_->topics.emplace(topics.begin(), topics.end());
  // Where answers do not help, the broker that gives them may be cut off from its cluster.
  const auto& live = brokers_->addresses;
  if (repeated && preferred_ && now - changed_at_ >= kSettleTime) {
    preferred_ =
        std::next(live.begin(), static_cast<std::ptrdiff_t>(turn_++ % live.size()))->second;
  }
}

void MetadataCache::ask_brokers(Instant now) {
  std::vector<BrokerAddress> chosen;
  if (const auto last = std::exchange(preferred_, std::nullopt); last && !asking_.contains(*last)) {
    chosen.push_back(*last);
  } else {
    const std::vector<BrokerAddress> all = candidates();
    while (chosen.size() < std::min(kAskedAtOnce, all.size())) {
      chosen.push_back(all[turn_++ % all.size()]);
    }
  }
  round_->retry_at = now + kSilentBrokerTimeout;
  for (const BrokerAddress& broker : chosen) {
    if (!asking_.emplace(broker, round_->number).second) continue;
    network_->send(
        {broker, wire::metadata(round_->topics), timeout_},
        [weak = weak_from_this(), round = round_->number, broker](const wire::Reply& reply) {
          if (const auto self = weak.lock()) self->on_reply(round, broker, reply);
        });
  }
}

void MetadataCache::on_reply(std::uint64_t round, const BrokerAddress& from,
                             const wire::Reply& reply) {
  wire::MetadataReply fresh;
  MetadataFailure failure;
  try {
    fresh = reply.read(wire::read_metadata);
    if (fresh.metadata.brokers.empty()) {
      throw RetriableError("Kafka at " + from.text() +
                           " lists no live broker; it may be starting.");
    }
  } catch (const std::runtime_error& error) {
    failure = {.cause = error.what(), .lasting = !dynamic_cast<const RetriableError*>(&error)};
  }
  const Instant now = network_->clock().now();
  const MutexLock lock(mutex_);
  asking_.erase(from);
  if (!round_) return;
  const bool awaited = std::ranges::any_of(
      asking_, [number = round_->number](const auto& each) { return each.second == number; });
  if (round != round_->number) {
    if (!awaited) round_->retry_at = now;  // It was busy with an earlier round, and is free now.
  } else if (!failure.cause.empty()) {
    warn_rate_limited(failure.cause);
    // A refusal says more than "no answer".
    if (failure.lasting || !round_->refused) round_->failure.cause = failure.cause;
    round_->refused |= failure.lasting;
    round_->failure.lasting = round_->refused || (brokers_->addresses.empty() && !awaited);
    if (awaited) return;
    round_->backoff = std::clamp(2 * round_->backoff, kFirstRoundBackoff, kLongestRoundBackoff);
    round_->retry_at = std::min(round_->retry_at, now + round_->backoff);
  } else {
    preferred_ = from;
    learn(fresh);
    for (const auto& [id, number] : round_->requests) {
      const auto found = subscribers_.find(id);
      if (found == subscribers_.end() || found->second.request.number != number) continue;
      const Millis interval = found->second.interest.interval;
      found->second.due =
          interval > Millis{0} ? wire::next_multiple(now, interval) : Instant::max();
      deliver(found->second, fresh.failed_topics);
    }
    if (!round_->topics) earliest_listing_ = now + kPauseForEachTopic * topics_.size();
    round_.reset();
  }
  advance();
}

void MetadataCache::learn(wire::MetadataReply& reply) {
  LiveBrokers brokers{reply.metadata.cluster_id};
  for (const BrokerMetadata& broker : reply.metadata.brokers) {
    brokers.addresses[broker.id] = {broker.host, broker.port};
  }
  if (brokers != *brokers_) brokers_ = std::make_shared<LiveBrokers>(std::move(brokers));

  std::vector<TopicMetadata>& listed = reply.metadata.topics;
  const auto forget = [&](const std::string& name) REQUIRES(mutex_) {
    const auto found = topics_.find(name);
    if (found == topics_.end() ||
        std::ranges::binary_search(listed, name, {}, &TopicMetadata::name))
      return;
    by_serial_.erase(found->second.serial);
    topics_.erase(found);
    changed_at_ = network_->clock().now();
  };
  if (round_->topics) {
    for (const std::string& name : *round_->topics) forget(name);
  } else {
    for (auto next = topics_.begin(); next != topics_.end();) forget((next++)->first);
  }
  for (TopicMetadata& topic : listed) learn(std::move(topic));
}

void MetadataCache::learn(TopicMetadata fresh) {
  Topic& known = topics_[fresh.name];
  if (!known.metadata) {
    known.serial = ++serials_;
    by_serial_[known.serial] = &known;
  } else if (!fresh.id.empty() && fresh.id == known.metadata->id) {
    // A broker that is behind must not lead back to a deposed leader, whose log may differ, nor
    // take partitions away.
    const std::vector<PartitionMetadata>& old = known.metadata->partitions;
    for (std::size_t i = 0; i < old.size(); ++i) {
      if (i == fresh.partitions.size()) fresh.partitions.push_back(old[i]);
      const std::int32_t epoch = fresh.partitions[i].leader_epoch;
      if (epoch >= 0 && epoch < old[i].leader_epoch) fresh.partitions[i] = old[i];
    }
  }
  if (known.metadata && *known.metadata == fresh) return;
  known.metadata = std::make_shared<TopicMetadata>(std::move(fresh));
  changed_at_ = network_->clock().now();
}

void MetadataCache::deliver(Subscriber& subscriber,
                            const std::map<std::string, wire::Status>& errors) {
  MetadataSnapshot snapshot{brokers_};
  const auto add = [&](const std::string& name) REQUIRES(mutex_) {
    const auto found = topics_.find(name);
    if (found != topics_.end()) snapshot.topics[name] = found->second.metadata;
    return found != topics_.end();
  };
  for (const std::string& name : subscriber.interest.topics) {
    if (add(name)) continue;
    const auto error = errors.find(name);
    snapshot.topic_errors[name] =
        error == errors.end() ? wire::Status{wire::Code::kUnknownTopic} : error->second;
  }
  if (const auto& pattern = subscriber.interest.pattern) {
    // Each name is matched once, since there may be thousands of patterns and of topics.
    for (auto next = by_serial_.lower_bound(subscriber.matched_to); next != by_serial_.end();
         ++next) {
      if (pattern(*next->second->metadata)) subscriber.matches.insert(next->second->metadata->name);
    }
    subscriber.matched_to = serials_ + 1;
    std::erase_if(subscriber.matches,
                  [&](const std::string& name) REQUIRES(mutex_) { return !add(name); });
  }
  if (std::exchange(subscriber.answered, true) && snapshot == subscriber.last) return;
  subscriber.last = snapshot;
  subscriber.deliver(subscriber.request.number, std::move(snapshot));
}

}  // namespace weir::kafka
