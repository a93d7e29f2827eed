#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "weir/serde.h"

namespace weir::balancer {

// A sample of a series that weir does not know, to be passed on with the round.
struct ExtraSample {
  std::string name;
  std::vector<std::pair<std::string, std::string>> labels;  // Without `cluster`.
  double value = 0;
};

// Whether a query may supply this series. Only Kafka knows the placement.
[[nodiscard]] bool may_be_queried(std::string_view series);

// Lays Prometheus's reply to the query for a series over a normalized snapshot, which it leaves
// normalized. A byte rate without a partition is its topic's, on one broker if it names one; bytes
// out are shared among the partitions by their bytes in, and otherwise evenly. Returns what was
// wrong with the reply or with some of its samples.
[[nodiscard]] Refusal overlay_query(std::string_view series, std::string_view reply,
                                    Snapshot& snapshot, std::vector<ExtraSample>& extras);

}  // namespace weir::balancer
