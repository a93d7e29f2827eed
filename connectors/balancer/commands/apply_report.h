#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/execution/intent.h"
#include "connectors/balancer/execution/prepare.h"

// What `weir apply` prints.
namespace weir::balancer {

// What is about to be run. `notes` are further sentences, as on marks.
[[nodiscard]] std::string preview_report(const Prepared& prepared,
                                         const std::vector<std::string>& notes, bool colour);

[[nodiscard]] double share_done(const Progress& progress);  // From 0 to 1.

// "41%, 2m 10s left, 1.2 GiB of 3 GiB, 12 of 40 done, 5 moving", in ASCII.
[[nodiscard]] std::string progress_line(const Progress& progress);

struct ExecutionStatus {
  std::string cluster;
  std::optional<std::string> holder;
  std::optional<Execution> execution;  // The running one, or else the last.
  std::int64_t now_ms = 0;
  std::optional<std::vector<UnmetIntent>> unmet;  // None unless it was checked.
  LostThrottles lost;                             // Where there is no execution.
};

[[nodiscard]] std::string unmet_report(const std::vector<UnmetIntent>& unmet, bool colour);

[[nodiscard]] std::string status_report(const ExecutionStatus& status, bool colour);
[[nodiscard]] std::string to_json(const ExecutionStatus& status);

}  // namespace weir::balancer
