#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

struct Input {
  Snapshot snapshot;  // Normalized.
  std::vector<std::string> warnings;
  std::shared_ptr<const DiskHistory> disks;  // Null unless an input has rounds of metrics.

  // By topic and key, the lists of throttled replicas that `kafka-topics` shows.
  std::map<std::string, std::map<std::string, std::string, std::less<>>, std::less<>>
      topic_throttles;
};

// Reads the values of --input, tells each file's kind from its content, and merges them all, over
// the live cluster's data if there is any. Throws InputError with the file, the place and the
// cause. `topics` has what was read from metrics topics, by their names in messages.
[[nodiscard]] Input read_inputs(const std::vector<std::string>& files, std::optional<Snapshot> live,
                                std::map<std::string, Measurements> topics = {});

// The JSON of the reassignment in a file, however it was saved; of `--generate` output, the
// proposed one.
[[nodiscard]] std::string read_reassignment_json(const std::string& file);

}  // namespace weir::balancer
