#pragma once

#include "connectors/kafka/failover/failover_connector.h"
#include "connectors/kafka/failover/promotion.h"
#include "connectors/kafka/failover/stranded.h"
#include "weir/route.h"

namespace weir::kafka {

struct FailbackRequest {
  bool dry_run = false;
  Offsets saved;  // The caller has saved the stranded records before these.
};

struct FailbackReport : Progress {
  Offsets starts;                     // By the new side's partition. Others are copied whole.
  std::vector<OffsetRange> stranded;  // Those that the caller has yet to save.
  std::optional<Datastream> reverse;
  bool anchored = false;  // The caller is to create the reverse datastream now.
};

// Prepares the copy from a promoted destination back to the source, so that it starts after the
// last record that both have. A call goes on from wherever an earlier one ended, and blocks.
[[nodiscard]] FailbackReport fail_back(const FailoverConnector& connector,
                                       const CopiedStream& forward, const HostView& host,
                                       const FailbackRequest& request);

}  // namespace weir::kafka
