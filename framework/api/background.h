#pragma once

#include <functional>
#include <stop_token>

namespace weir {

// Runs a job, which must not throw, on a thread that its owner never has to wait for. When the
// process exits, each job is asked to stop and given a moment to do so.
std::stop_source run_in_background(std::function<void(std::stop_token)> job);

}  // namespace weir
