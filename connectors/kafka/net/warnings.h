#pragma once

#include <string>

namespace weir::kafka {

// A warning, unless one like it was logged within the last minute. Safe from any thread.
void warn_rate_limited(const std::string& line);

}  // namespace weir::kafka
