#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "connectors/kafka/net/network.h"
#include "connectors/kafka/protocol/messages.h"
#include "weir/clock.h"

namespace weir::kafka {

// Knows the leaders of its owner's topics, and takes requests to them without ever waiting. It has
// no lock: the owner makes one call at a time, and runs the router's jobs in the same way.
class Router {
 public:
  using Job = std::function<void()>;

  struct Owner {
    // Called on another thread. After a job, the owner looks for requests to make.
    std::function<void(Job)> run;
    std::function<std::vector<std::string>()> topics;
  };

  struct Leader {
    std::int32_t broker = 0;
    std::int32_t epoch = -1;
    bool operator==(const Leader&) const = default;
  };

  struct Load {
    int requests = 0;  // Under way.
    Instant asked_at;
    Instant rests_until;  // After a failure, or as its quota demands.
    Millis backoff{};
  };

  // Gets a reply, and returns how long the broker must rest. It may throw before it has changed
  // anything.
  using Take = std::function<Millis(const std::shared_ptr<const wire::Reply>&)>;
  using Fail = std::function<void(const std::string& cause)>;

  Router(const Cluster& cluster, Millis refresh_interval, Owner owner);

  [[nodiscard]] const TopicMetadata* topic(const std::string& name) const;
  [[nodiscard]] wire::Status refusal(const std::string& topic) const;
  [[nodiscard]] std::optional<Leader> leader(const TopicPartition& partition) const;
  [[nodiscard]] bool knows(std::int32_t broker) const { return addresses_.contains(broker); }
  [[nodiscard]] const std::string& cluster_id() const { return known_.metadata.cluster_id; }
  [[nodiscard]] std::uint64_t edition() const { return edition_; }       // Changes with the above.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }  // Why they may be stale.

  // What is known has proved wrong, or lacks something.
  void doubt();

  [[nodiscard]] const Load& load(std::int32_t broker) { return loads_[broker]; }

  // Whether `time` has come. If not, the owner gets a job then.
  [[nodiscard]] bool reached(Instant time, Instant now);

  void ask(std::int32_t broker, wire::Request request, Millis timeout, Take take, Fail fail);

 private:
  [[nodiscard]] wire::Courier::Done as_job(
      std::function<void(const std::shared_ptr<const wire::Reply>&)> handle);
  void refresh();
  void ask_for_metadata(const BrokerAddress& address, const std::vector<std::string>& topics);
  void learn(wire::MetadataReply fresh);

  const Owner owner_;
  const Millis interval_;
  const Millis timeout_;
  const Millis first_backoff_;
  const Millis longest_backoff_;
  std::vector<BrokerAddress> bootstrap_;

  wire::MetadataReply known_;
  std::map<std::int32_t, BrokerAddress> addresses_;
  std::uint64_t edition_ = 0;
  std::map<std::int32_t, Load> loads_;
  std::string trouble_;

  std::set<BrokerAddress> asking_;
  std::optional<BrokerAddress> informant_;  // Empty from a question until an answer.
  std::size_t turn_ = 0;
  bool doubted_ = false;
  Instant asked_at_;
  Millis pause_{};
  std::set<Instant> alarms_;

  wire::Courier courier_;  // Last, so that its thread ends first.
};

}  // namespace weir::kafka
