#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/balancer/execution/progress.h"
#include "connectors/balancer/model/mark.h"
#include "connectors/balancer/model/pin.h"
#include "connectors/balancer/model/plan.h"
#include "weir/units.h"

// One run of one plan, as values: all that a successor needs to carry on.
namespace weir::balancer {

struct ExecutionSettings {
  std::int64_t throttle = kDefaultThrottle;
  std::int32_t concurrency = 5;  // Copies that a broker receives at once, and that it sends.
  bool ignore_min_isr = false;
  Millis stall_after{120'000};  // Without progress.
  bool auto_throttle = false;   // `throttle` is then the ceiling.
  bool operator==(const ExecutionSettings&) const = default;
};

// A plan's entry, with what the cluster had when the execution began.
struct ExecutionEntry {
  PartitionName partition;
  BrokerList from;
  BrokerList to;
  std::vector<std::string> from_dirs;  // Each is empty, or in the order of its list, with an empty
  std::vector<std::string> to_dirs;    // path for any directory.
  std::int64_t bytes = 0;              // To copy, over all its steps.
  bool operator==(const ExecutionEntry&) const = default;
};

// The part that never changes.
struct ExecutionPlan {
  ExecutionLabel label;
  ExecutionSettings settings;  // As at the start; the throttle in force is in Progress.
  double max_disk = 0.85;
  BrokerSet remove_brokers;  // The plan's own, which applying it marks and a rollback clears.
  BrokerSet demote_brokers;
  BrokerSet to_brokers;
  std::map<std::string, std::string, std::less<>> topic_ids;
  std::vector<ExecutionEntry> entries;
  BrokerSet gone_brokers;  // All that were verified as removed: also marked ones and replaced ones.
  BrokerSet emptied_brokers;  // That the entries leave without a replica, whether named or not.
  StatedFacts stated;

  // The marks that it was checked against, or told to ignore. It heeds every other. An execution
  // that has no such list heeds those that are younger than itself.
  std::optional<std::vector<Mark>> known_marks;

  // The pins that it was checked against, and those that it was told to ignore. It heeds all
  // others.
  std::vector<Pin> pins;
  std::vector<Pin> ignored_pins;

  DirSet remove_dirs;  // As remove_brokers and gone_brokers.
  DirSet gone_dirs;

  bool operator==(const ExecutionPlan&) const = default;
};

// How an entry ended.
struct EntryOutcome {
  enum class Kind { kDone, kSkipped, kCancelled };
  std::uint32_t entry = 0;
  Kind kind{};
  std::string why;  // Empty if all went as asked.
  BrokerList left;  // Of one that is not done but was changed: the list that it was left with.
  bool operator==(const EntryOutcome&) const = default;
};

// One request's worth of an entry: a new list with at most one new replica, or one replica's move
// to another directory.
struct MoveStep {
  BrokerList to;                   // Empty for a move between directories.
  std::optional<BrokerId> broker;  // The one that copies, if any does.
  std::string dir;                 // Where it copies to; empty if it has only one place.
  bool restoring = false;          // It is part of a cancel, which lets it finish.
  bool sent = false;               // Set before the request goes out.
  BrokerList instead;              // Asked for in place of `to`, where a cancel would stop writes.
  bool operator==(const MoveStep&) const = default;
};

// An entry that is under way.
struct Move {
  BrokerList at;  // The list that the step starts from.
  std::optional<MoveStep> step;
  bool changed = false;  // A step has been completed.
  bool undo = false;     // To be brought back to the original list.
  std::string why;       // The reason for that, unless it is the user's cancel.
  bool operator==(const Move&) const = default;
};

// A broker's rate that weir has set, or is about to.
struct HeldRate {
  std::optional<std::string> earlier;
  std::set<std::string> written;  // Any other is someone else's, unless is_computed_rate().
  bool operator==(const HeldRate&) const = default;
};

// A topic's list of throttled replicas that weir has added to, or is about to.
struct HeldList {
  std::string topic_id;
  std::optional<std::string> earlier;
  std::set<std::string> added;  // "partition:broker"
  bool operator==(const HeldList&) const = default;
};

// By resource and key; the keys are the constants of cluster_admin.h.
struct HeldThrottles {
  std::map<std::pair<BrokerId, std::string_view>, HeldRate> rates;
  std::map<std::pair<std::string, std::string_view>, HeldList> lists;
  [[nodiscard]] bool empty() const { return rates.empty() && lists.empty(); }
  bool operator==(const HeldThrottles&) const = default;
};

// Throttles that no execution holds: one's journal is gone, or it left their moves running.
struct LostThrottles {
  std::map<std::pair<BrokerId, std::string_view>, std::string> rates;
  std::map<std::pair<std::string, std::string_view>, std::set<std::string>> items;
  std::map<std::pair<BrokerId, std::string_view>, std::string> earlier_rates;  // Where known.
  [[nodiscard]] bool empty() const { return rates.empty() && items.empty(); }
  bool operator==(const LostThrottles&) const = default;
};

// The part that is stored before each action. It grows with the moves under way, not the plan.
struct ExecutionState {
  bool cancelling = false;
  bool handed_over = false;             // Its last executor left no request unanswered.
  std::map<std::uint32_t, Move> moves;  // By entry.
  HeldThrottles throttles;
  LostThrottles lost;
  bool removed_lost = false;
  bool operator==(const ExecutionState&) const = default;
};

struct Execution {
  ExecutionPlan plan;
  ExecutionState state;
  std::vector<EntryOutcome> outcomes;  // In the order in which they came. It only grows.
  Progress progress;
  bool operator==(const Execution&) const = default;
};

// What users have asked of a running execution.
struct ExecutionRequests {
  bool cancel = false;
  std::optional<std::int64_t> throttle;
  bool ignore_min_isr = false;
  std::optional<StatedFacts> stated;  // In place of the plan's.
  bool leave_running = false;         // A move that a cancel cannot end is not waited for.
  bool window_closed = false;         // The entries that have begun finish, and no other begins.
  bool auto_throttle = false;         // Of `throttle`, which is then the ceiling.
  bool operator==(const ExecutionRequests&) const = default;
};

// Of Progress::throttles_left, those whose rates this execution or an earlier, stored one has set.
[[nodiscard]] BrokerList brokers_with_rates_left(const Execution& execution);

// "broker 2 sends 31.5 MiB/s"
[[nodiscard]] std::string describe(const BrokerRate& rate);

// "50.0 MiB/s", or "auto, up to 250.0 MiB/s"
[[nodiscard]] std::string describe_throttle(std::int64_t throttle, bool automatic);

// "orders-3 was skipped: its topic was deleted"
[[nodiscard]] std::string describe(const ExecutionPlan& plan, const EntryOutcome& outcome);

}  // namespace weir::balancer
