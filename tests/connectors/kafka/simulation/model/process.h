#pragma once

#include <memory>

#include "tests/connectors/kafka/simulation/model/world.h"

namespace weir::kafka::simulation {

// One run of a host's program. Its jobs wait while it is frozen, and are dropped once it is dead.
struct Process : std::enable_shared_from_this<Process> {
  explicit Process(World& all) : world(all) {}

  void at(Instant time, Job job) {
    world.at(time, [self = shared_from_this(), job = std::move(job)]() mutable {
      if (!self->alive) return;
      if (self->world.now() >= self->frozen_until) return job();
      self->at(self->frozen_until + self->world.time(0ms, 5ms), std::move(job));
    });
  }

  World& world;
  bool alive = true;
  Instant frozen_until;
};

}  // namespace weir::kafka::simulation
