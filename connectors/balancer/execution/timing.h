#pragma once

#include <cstddef>

#include "weir/units.h"

namespace weir::balancer {

// What the executor assumes of time. Only tests change it.
struct ExecutorTiming {
  Millis poll{500};
  Millis propagation{1'000};   // For an accepted change to show on every broker.
  Millis in_flight{10'000};    // For an unanswered request to take effect.
  Millis confirmation{3'000};  // Before an unexpected list counts as another tool's.
  Millis election_timeout{30'000};
  Millis metadata_timeout{30'000};      // For a lagging broker to show the end of a move.
  Millis restore_timeout{30'000};       // For a broker whose rates are to be restored.
  Millis removal_hold{30'000};          // The least pause after throttles were removed twice.
  Millis deletion{90'000};              // For Kafka to delete a departed replica's log.
  Millis heartbeat{5'000};              // Between writes of the progress alone.
  Millis recurrence{300'000};           // Two removals of throttles within it predict more.
  std::size_t full_scan_limit = 2'000;  // Up to so many partitions, each step is a full scan.
};

}  // namespace weir::balancer
