#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "connectors/kafka/audit/audit_result.h"
#include "connectors/kafka/base/topic_selector.h"
#include "connectors/kafka/exact/map_store.h"
#include "weir/kafka/source_spec.h"

namespace weir::kafka {

// The two sides of a copy.
struct AuditedCopy {
  Cluster source;
  Cluster destination;
  TopicSelector topics;
  std::function<std::string(const std::string& source_topic)> destination_of;

  // What a datastream knows tells where its copy begins. Only the records decide the verdict.
  struct Stream {
    std::string name;
    SourceSpec spec;
    bool may_start_later = false;  // Than at the source's beginning.
    bool may_compact = false;      // The user has chosen the destination's cleanup.policy.
    std::shared_ptr<MapStore> maps;
  };
  std::optional<Stream> stream;
};

struct AuditProgress {
  std::int64_t partitions = 0;
  std::int64_t partitions_done = 0;
  std::int64_t bytes_read = 0;
};

// Reads both sides as they are now, on a few threads of its own. What it cannot read is in the
// result. It calls `report` every second, and gives up once that returns false or `stop` is asked.
[[nodiscard]] AuditResult run_audit(const AuditedCopy& copy, const AuditOptions& options,
                                    const std::function<bool(const AuditProgress&)>& report,
                                    const std::stop_token& stop = {});

}  // namespace weir::kafka
