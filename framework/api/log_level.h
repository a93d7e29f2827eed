#pragma once

#include "weir/log.h"

namespace weir::log {

// No part of the SDK, since the level is the host's to set.
void set_level(Level level);

}  // namespace weir::log
