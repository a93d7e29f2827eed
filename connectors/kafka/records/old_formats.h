#pragma once

#include "connectors/kafka/records/batch.h"

namespace weir::kafka {

// In whichever format.
[[nodiscard]] Codec codec_of(const Batch& batch);

// A message of format 0 or 1, which Kafka before 0.11 wrote and any later one still serves, as an
// uncompressed batch whose records are in `out`. Format 0 has no timestamps, and gets -1.
[[nodiscard]] Batch modernise(const Batch& message, std::size_t limit, Buffer& out);

}  // namespace weir::kafka
