#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/net/inbox.h"

namespace weir::kafka {

// One fetcher's or producer's use of a ClusterClient: the leaders of its topics, its requests and
// their back-off. It never waits and has no lock. One thread at a time calls it, and replies,
// timers and new metadata take effect within poll().
class NetworkClient {
 public:
  struct Leader {
    std::int32_t broker = 0;
    std::int32_t epoch = -1;
    bool operator==(const Leader&) const = default;
  };

  struct Load {
    int requests = 0;  // In flight.
    Instant sent_at;
    Instant backoff_until;  // After a failure, or as its quota demands.
    Millis backoff{};
    std::string error;  // Empty unless the last request failed.
    Instant failing_since;
  };

  // Gets a reply, and returns how long to send that broker nothing. It may throw before it has
  // changed anything.
  using OnReply = std::function<Millis(const std::shared_ptr<const wire::Reply>&)>;
  using OnFailure = std::function<void(const std::string& cause)>;

  // `interest` may start with no topics. `wake` is called from any thread when poll() has work.
  NetworkClient(std::shared_ptr<ClusterClient> shared, const Cluster& cluster,
                MetadataCache::Interest interest, std::function<void()> wake);
  ~NetworkClient();

  // Returns whether anything has happened.
  bool poll() { return inbox_.run(); }

  [[nodiscard]] ClusterClient& shared() const { return *shared_; }
  [[nodiscard]] const Clock& clock() const { return shared_->clock(); }
  [[nodiscard]] const Inbox& inbox() const { return inbox_; }

  [[nodiscard]] const MetadataSnapshot& metadata() const { return metadata_; }
  [[nodiscard]] const TopicMetadata* topic(const std::string& name) const;
  [[nodiscard]] wire::Status topic_error(const std::string& name) const;
  [[nodiscard]] std::optional<Leader> leader(const TopicPartition& partition) const;
  [[nodiscard]] const BrokerAddress* address(std::int32_t broker) const;
  [[nodiscard]] const std::string& cluster_id() const { return metadata_.brokers->cluster_id; }
  [[nodiscard]] std::uint64_t version() const { return version_; }  // Rises with each snapshot.
  [[nodiscard]] std::string metadata_error() const;

  // Marks the metadata stale, and schedules a refresh with a back-off. The topic is followed from
  // now on.
  void request_update(const std::string& topic);
  void request_update();

  void refresh_now();
  [[nodiscard]] bool update_pending() const { return update_pending_; }

  [[nodiscard]] const Load& load(std::int32_t broker) const { return loads_[broker]; }

  // Whether `time` has come. If not, poll() has work then.
  [[nodiscard]] bool reached(Instant time, Instant now);

  void send(std::int32_t broker, wire::Request request, Millis timeout, OnReply on_reply,
            OnFailure on_failure) {
    send(broker, {.request = std::move(request), .timeout = timeout}, std::move(on_reply),
         std::move(on_failure));
  }

  // Asked on an I/O thread as a reply arrives. If not, that waits until another wakes the owner.
  using IsUrgent = std::function<bool()>;

  // The same, for a call that lacks only its address and its owner.
  void send(std::int32_t broker, wire::Call call, OnReply on_reply, OnFailure on_failure,
            IsUrgent is_urgent = nullptr);

  // A callback for an I/O thread, which has `handle` called within poll().
  [[nodiscard]] wire::Network::Done in_poll(
      std::function<void(const std::shared_ptr<const wire::Reply>&)> handle,
      IsUrgent is_urgent = nullptr) const;

 private:
  void schedule_update(Instant not_before);
  void take_snapshot(std::uint64_t request, MetadataSnapshot snapshot);

  const std::shared_ptr<ClusterClient> shared_;
  const Millis first_backoff_;
  const Millis longest_backoff_;
  Inbox inbox_;
  const std::uint64_t subscription_;

  MetadataCache::Interest interest_;
  const bool fixed_topics_ = !interest_.topics.empty();
  MetadataSnapshot metadata_;
  std::uint64_t version_ = 0;
  MetadataCache::UpdateRequest update_;
  bool update_pending_ = false;
  bool update_queued_ = false;  // It has yet to reach the cache.
  Millis update_backoff_{};

  mutable std::map<std::int32_t, Load> loads_;  // A broker is added when it is first named.
  std::set<Instant> timers_;
};

// The time between refreshes of metadata that the settings ask for.
[[nodiscard]] inline Millis metadata_max_age(const Cluster& cluster, Millis fallback) {
  return Millis{number_setting(cluster, {"topic.metadata.refresh.interval.ms"},
                               static_cast<int>(fallback.count()))};
}

}  // namespace weir::kafka
