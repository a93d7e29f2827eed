#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/balancer/health/facts.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/clock.h"
#include "weir/persisted_map.h"

namespace weir::balancer {

struct HealthSource {
  kafka::Cluster cluster;
  FixCommands commands;

  // It is not called while that topic's leader is down or silent, and it may throw.
  std::function<std::shared_ptr<PersistedMap>()> open_store;
  std::string state_topic;

  Millis timeout{5'000};        // For each round of requests.
  Millis stuck_after{120'000};  // For another tool's moves, and a roll's process.
};

// Gathers what check_health() judges, and changes nothing. Its requests run side by side, so that
// silent brokers and a missing controller cost about one timeout each. Keep one reader for a
// cluster, since it takes several reads to find a stuck move. One thread at a time, except for
// cancel().
class HealthReader {
 public:
  HealthReader(HealthSource source, const Clock& clock);
  ~HealthReader();

  // Throws only if no broker gives the metadata. Whatever else fails is a gap in the facts.
  [[nodiscard]] HealthFacts read();

  // Ends the running read soon. It and all later ones throw RetriableError.
  void cancel();

 private:
  class Reading;
  struct Clients;
  std::unique_ptr<Clients> clients_;
};

}  // namespace weir::balancer
