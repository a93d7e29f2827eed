#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

struct Input {
  Snapshot snapshot;  // Normalized.
  std::vector<std::string> warnings;
};

// Reads the values of --input, tells each file's kind from its content, and merges them all, over
// the live cluster's data if there is any. Throws InputError with the file, the place and the
// cause.
[[nodiscard]] Input read_inputs(const std::vector<std::string>& files,
                                std::optional<Snapshot> live);

// The JSON of the reassignment in a file, however it was saved; of `--generate` output, the
// proposed one.
[[nodiscard]] std::string read_reassignment_json(const std::string& file);

}  // namespace weir::balancer
