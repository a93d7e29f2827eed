#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "weir/units.h"

// A rolling restart, as it is stored. The command is no part of it: it may hold a secret, and
// whoever can write to the state topic must not choose what an operator's machine runs.
namespace weir::balancer {

enum class NodeState {
  kWaiting,
  kChosen,   // It is in the batch, and its command is to be started.
  kStarted,  // Stored before the command starts, so after a crash it may not have.
  kExited,   // The command has ended well.
  kFailed,   // It has not, or has restarted nothing.
  kRestarted,
  kDone,  // It is in sync again, and leads what it led.
};
inline constexpr std::array<std::string_view, 7> kNodeStateNames{
    "waiting", "chosen", "started", "exited", "failed", "restarted", "done"};

// A broker, a controller, or both.
struct RollNode {
  BrokerId id{};
  bool broker = true;
  bool voter = false;
  std::string host;
  std::int32_t port = 0;  // 0 for a dedicated controller.
  std::string rack;

  NodeState state = NodeState::kWaiting;
  std::int32_t runs = 0;  // Of its command.
  std::string runner;     // The process that started the last.
  std::string problem;    // Of kFailed; a sentence.

  // What the node's process knew before the command and a new one will not: the id of a fetch
  // session on a broker, or the epoch of an active controller.
  std::optional<std::int32_t> token;
  std::int64_t token_at_ms = 0;
  bool left = false;  // That process is known to have ended, or to have left the cluster.

  [[nodiscard]] bool in_batch() const {
    return state != NodeState::kWaiting && state != NodeState::kDone;
  }
  [[nodiscard]] bool restart_is_open() const {
    return state >= NodeState::kStarted && state <= NodeState::kFailed;
  }
  bool operator==(const RollNode&) const = default;
};

// A partition as it was before its leadership was moved.
struct SavedList {
  BrokerList replicas;
  BrokerId leader{};
  bool operator==(const SavedList&) const = default;
};
using SavedLists = std::map<PartitionName, SavedList>;

struct RollSettings {
  Millis timeout{};              // Of each wait, and of the command.
  Millis settle{};               // For how long a restarted node must stay in sync.
  std::int32_t concurrency = 0;  // The most brokers at once; 0 for a whole rack.
  bool allow_downtime = false;
  bool operator==(const RollSettings&) const = default;
};

enum class RollState { kRunning, kStopped, kDone, kCancelled };
inline constexpr std::array<std::string_view, 4> kRollStateNames{"running", "stopped", "done",
                                                                 "cancelled"};

enum class RollPhase { kChecking, kDemoting, kRestarting, kRecovering, kRestoring };
inline constexpr std::array<std::string_view, 5> kRollPhaseNames{
    "checking", "demoting", "restarting", "recovering", "restoring"};

enum class StopCause { kUnsafe, kCommand, kRecovery, kLeaders, kAsked };
inline constexpr std::array<std::string_view, 5> kStopCauseNames{"unsafe", "command", "recovery",
                                                                 "leaders", "asked"};

struct RollStop {
  StopCause cause{};
  std::string why;  // Sentences.
  bool operator==(const RollStop&) const = default;
};

// A runner stores its roll at least this often, so that others can tell when it is gone.
inline constexpr Millis kRollHeartbeat{60'000};

// For how long a roll that nobody runs keeps plans back. A forgotten one must not prevent healing.
inline constexpr Millis kRollHoldsPlansFor{30 * 60'000};

struct Roll {
  std::string id;
  std::int64_t started_at_ms = 0;
  std::int64_t updated_at_ms = 0;
  RollSettings settings;
  std::vector<RollNode> nodes;  // By id.

  RollState state = RollState::kRunning;
  RollPhase phase = RollPhase::kChecking;
  std::string waiting;           // What the phase waits for; sentences.
  std::optional<RollStop> stop;  // While it is running, it puts leadership back and then stops.
  std::vector<std::string> warnings;

  // Has each partition from before its order changes until its batch is done. A broker may still
  // restart after a stop, and then loses the leaders that were put back.
  SavedLists saved;
  bool handed_over = false;  // It has stopped with no request unanswered.

  // A stopped roll has not ended: it can be resumed.
  [[nodiscard]] bool ended() const { return state >= RollState::kDone; }

  // It has stopped, or has not been stored for so long that its runner must be gone.
  [[nodiscard]] bool is_left_alone(std::int64_t now_ms) const;

  [[nodiscard]] bool holds_plans_back(std::int64_t now_ms) const {
    return !ended() && Millis{now_ms - updated_at_ms} < kRollHoldsPlansFor;
  }

  [[nodiscard]] BrokerSet nodes_that(const auto& holds) const {
    BrokerSet ids;
    for (const RollNode& node : nodes) {
      if (std::invoke(holds, node)) ids.insert(node.id);
    }
    return ids;
  }
  [[nodiscard]] BrokerSet nodes_in(NodeState wanted) const {
    return nodes_that([&](const RollNode& node) { return node.state == wanted; });
  }

  bool operator==(const Roll&) const = default;
};

// The roll as a new process takes it up: running, in the phase that its nodes call for.
[[nodiscard]] Roll resumed(Roll roll);

// "a rolling restart is under way, with 2 of 6 brokers done", and how to end one that is stopped.
[[nodiscard]] std::string describe(const Roll& roll);

// For a roll that is left alone: whether it still keeps plans back, as a sentence.
[[nodiscard]] std::string describe_hold(const Roll& roll, std::int64_t now_ms);

}  // namespace weir::balancer
