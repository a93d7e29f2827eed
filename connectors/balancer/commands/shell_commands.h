#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "connectors/balancer/restart/roller.h"

namespace weir::balancer {

// Runs the user's command line with /bin/sh. What it is told of a node comes from the cluster, so
// that is in its environment and never in its text.
//
// Each run has a session of its own and outlives weir, since to end it between a stop and a start
// would leave the broker down. It has no input, and both its outputs go to standard error.
class ShellCommands final : public RollCommands {
 public:
  ShellCommands(std::string line, const Clock& clock) : line_(std::move(line)), clock_(clock) {}

  void start(const RollNode& node, Millis timeout) override;
  std::map<BrokerId, CommandStatus> poll() override;

 private:
  struct Run {
    pid_t pid = 0;
    Millis timeout{};
    Instant deadline;
    bool told_to_end = false;
    CommandStatus status;
  };

  void follow(Run& run) const;

  const std::string line_;
  const Clock& clock_;
  std::map<BrokerId, Run> runs_;
};

}  // namespace weir::balancer
