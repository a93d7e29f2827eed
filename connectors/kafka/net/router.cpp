#include "connectors/kafka/net/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/rdkafka/client.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kFirstPause = 50ms;
constexpr Millis kLongestPause = 1s;  // Also how long a silent broker is the only one asked.
constexpr std::size_t kAskedAtOnce = 4;

}  // namespace

Router::Router(const Cluster& cluster, Millis refresh_interval, Owner owner)
    : owner_(std::move(owner)),
      interval_(number_setting(cluster, {"topic.metadata.refresh.interval.ms"},
                               timeout_ms(refresh_interval))),
      timeout_(number_setting(cluster, {"socket.timeout.ms"}, 60'000)),
      first_backoff_(std::max(1, number_setting(cluster, {"reconnect.backoff.ms"}, 100))),
      longest_backoff_(number_setting(cluster, {"reconnect.backoff.max.ms"}, 1000)),
      courier_(cluster) {
  for (const std::string& broker : cluster.brokers) {
    bootstrap_.push_back(parse_broker(broker, "bootstrap.servers"));
  }
}

const TopicMetadata* Router::topic(const std::string& name) const {
  const std::vector<TopicMetadata>& topics = known_.metadata.topics;
  const auto found = std::ranges::lower_bound(topics, name, {}, &TopicMetadata::name);
  return found != topics.end() && found->name == name ? &*found : nullptr;
}

wire::Status Router::refusal(const std::string& topic) const {
  const auto found = known_.failed_topics.find(topic);
  return found == known_.failed_topics.end() ? wire::Status{} : found->second;
}

std::optional<Router::Leader> Router::leader(const TopicPartition& partition) const {
  const TopicMetadata* found = topic(partition.topic);
  const auto index = static_cast<std::size_t>(partition.index);
  if (found == nullptr || index >= found->partitions.size()) return std::nullopt;
  const PartitionMetadata& known = found->partitions[index];
  if (!known.leader || !knows(*known.leader)) return std::nullopt;
  return Leader{*known.leader, known.leader_epoch};
}

void Router::doubt() {
  doubted_ = true;
  refresh();
}

bool Router::reached(Instant time, Instant now) {
  if (time <= now) return true;
  // An earlier alarm will do, since whoever waits asks again then.
  if (!alarms_.empty() && *alarms_.begin() <= time) return false;
  alarms_.insert(time);
  courier_.run_at(time, [this, time] {
    owner_.run([this, time] {
      alarms_.erase(time);
      refresh();
    });
  });
  return false;
}

wire::Courier::Done Router::as_job(
    std::function<void(const std::shared_ptr<const wire::Reply>&)> handle) {
  return [this, handle = std::move(handle)](wire::Reply reply) {
    owner_.run(
        [handle, kept = std::make_shared<const wire::Reply>(std::move(reply))] { handle(kept); });
  };
}

void Router::ask(std::int32_t broker, wire::Request request, Millis timeout, Take take, Fail fail) {
  Load& load = loads_[broker];
  ++load.requests;
  load.asked_at = system_clock().now();
  const auto handle = [this, &load, take = std::move(take), fail = std::move(fail)](auto& reply) {
    --load.requests;
    Millis rest{};
    try {
      rest = take(reply);
      load.backoff = {};
    } catch (const std::runtime_error& error) {
      rest = load.backoff = std::max(first_backoff_, std::min(2 * load.backoff, longest_backoff_));
      log_trouble(error.what());
      fail(error.what());
      doubt();
    }
    load.rests_until = std::max(load.rests_until, system_clock().now() + rest);
  };
  courier_.send({addresses_.at(broker), std::move(request)}, timeout, as_job(handle));
}

void Router::refresh() {
  const Instant now = system_clock().now();
  const bool settled = informant_ && !doubted_;
  if (settled && interval_ <= 0ms) return;
  const Millis wait = settled ? interval_ : informant_ || asking_.empty() ? pause_ : kLongestPause;
  if (!reached(asked_at_ + wait, now)) return;
  const std::vector<std::string> topics = owner_.topics();
  if (topics.empty()) {
    // Nothing keeps them fresh now, so whoever needs one next must doubt.
    known_.metadata.topics.clear();
    known_.failed_topics.clear();
    ++edition_;
    return;
  }
  const bool again = now - asked_at_ < 2 * kLongestPause && !settled;
  pause_ = again ? std::min(2 * pause_, kLongestPause) : kFirstPause;
  asked_at_ = now;
  const std::optional<BrokerAddress> last = std::exchange(informant_, std::nullopt);
  if (last && !again) {
    ask_for_metadata(*last, topics);
  } else {
    // Where answers do not help, the broker that gives them may be cut off from its cluster.
    std::vector<BrokerAddress> candidates = bootstrap_;
    for (const auto& [id, address] : addresses_) {
      if (std::ranges::count(bootstrap_, address) == 0) candidates.push_back(address);
    }
    for (std::size_t left = last ? 1 : std::min(kAskedAtOnce, candidates.size()); left > 0;
         --left) {
      ask_for_metadata(candidates[turn_++ % candidates.size()], topics);
    }
  }
  (void)reached(now + kLongestPause, now);
}

void Router::ask_for_metadata(const BrokerAddress& address,
                              const std::vector<std::string>& topics) {
  if (!asking_.insert(address).second) return;
  courier_.send({address, wire::metadata(topics)}, timeout_, as_job([this, address](auto& reply) {
                  asking_.erase(address);
                  if (informant_) return;  // Another was quicker.
                  try {
                    learn(reply->read(wire::read_metadata));
                    informant_ = address;
                  } catch (const std::runtime_error& error) {
                    trouble_ = error.what();
                    log_trouble(trouble_);
                  }
                  refresh();
                }));
}

void Router::learn(wire::MetadataReply fresh) {
  if (fresh.metadata.brokers.empty()) throw RetriableError("Kafka lists no live broker.");
  // A broker that is behind must not lead back to a deposed leader, whose log may differ.
  for (TopicMetadata& each : fresh.metadata.topics) {
    const TopicMetadata* old = topic(each.name);
    if (old == nullptr || old->id.empty() || old->id != each.id) continue;
    for (std::size_t i = 0; i < std::min(old->partitions.size(), each.partitions.size()); ++i) {
      const std::int32_t epoch = each.partitions[i].leader_epoch;
      if (epoch >= 0 && epoch < old->partitions[i].leader_epoch) {
        each.partitions[i] = old->partitions[i];
      }
    }
  }
  known_ = std::move(fresh);
  addresses_.clear();
  for (const BrokerMetadata& broker : known_.metadata.brokers) {
    addresses_[broker.id] = {broker.host, broker.port};
  }
  ++edition_;
  doubted_ = false;
  trouble_.clear();
}

}  // namespace weir::kafka
