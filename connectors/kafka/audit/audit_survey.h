#pragma once

#include <map>
#include <vector>

#include "connectors/kafka/audit/audit.h"
#include "connectors/kafka/base/commit_metadata.h"

namespace weir::kafka {

// One destination partition with its source, as they are when the audit begins.
struct AuditedPartition {
  TopicPartition source;
  std::string destination_topic;
  std::string destination_topic_id;
  bool has_source = true;  // The destination may have more partitions.
  bool compacted = false;
  std::optional<Millis> retention;  // The source's.

  // Both or neither, and the destination's was read first.
  std::optional<std::int64_t> source_end;
  std::optional<std::int64_t> destination_end;

  std::optional<std::int64_t> promoted_at;  // The destination's end when it took over.
  CommitMetadata committed;                 // The datastream's, if it has any for these two topics.
};

struct AuditSurvey {
  Metadata source;
  Metadata destination;
  std::vector<AuditedPartition> partitions;
  std::shared_ptr<PersistedMap> maps;  // As of after the ends. Null if there are none to be had.
};

// Finds what to compare, and adds to `result` the topics that cannot be. Throws as an Admin does.
[[nodiscard]] AuditSurvey survey_copy(const AuditedCopy& copy, AuditResult& result,
                                      const std::stop_token& stop);

}  // namespace weir::kafka
