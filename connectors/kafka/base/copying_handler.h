#pragma once

#include "weir/kafka/record_handler.h"

namespace weir::kafka {

// A handler of weir's own copying connectors. It is no part of the SDK.
class CopyingHandler : public RecordHandler {
 public:
  struct Rules {
    // Each record goes, if at all, to the partition of its own number in Readiness::topic. Such a
    // copy has no duplicates, if the transport and the destination allow that.
    bool one_to_one = false;

    // It would send every record as it is, so it need not see those of a batch that is passed on.
    bool verbatim = false;

    bool identical_offsets = false;  // A record that would get another offset holds its partition.
  };

  [[nodiscard]] virtual Rules copy_rules() const = 0;
};

}  // namespace weir::kafka
