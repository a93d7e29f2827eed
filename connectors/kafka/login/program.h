#pragma once

#include <stop_token>
#include <string>

namespace weir::kafka {

// What a shell command prints. Throws RetriableError, naming it as `what`, if it fails or takes
// over a minute. Its own errors are dropped, since they may hold a secret.
[[nodiscard]] std::string output_of_program(const std::string& command, const std::string& what,
                                            const std::stop_token& stop);

}  // namespace weir::kafka
