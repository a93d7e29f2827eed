#pragma once

#include <map>

#include "connectors/balancer/execution/progress.h"

namespace weir::balancer::executing {

// How long one side of a broker needs for the rest of its copies.
struct TimeLeft {
  double seconds = 0;
  double speed = 0;  // Bytes a second, of late.
};

// The longest decides when the run ends, so the others give way to it. Empty under a fixed
// throttle.
using TimesLeft = std::map<BrokerSide, TimeLeft>;

}  // namespace weir::balancer::executing
