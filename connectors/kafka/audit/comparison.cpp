#include "connectors/kafka/audit/comparison.h"

#include <algorithm>

namespace weir::kafka {

void PartitionAudit::add(Difference difference) {
  using enum Difference::Kind;
  ++(difference.kind == kMissing ? missing : difference.kind == kExtra ? extra : changed);
  const auto place = [](const Difference& each) {
    return std::pair(each.source_offset.value_or(std::numeric_limits<std::int64_t>::max()),
                     each.destination_offset);
  };
  const auto known = std::ranges::find(firsts, difference.kind, &Difference::kind);
  if (known != firsts.end()) {
    if (place(*known) <= place(difference)) return;
    firsts.erase(known);
  }
  const auto later = std::ranges::upper_bound(firsts, place(difference), {}, place);
  firsts.insert(later, std::move(difference));
}

void PartitionAudit::add_deleted(const Fingerprint& record, const AuditScope& scope) {
  const bool has_time = record.timestamp_ms >= 0;
  ++(has_time && record.timestamp_ms < scope.expired_before_ms ? expired : unexpired);
}

}  // namespace weir::kafka
