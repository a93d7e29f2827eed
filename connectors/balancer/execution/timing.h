#pragma once

#include <cstddef>

#include "weir/units.h"

namespace weir::balancer {

// What the executor assumes of time. Only tests change it.
struct ExecutorTiming {
  Millis poll{500};
  Millis spread{1'000};        // For a change that Kafka has accepted to show on every broker.
  Millis late{10'000};         // For a request without an answer to take effect, if it ever does.
  Millis surprise{3'000};      // For which an unexpected list must last to be someone else's doing.
  Millis patience{30'000};     // For an election, and for a broker whose rates are to be restored.
  Millis deletion{90'000};     // For a departed replica's space to come free; Kafka waits a minute.
  Millis heartbeat{5'000};     // Between writes of the progress alone.
  Millis recurrence{300'000};  // Within which a second removal of throttles is taken for a habit.
  std::size_t small = 2'000;   // Up to so many partitions, each step looks at the whole cluster.
};

}  // namespace weir::balancer
