#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/restart/roll_machine.h"

namespace weir::balancer {

// All that a roll sees of a cluster and does to it. Kafka and the simulation implement it. The
// first three throw RetriableError, and the others are as ClusterAdmin's.
class RollCluster {
 public:
  virtual ~RollCluster() = default;

  [[nodiscard]] virtual StopFacts facts() = 0;

  // With a new token for those of `renew` that are the same process.
  [[nodiscard]] virtual std::map<BrokerId, Sighting> sight(const std::vector<RollNode>& nodes,
                                                           const BrokerSet& renew) = 0;

  // Gives each node its address of now and, where it can, a token. One that is down has `left`.
  virtual void prepare(const std::vector<RollNode*>& nodes) = 0;

  [[nodiscard]] virtual std::vector<Reply> reassign(const std::vector<ReplicaChange>&) = 0;
  [[nodiscard]] virtual std::vector<Reply> elect_preferred(const std::vector<PartitionName>&) = 0;
};

class RollCommands {
 public:
  virtual ~RollCommands() = default;

  // Neither blocks. A command that cannot start, or outlasts `timeout`, ends with a failure.
  virtual void start(const RollNode& node, Millis timeout) = 0;
  [[nodiscard]] virtual std::map<BrokerId, CommandStatus> poll() = 0;
};

class RollStore {
 public:
  virtual ~RollStore() = default;

  // With every write that any process has finished. Throws RetriableError.
  [[nodiscard]] virtual Roll load() = 0;

  // Throws RetriableError unless it is known to be stored; load() must then come next.
  virtual void store(const Roll& roll) = 0;

  [[nodiscard]] virtual bool cancel_is_asked() const = 0;  // It does not block.
};

struct RollReport {
  RollState state{};
  std::string waiting;
  std::vector<std::string> notices;
  Millis wait{};  // Until the next step.
};

// Takes up the stored roll, and in each step observes, decides, stores and acts.
class Roller {
 public:
  struct Options {
    std::string runner;
    InDoubt doubt = InDoubt::kOpen;
    std::optional<RollSettings> settings;  // In place of the stored ones.
    std::function<bool()> holds_lease;
  };

  Roller(RollCluster& cluster, RollCommands& commands, RollStore& store, const Clock& clock,
         Options options);

  // `pause` asks it to stop once the batch under way is through. After a RetriableError, as while
  // the state topic's own broker restarts, the next step goes on from what is stored.
  [[nodiscard]] RollReport step(bool pause);

 private:
  void load();
  [[nodiscard]] RollView observe(bool pause);
  void store(Roll roll);
  [[nodiscard]] std::vector<MoveReply> carry_out(const std::vector<LeaderMove>& moves);

  RollCluster& cluster_;
  RollCommands& commands_;
  RollStore& store_;
  const Clock& clock_;
  const Options options_;
  RollMachine machine_;
  std::optional<Roll> roll_;  // As it is stored, if that is known.
  bool taken_up_ = false;
  Instant stored_at_;
};

}  // namespace weir::balancer
