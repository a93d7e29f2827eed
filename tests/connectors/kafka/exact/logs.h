#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/exact/tail_scan.h"

namespace weir::kafka {

// A batch of a destination's log, of which a scan reads only the header.
struct LoggedBatch {
  std::int64_t offset = 0;
  std::int32_t count = 1;
  ProducerSequence producer;
  std::int32_t leader_epoch = 0;
};

// Runs a scan on a log that serves one batch for each fetch. Returns how many that took.
inline int run_scan(TailScan& scan, const CopyMap& map, const std::vector<LoggedBatch>& log,
                    std::int64_t log_start = 0) {
  int fetches = 0;
  for (bool done = scan.skip_if_unchanged(map); !done; done = scan.done(), ++fetches) {
    std::string bytes;
    for (const LoggedBatch& batch : log) {
      if (batch.offset + batch.count <= scan.fetch_offset()) continue;
      bytes = batch_header({.count = batch.count}, batch.producer);
      put_fixed(put_fixed(bytes.data(), batch.offset) + 4, batch.leader_epoch);
      break;
    }
    (void)scan.take(&map, {scan.end(), log_start, bytes});
  }
  return fetches;
}

}  // namespace weir::kafka
