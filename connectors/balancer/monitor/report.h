#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/health/finding.h"
#include "connectors/balancer/health/fix_commands.h"
#include "connectors/balancer/monitor/stall_meter.h"
#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/balancer/state/slow_brokers.h"
#include "weir/task.h"

// What a monitor has last seen, and what it may say of that at a given time.
namespace weir::balancer {

struct CheckResult {
  ClusterHealth health;
  std::string error;  // Why the cluster could not be checked at all.
  Instant fresh_until;
};

// Whether weir's own stalls may be why requests timed out, so that the check must be made again.
[[nodiscard]] bool may_come_from_stalls(const CheckResult& check, const StallMeter::Stalls& stalls);

struct StopSummary {
  StopAnswer answer = StopAnswer::kUnknown;
  std::string why;
};

struct StopResult {
  std::map<BrokerId, StopSummary> brokers;  // And controllers.
  std::map<std::string, StopSummary> racks;
  std::int64_t taken_at_ms = 0;
  Instant fresh_until;
};

// Judges each broker, controller and rack by itself.
[[nodiscard]] StopResult judge_each(const StopFacts& facts);

struct Observations {
  std::shared_ptr<const CheckResult> check;  // Null before the first.
  std::shared_ptr<const StopResult> stop;    // Null unless the last attempt gave one.
  std::map<BrokerId, Millis> round_trips;
  Instant round_trips_fresh_until;
  std::vector<SlowBroker> slow;
  std::string store_error;
};

// Only under kCurrent does a missing finding mean that its cause is gone.
enum class MonitorState { kStarting, kCurrent, kUnreachable, kStale, kStopped };

struct MonitorReport : TaskStatus {
  MonitorState state = MonitorState::kStarting;
  ClusterHealth health;                          // With the slow brokers.
  std::map<std::string, std::int64_t> since_ms;  // By each finding's id.
  std::shared_ptr<const StopResult> stop;        // Null if it is unknown.
  std::map<BrokerId, Millis> round_trips;
  Instant valid_until = Instant::max();  // Then some part of it is stale.

  [[nodiscard]] bool complete() const;  // No finding to page for can be missing.
};

// The report of a monitor that is starting, stale or stopped: one finding, which says so.
[[nodiscard]] MonitorReport blind_report(MonitorState state);

// Makes one report after another, and remembers since when each finding has stood.
class ReportMaker {
 public:
  explicit ReportMaker(FixCommands commands) : commands_(std::move(commands)) {}

  [[nodiscard]] MonitorReport make(const Observations& seen, Instant now, std::int64_t epoch_ms);

 private:
  [[nodiscard]] MonitorReport findings_of(const Observations& seen, Instant now) const;

  FixCommands commands_;
  std::string cluster_;
  std::map<std::string, std::int64_t> checked_since_ms_;  // Of the last current report.
  std::map<std::string, std::int64_t> last_since_ms_;     // Of the last report.
};

[[nodiscard]] std::string to_json(const MonitorReport& report, std::string_view datastream);

}  // namespace weir::balancer
