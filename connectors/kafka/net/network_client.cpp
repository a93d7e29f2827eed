#include "connectors/kafka/net/network_client.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/net/warnings.h"

namespace weir::kafka {
namespace {

constexpr Millis kFirstUpdateBackoff{50};

// When a broker returns, this, the cache's own wait and the one after a failed request add up.
constexpr Millis kLongestUpdateBackoff{400};
constexpr Millis kUpdatesApart{2000};  // A request after this long is no repeat.

}  // namespace

NetworkClient::NetworkClient(std::shared_ptr<ClusterClient> shared, const Cluster& cluster,
                             MetadataCache::Interest interest, std::function<void()> wake)
    : shared_(std::move(shared)),
      first_backoff_(std::max(1, number_setting(cluster, {"reconnect.backoff.ms"}, 100))),
      longest_backoff_(number_setting(cluster, {"reconnect.backoff.max.ms"}, 400)),
      inbox_(std::move(wake)),
      subscription_(shared_->metadata().subscribe(
          [this, post = inbox_.poster()](std::uint64_t request, MetadataSnapshot snapshot) {
            post([this, request, fresh = std::move(snapshot)]() mutable {
              take_snapshot(request, std::move(fresh));
            });
          })),
      interest_(std::move(interest)) {}

NetworkClient::~NetworkClient() { shared_->metadata().unsubscribe(subscription_); }

const TopicMetadata* NetworkClient::topic(const std::string& name) const {
  const auto found = metadata_.topics.find(name);
  return found == metadata_.topics.end() ? nullptr : found->second.get();
}

wire::Status NetworkClient::topic_error(const std::string& name) const {
  const auto found = metadata_.topic_errors.find(name);
  return found == metadata_.topic_errors.end() ? wire::Status{} : found->second;
}

std::optional<NetworkClient::Leader> NetworkClient::leader(const TopicPartition& partition) const {
  const TopicMetadata* found = topic(partition.topic);
  const auto index = static_cast<std::size_t>(partition.index);
  if (found == nullptr || index >= found->partitions.size()) return std::nullopt;
  const PartitionMetadata& known = found->partitions[index];
  if (!known.leader || address(*known.leader) == nullptr) return std::nullopt;
  return Leader{*known.leader, known.leader_epoch};
}

const BrokerAddress* NetworkClient::address(std::int32_t broker) const {
  const auto found = metadata_.brokers->addresses.find(broker);
  return found == metadata_.brokers->addresses.end() ? nullptr : &found->second;
}

std::string NetworkClient::metadata_error() const {
  return shared_->metadata().failure().value_or(MetadataFailure{}).cause;
}

void NetworkClient::request_update(const std::string& topic) {
  const bool added = interest_.topics.insert(topic).second;
  if (added && topic_error(topic).ok()) return refresh_now();
  if (added && update_pending_) return schedule_update(update_.not_before);
  request_update();
}

void NetworkClient::request_update() {
  if (update_pending_) return;
  const Instant now = clock().now();
  const bool again = now - update_.not_before < kUpdatesApart;
  update_backoff_ =
      again ? std::clamp(2 * update_backoff_, kFirstUpdateBackoff, kLongestUpdateBackoff)
            : Millis{};
  // At a multiple, so that the tasks which wait for one broker share their requests.
  schedule_update(again ? std::max(now, wire::next_multiple(update_.not_before, update_backoff_))
                        : now);
}

void NetworkClient::refresh_now() { schedule_update(clock().now()); }

// In the next poll(), so that the topics which start together go in one request.
void NetworkClient::schedule_update(Instant not_before) {
  update_ = {update_.number + 1, not_before, update_backoff_ == kLongestUpdateBackoff};
  update_pending_ = true;
  if (std::exchange(update_queued_, true)) return;
  inbox_.poster()([this] {
    update_queued_ = false;
    shared_->metadata().request_update(subscription_, interest_, update_);
  });
}

void NetworkClient::take_snapshot(std::uint64_t request, MetadataSnapshot snapshot) {
  if (request != update_.number) return;  // It is older than what was asked for since.
  update_pending_ = false;
  metadata_ = std::move(snapshot);
  ++version_;
  // Deleted topics must not pile up. Whoever still needs one asks again.
  if (fixed_topics_) return;
  for (const auto& [name, status] : metadata_.topic_errors) interest_.topics.erase(name);
}

bool NetworkClient::reached(Instant time, Instant now) {
  if (time <= now) return true;
  // An earlier timer will do, since whoever waits asks again then.
  if (!timers_.empty() && *timers_.begin() <= time) return false;
  timers_.insert(time);
  shared_->network().run_at(
      time, [this, time, post = inbox_.poster()] { post([this, time] { timers_.erase(time); }); });
  return false;
}

wire::Network::Done NetworkClient::in_poll(
    std::function<void(const std::shared_ptr<const wire::Reply>&)> handle,
    IsUrgent is_urgent) const {
  return [post = inbox_.poster(), handle = std::move(handle),
          is_urgent = std::move(is_urgent)](wire::Reply reply) mutable {
    post([handle = std::move(handle),
          kept = std::make_shared<const wire::Reply>(std::move(reply))] { handle(kept); },
         !is_urgent || is_urgent());
  };
}

void NetworkClient::send(std::int32_t broker, wire::Call call, OnReply on_reply,
                         OnFailure on_failure, IsUrgent is_urgent) {
  Load& load = loads_[broker];
  ++load.requests;
  load.sent_at = clock().now();
  // It has not been needed for a while, so its old failure says nothing.
  if (load.sent_at - load.backoff_until > std::chrono::seconds{10}) load.error.clear();
  auto handle = [this, &load, on_reply = std::move(on_reply),
                 on_failure = std::move(on_failure)](auto& reply) {
    --load.requests;
    Millis wait{};
    try {
      wait = on_reply(reply);
      load.backoff = {};
      load.error.clear();
    } catch (const std::runtime_error& error) {
      wait = load.backoff = std::max(first_backoff_, std::min(2 * load.backoff, longest_backoff_));
      if (std::exchange(load.error, error.what()).empty()) load.failing_since = load.sent_at;
      warn_rate_limited(load.error);
      on_failure(error.what());
      request_update();
    }
    load.backoff_until = std::max(load.backoff_until, clock().now() + wait);
  };
  call.to = metadata_.brokers->addresses.at(broker);
  call.owner = inbox_.owner();
  shared_->network().send(std::move(call), in_poll(std::move(handle), std::move(is_urgent)));
}

}  // namespace weir::kafka
