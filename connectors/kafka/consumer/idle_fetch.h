#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "connectors/kafka/consumer/fetch_session.h"
#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// One long Fetch to each broker, for the idle partitions of all fetchers of a ClusterClient. It
// only notices records or errors, and their fetcher then asks for them itself. So a thousand idle
// tasks hold one connection, and a busy task shares nothing. Safe from any thread.
class IdleFetch : public std::enable_shared_from_this<IdleFetch> {
 public:
  struct Watch {
    std::vector<wire::FetchPartition> partitions;
    std::function<void()> changed;          // Called once, on an I/O thread. That ends the watch.
    std::atomic<std::int64_t> idle_ms = 0;  // When the broker last had nothing for them.
  };

  explicit IdleFetch(std::shared_ptr<ClusterClient> client) : client_(std::move(client)) {}

  // It lasts while the caller holds it.
  void add(const BrokerAddress& broker, const std::shared_ptr<Watch>& watch);

 private:
  using Watches = std::vector<std::weak_ptr<Watch>>;

  // A broker may have several fetches under way. The largest has the session.
  struct Session {
    explicit Session(std::shared_ptr<ClusterClient> client) : fetches(std::move(client)) {}

    FetchSession fetches;
    bool in_use = false;
    Instant used_at;
  };

  void enqueue(const BrokerAddress& broker, const Watches& watches, Instant::duration delay);
  void fetch(const BrokerAddress& broker);
  void on_reply(const BrokerAddress& broker, const Watches& watches, Instant ends_at,
                const wire::FetchReply& fetched);
  [[nodiscard]] std::optional<wire::FetchReply> read(const BrokerAddress& broker, bool in_session,
                                                     const wire::Reply& reply);

  const std::shared_ptr<ClusterClient> client_;
  Mutex mutex_;
  std::map<BrokerAddress, Watches> waiting_ GUARDED_BY(mutex_);  // Each has a timer running.
  std::map<BrokerAddress, Session> sessions_ GUARDED_BY(mutex_);
};

}  // namespace weir::kafka
