#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/executor/approval.h"
#include "connectors/balancer/executor/target.h"
#include "weir/kafka/record_handler.h"

namespace weir::balancer {

enum class Activity { kStopped, kStarting, kIdle, kAwaitingApproval, kWaiting, kRunning, kFailed };

inline constexpr std::array<std::string_view, 7> kActivityNames{
    "stopped", "starting", "idle", "awaiting-approval", "waiting", "running", "failed"};

struct ActivityReport {
  Activity activity = Activity::kStarting;
  std::string why;
};

// What a DatastreamExecutor last knew.
struct ExecutorState : kafka::HandlerStatus {
  ApprovalContext approval;
  std::optional<TargetCluster> target;  // Known from the first plan on.
  bool stopped = false;                 // The datastream has no task, and is to have none.
  bool ready = false;                   // The topic is read, and its plan has been inspected.
  bool driving = false;                 // This task holds the cluster's execution lease.
  std::optional<std::string> holder;    // Of that lease.
  std::string step_error;               // What made the last step fail.
  std::string refusal;                  // Of a plan for another cluster.
  std::vector<std::string> skips;       // The execution's first few, as sentences.

  [[nodiscard]] ActivityReport activity() const;
};

// "plan 7 is done: 40 of 40 entries are done, 0 skipped, and 65 GiB of 65 GiB copied"
[[nodiscard]] std::string tally(const Progress& run);

// The answer to GET /executor/<datastream> and to the subquery `executor_state`.
[[nodiscard]] std::string to_json(const ExecutorState& state, std::string_view datastream);

// A record of the events topic.
[[nodiscard]] std::string event_json(std::string_view event, std::string_view message,
                                     const ApprovalContext& approval, std::string_view datastream);

}  // namespace weir::balancer
