#pragma once

#include "connectors/kafka/audit/audit_survey.h"
#include "connectors/kafka/audit/kafka_cursor.h"

namespace weir::kafka {

// Audits partitions on one thread, one after another. Only cancel() is safe from other threads.
class PartitionAuditor final : private Patience {
 public:
  struct Outcome {
    PartitionAudit compared;
    std::int64_t before_start = 0;  // Source offsets that the datastream was not to copy.
    std::int64_t of_others = 0;     // Records of the destination that came from elsewhere.
    std::int64_t taken_over = 0;    // The destination's offsets since its promotion.
    std::int64_t stranded = 0;      // Records of either side that a failback has saved.
  };

  // `began` is when the survey read the ends, and `began_ms` the same on the wall clock.
  PartitionAuditor(const AuditedCopy& copy, const AuditSurvey& survey, const AuditOptions& options,
                   Instant began, std::int64_t began_ms, std::atomic<std::int64_t>& bytes_read);

  // Throws if the partition cannot be compared.
  [[nodiscard]] Outcome audit(const AuditedPartition& partition);
  void cancel();

 private:
  void renew() override;
  [[nodiscard]] bool wait() override;

  [[nodiscard]] Outcome compare(const AuditedPartition& partition, bool others_write);
  [[nodiscard]] CopyName name_of(const AuditedPartition& partition) const;
  [[nodiscard]] Outcome find_strays(const AuditedPartition& partition);
  [[nodiscard]] std::int64_t first_to_copy(const AuditedPartition& partition) const;
  void place_in_destination(const AuditedPartition& partition, KafkaCursor& source,
                            KafkaCursor& destination, AuditScope& scope) const;

  const AuditedCopy& copy_;
  const AuditSurvey& survey_;
  const AuditOptions& options_;
  const Instant began_;
  const std::int64_t began_ms_;
  const KafkaCursor::Options reading_;
  wire::Session source_;
  wire::Session destination_;
  Instant moved_at_;
  bool may_move_ = true;  // The copy of the partition at hand.
};

}  // namespace weir::kafka
