#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/connectors/kafka/simulation/model/exchange.h"
#include "tests/connectors/kafka/simulation/model/partition_log.h"
#include "tests/connectors/kafka/simulation/model/world.h"

namespace weir::kafka::simulation {

// One partition of a Fetch: what is asked, and then the answer.
struct FetchedItem {
  std::int32_t index = 0;
  std::int32_t leader_epoch = -1;
  std::int64_t offset = 0;
  std::int32_t last_epoch = -1;
  std::size_t max_bytes = 0;

  Error error = Error::kNone;
  std::optional<PartitionLog::EpochEnd> divergence;
  std::int64_t end = -1;
  std::int64_t start = -1;
  std::string bytes;
};

// The fetch sessions of a cluster's brokers, which refuse and evict some by chance.
class FetchSessions {
 public:
  struct Step {
    std::int32_t id = 0;
    std::int32_t epoch = -1;
  };

  // What one fetch has to do with its session.
  struct Turn {
    std::int32_t broker = 0;
    std::int32_t id = 0;
    std::int32_t epoch = -1;
    Error error = Error::kNone;
  };

  explicit FetchSessions(World& world) : world_(world) {}

  // Turns the items of a request into all that must be read.
  [[nodiscard]] Turn begin(std::int32_t broker, Step step, std::vector<FetchedItem>& items,
                           const std::vector<std::int32_t>& forgotten);

  // Leaves of those the ones that the reply has.
  void end(Turn& turn, std::vector<FetchedItem>& items);

 private:
  struct Session {
    std::int32_t broker = 0;
    std::int32_t next_epoch = 1;
    std::vector<FetchedItem> items;  // In the order in which they are served.
    std::map<std::int32_t, std::pair<std::int64_t, std::int64_t>> told;  // Starts and ends.
  };

  // Returns whether it is news to the client.
  static bool tell(Session& session, const FetchedItem& item);

  World& world_;
  std::map<std::int32_t, Session> sessions_;
  std::int32_t last_id_ = 0;
};

}  // namespace weir::kafka::simulation
