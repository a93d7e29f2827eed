#pragma once

#include <map>
#include <memory>

#include "connectors/kafka/net/cluster_client.h"

namespace weir::kafka {

// Takes requests to the broker that coordinates one group, and finds that broker again when it
// fails, refuses or falls silent. Safe from any thread; callbacks run on an I/O thread.
class Coordinator : public std::enable_shared_from_this<Coordinator> {
 public:
  // `client_id` goes on each request, and is what Kafka's tools show for a member.
  Coordinator(std::shared_ptr<ClusterClient> client, Cluster cluster, std::string group,
              std::string client_id);

  [[nodiscard]] const std::string& group() const { return group_; }
  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] wire::Network& network() const { return client_->network(); }

  void send(wire::Request request, Millis timeout, wire::Network::Done done);

  // For the status of each reply. It forgets a broker that no longer coordinates the group.
  void note(const wire::Status& status);

 private:
  struct InFlightRequest {
    wire::Request request;
    Millis timeout;
    wire::Network::Done done;
    std::optional<Instant> sent_at;
  };
  using Requests = std::map<std::uint64_t, std::shared_ptr<InFlightRequest>>;

  void dispatch() REQUIRES(mutex_);
  void find() REQUIRES(mutex_);
  void on_found(const wire::Reply& reply);
  void on_reply(std::uint64_t id, wire::Reply reply);
  void check_later() REQUIRES(mutex_);

  const std::shared_ptr<ClusterClient> client_;
  const Cluster cluster_;
  const std::string group_;
  const std::string client_id_;

  Mutex mutex_;
  std::optional<BrokerAddress> address_ GUARDED_BY(mutex_);  // Where it was last found.
  bool known_ GUARDED_BY(mutex_) = false;
  bool finding_ GUARDED_BY(mutex_) = false;
  bool checking_ GUARDED_BY(mutex_) = false;
  std::size_t attempt_ GUARDED_BY(mutex_) = 0;
  Requests requests_ GUARDED_BY(mutex_);
  std::uint64_t last_id_ GUARDED_BY(mutex_) = 0;
};

}  // namespace weir::kafka
