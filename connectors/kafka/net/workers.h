#pragma once

#include <functional>
#include <string>

namespace weir::kafka {

// Runs a job that may block, and must not throw. Each queue has up to four threads of its own while
// it has work, so name it for what its jobs wait on: a dead cluster then starves no other.
void run_on_worker(const std::string& queue, std::function<void()> job);

}  // namespace weir::kafka
