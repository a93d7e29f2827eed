#pragma once

#include <nlohmann/json_fwd.hpp>

#include "connectors/kafka/audit/comparison.h"
#include "weir/kafka/metadata.h"
#include "weir/settings.h"

namespace weir::kafka {

struct AuditOptions {
  // The rows of the command's flags and the route's parameters.
  [[nodiscard]] static Keys keys();
  [[nodiscard]] static AuditOptions read(const Settings& given);  // Throws InputError.

  [[nodiscard]] bool ignores(std::string_view field) const;
  [[nodiscard]] std::int64_t since_ms(std::int64_t now_ms) const;

  std::optional<Millis> since;
  std::vector<std::string> ignored;
  Millis wait{};
};

struct AuditResult {
  void add(const TopicPartition& source, const std::string& destination_topic,
           const PartitionAudit& partition);

  // As the route gives it and the state topic keeps it, with its lists cut short.
  [[nodiscard]] nlohmann::json to_json() const;

  struct Finding {
    TopicPartition source;
    std::string destination_topic;
    Difference difference;
  };

  AuditOptions options;
  std::int64_t started_ms = 0;
  std::int64_t finished_ms = 0;
  std::int64_t partitions = 0;
  std::int64_t compacted_partitions = 0;
  PartitionAudit total;  // Without `firsts`.
  std::int64_t before_start = 0;
  std::int64_t of_others = 0;
  std::int64_t taken_over = 0;
  std::int64_t stranded = 0;
  std::int64_t undecided = 0;  // Source offsets past the last stable one.
  std::vector<Finding> findings;
  std::vector<std::string> missing_topics;  // At the destination.
  std::vector<std::string> not_compared;    // Each with its cause.
};

// That JSON, for a person.
[[nodiscard]] std::string audit_report(const nlohmann::json& result);

}  // namespace weir::kafka
