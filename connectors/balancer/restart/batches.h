#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/balancer/restart/roll.h"

// Which nodes a roll restarts together, and in which order.
namespace weir::balancer {

// Why a roll cannot stop some nodes now.
struct Obstacle {
  std::string why;     // Sentences; empty if it can.
  bool lasts = false;  // Waiting will not help.
};

class Batches {
 public:
  Batches(const Roll& roll, const StopFacts& facts);  // They must outlive it.

  // Of these nodes, which may not be none: those of one rack if they can be stopped together, and
  // else one. Controllers go singly after the others, and the active one last.
  [[nodiscard]] BrokerSet next(const BrokerSet& waiting) const;

  // Every batch of the waiting nodes, if the cluster stays as it is.
  [[nodiscard]] std::vector<BrokerSet> all() const;

  // Besides what the judge finds, a node that is down before its command has ever run, and a
  // reassignment, which a change of order would replace.
  [[nodiscard]] Obstacle obstacle(const BrokerSet& batch) const;

 private:
  const Roll& roll_;
  const StopFacts& facts_;
  StopJudge judge_;
  std::map<BrokerId, PartitionName> moving_;  // An example for each broker that has one.
};

// As a sentence; empty if the broker or controller is up and answers.
[[nodiscard]] std::string why_not_up(BrokerId id, const StopFacts& facts);

// Why these restarted nodes are not yet fully back, as a sentence; empty if they are.
[[nodiscard]] std::string why_not_recovered(const BrokerSet& nodes, const StopFacts& facts);

}  // namespace weir::balancer
