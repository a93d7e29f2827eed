#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/admin/blocking_client.h"
#include "connectors/kafka/net/purpose.h"
#include "connectors/kafka/protocol/messages.h"

namespace weir::kafka::wire {

// Finds the broker that a request belongs to, and tries again while time may help.
class Session {
 public:
  Session(const Cluster& cluster, Millis timeout);

  [[nodiscard]] BlockingClient& network() { return network_; }
  [[nodiscard]] const Cluster& cluster() const { return cluster_; }

  // Repeats `attempt` while it throws RetriableError, within the timeout. The calls below belong
  // inside one, and share its deadline.
  void retry(const std::function<void()>& attempt);
  [[nodiscard]] Millis time_left() const;

  // As retry(), with the partition's leader, which it looks up again after a failure. `inspect`
  // sees the metadata of each such look-up.
  void retry_at_leader(const TopicPartition& partition,
                       const std::function<void(const BrokerAddress&)>& attempt,
                       const std::function<void(const Metadata&)>& inspect = nullptr);
  void learn_leaders(const Metadata& metadata);

  [[nodiscard]] Reply ask(const BrokerAddress& broker, const Request& request);
  [[nodiscard]] Reply ask_any(const Request& request);
  [[nodiscard]] Reply ask_controller(const Request& request);

  // No list means all topics. With `refused`, a topic that cannot be described fails alone.
  [[nodiscard]] Metadata metadata(const std::optional<std::vector<std::string>>& topics,
                                  std::map<std::string, std::string>* refused = nullptr);

  [[nodiscard]] BrokerAddress coordinator(const std::string& group, const Purpose& purpose);

  // Throws unless all is well: RetriableError if time may help, and the missing ACL if denied.
  void check(const Status& status, const Purpose& purpose);

 private:
  [[nodiscard]] Reply exchange(const BrokerAddress& broker, const Request& request, Instant by);

  Cluster cluster_;
  Millis timeout_;
  BlockingClient network_;
  Instant deadline_;
  std::vector<BrokerAddress> bootstrap_;
  std::vector<BrokerAddress> learnt_;  // A few more, for when those are gone.
  std::optional<BrokerAddress> any_;
  std::optional<BrokerAddress> controller_;
  std::map<TopicPartition, BrokerAddress> leaders_;
  bool told_not_controller_ = false;
  bool ever_reached_ = false;
};

}  // namespace weir::kafka::wire
