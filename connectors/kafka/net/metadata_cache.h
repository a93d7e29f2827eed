#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "connectors/kafka/net/network.h"
#include "connectors/kafka/protocol/messages.h"
#include "framework/api/mutex.h"

namespace weir::kafka {

struct LiveBrokers {
  std::string cluster_id;
  std::map<std::int32_t, BrokerAddress> addresses;
  bool operator==(const LiveBrokers&) const = default;
};

// One subscriber's part of the metadata. What has not changed keeps its pointer.
struct MetadataSnapshot {
  std::shared_ptr<const LiveBrokers> brokers = std::make_shared<LiveBrokers>();
  std::map<std::string, std::shared_ptr<const TopicMetadata>> topics;
  std::map<std::string, wire::Status> topic_errors;  // Of the topics that it named.
  bool operator==(const MetadataSnapshot&) const = default;
};

// Why the cluster's metadata is stale.
struct MetadataFailure {
  Instant since;         // When the request was made that has no answer yet.
  std::string cause;     // Empty while no broker has failed it.
  bool lasting = false;  // It is a refusal, or the cluster has never answered.
};

// The one cache of a cluster's brokers and topics. Subscribers that are due together share one
// Metadata request, so thousands of tasks cost about as much as one. Safe from any thread.
class MetadataCache : public std::enable_shared_from_this<MetadataCache> {
 public:
  struct Interest {
    std::set<std::string> topics;
    std::function<bool(const TopicMetadata&)> pattern;  // In place of `topics`. It must not change.
    Millis interval{};                                  // Between refreshes; 0 for none.
  };

  struct UpdateRequest {
    std::uint64_t number = 0;  // It comes back with each snapshot.
    Instant not_before;
    bool repeated = false;  // Earlier answers have not helped.
  };

  // Called on an I/O thread with the cache's lock held, so it must only queue the snapshot.
  using Deliver = std::function<void(std::uint64_t request, MetadataSnapshot)>;

  MetadataCache(const Cluster& cluster, std::shared_ptr<wire::Network> network);

  [[nodiscard]] std::uint64_t subscribe(Deliver deliver);
  void unsubscribe(std::uint64_t id);

  // The next snapshot is from a request that is sent after this call. Later ones come as the
  // subscriber's topics or the brokers change.
  void request_update(std::uint64_t id, Interest interest, const UpdateRequest& request);

  [[nodiscard]] std::optional<MetadataFailure> failure() const;

  // A broker for a request that any can answer. Each further attempt gets another.
  [[nodiscard]] BrokerAddress any_broker(std::size_t attempt) const;

 private:
  struct Subscriber {
    Deliver deliver;
    Interest interest;
    UpdateRequest request;
    bool answered = true;
    Instant due = Instant::max();
    MetadataSnapshot last;
    std::set<std::string> matches;  // Of its pattern, among the topics before `matched_to`.
    std::uint64_t matched_to = 0;
  };

  struct Topic {
    std::shared_ptr<const TopicMetadata> metadata;
    std::uint64_t serial = 0;
  };

  // One request, which is put to broker after broker until one answers.
  struct Round {
    std::uint64_t number = 0;
    std::optional<std::vector<std::string>> topics;   // None for all.
    std::map<std::uint64_t, std::uint64_t> requests;  // By subscriber.
    MetadataFailure failure;
    bool refused = false;
    Millis backoff{};
    Instant retry_at;
  };

  void wake_at(Instant time) REQUIRES(mutex_);
  [[nodiscard]] Instant due(const Subscriber& subscriber) const REQUIRES(mutex_);
  void advance() REQUIRES(mutex_);
  void begin_round(bool listing, Instant now) REQUIRES(mutex_);
  void ask_brokers(Instant now) REQUIRES(mutex_);
  void on_reply(std::uint64_t round, const BrokerAddress& from, const wire::Reply& reply);
  void learn(wire::MetadataReply& reply) REQUIRES(mutex_);
  void learn(TopicMetadata fresh) REQUIRES(mutex_);
  void deliver(Subscriber& subscriber, const std::map<std::string, wire::Status>& errors)
      REQUIRES(mutex_);
  [[nodiscard]] std::vector<BrokerAddress> candidates() const REQUIRES(mutex_);

  const std::shared_ptr<wire::Network> network_;
  const Millis timeout_;
  std::vector<BrokerAddress> bootstrap_;

  mutable Mutex mutex_;
  std::map<std::uint64_t, Subscriber> subscribers_ GUARDED_BY(mutex_);
  std::uint64_t serials_ GUARDED_BY(mutex_) = 0;  // For subscribers, topics and rounds.
  std::shared_ptr<const LiveBrokers> brokers_ GUARDED_BY(mutex_) = std::make_shared<LiveBrokers>();
  std::map<std::string, Topic> topics_ GUARDED_BY(mutex_);
  std::map<std::uint64_t, const Topic*> by_serial_ GUARDED_BY(mutex_);
  Instant changed_at_ GUARDED_BY(mutex_);

  std::optional<Round> round_ GUARDED_BY(mutex_);
  std::optional<BrokerAddress> preferred_ GUARDED_BY(mutex_);         // The one that answered last.
  std::map<BrokerAddress, std::uint64_t> asking_ GUARDED_BY(mutex_);  // With the round.
  std::size_t turn_ GUARDED_BY(mutex_) = 0;
  Instant earliest_listing_ GUARDED_BY(mutex_);
  Instant wake_at_ GUARDED_BY(mutex_) = Instant::max();
};

}  // namespace weir::kafka
