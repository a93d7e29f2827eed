#pragma once

#include <condition_variable>
#include <memory>
#include <vector>

#include "connectors/kafka/net/cluster_client.h"

namespace weir::kafka::wire {

// A ClusterClient for a thread that may wait. Only cancel() is safe from other threads.
class BlockingClient {
 public:
  explicit BlockingClient(const Cluster& cluster);

  [[nodiscard]] ClusterClient& shared() const { return *shared_; }

  // Makes all the calls at once. The replies are in their order.
  [[nodiscard]] std::vector<Reply> exchange(std::vector<Call> calls, Instant deadline);

  // The same, but gives for each call the time from its writing to its reply, if it got one.
  [[nodiscard]] std::vector<std::optional<Instant::duration>> time(std::vector<Call> calls,
                                                                   Instant deadline);

  // Connects to all at once and returns the first that is ready, so a dead one costs no time.
  [[nodiscard]] BrokerAddress first_ready(const std::vector<BrokerAddress>& brokers,
                                          Instant deadline);

  void pause(Millis duration);

  // Makes the running call and all later ones throw RetriableError.
  void cancel();

 private:
  struct Signal {
    Mutex mutex;
    std::condition_variable changed;
    bool cancelled GUARDED_BY(mutex) = false;
  };

  struct Outcome {
    std::vector<Reply> replies;
    std::vector<Instant> replied_at;
    std::optional<std::size_t> first_success;
    std::size_t ended = 0;
  };

  [[nodiscard]] Outcome run(std::vector<Call> calls, Instant deadline, bool one_is_enough);
  void throw_if_cancelled() const;

  const std::string address_;
  const std::shared_ptr<ClusterClient> shared_;
  const std::shared_ptr<Signal> signal_ = std::make_shared<Signal>();
};

}  // namespace weir::kafka::wire
