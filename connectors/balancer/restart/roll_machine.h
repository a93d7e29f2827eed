#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/restart/leadership.h"
#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/balancer/restart/roll.h"
#include "weir/clock.h"

namespace weir::balancer {

// How long a request that got no answer may still take effect.
inline constexpr Millis kLateRequest{10'000};

// A broker whose cache of fetch sessions is full drops one that is two minutes old for any client,
// and a younger one for a follower. So only the loss of a young token shows a restart, while the
// broker's leadership is away. A token is renewed while its process lives.
inline constexpr Millis kTokenProves{100'000};
inline constexpr Millis kRenewTokenAfter{30'000};

// A node whose command has been started.
struct Sighting {
  enum class Kind {
    kAway,    // The cluster does not count it as up.
    kSilent,  // It does, but the node gives no answer.
    kSame,    // It has its token, so it is the process of before.
    kLost,    // It is up, and has lost its token.
    kUp,      // It is up, and no token tells more.
  };
  Kind kind = Kind::kSilent;
  std::optional<std::int32_t> new_token;  // Of kSame, if one was asked for.
};

struct CommandStatus {
  bool ended = false;
  std::string failure;  // Such as "ended with status 1"; empty if it ended well.
};

// What the user says of the nodes that an earlier process has left in doubt.
enum class InDoubt { kOpen, kRerun, kAssumeRestarted };

struct RollView {
  Instant now;
  std::int64_t now_ms = 0;
  StopFacts facts;                             // In every phase but kRestarting.
  std::map<BrokerId, Sighting> sightings;      // In that one, of each node whose restart is open.
  std::map<BrokerId, CommandStatus> commands;  // Those that this process has started.
  bool cancel = false;
  bool pause = false;
};

// Nothing of it may be done before `roll` is stored.
struct RollDecision {
  Roll roll;
  std::vector<LeaderMove> moves;
  BrokerSet start;                   // These need a token first, and then their commands.
  std::vector<std::string> notices;  // For people; sentences.
};

// Decides each step of a roll. It reads no clock, store or socket, and remembers only since when it
// waits and what Kafka has confirmed, so a decision that could not be stored is simply made again.
class RollMachine {
 public:
  // `runner` is unique to this process.
  RollMachine(std::string runner, InDoubt doubt) : runner_(std::move(runner)), doubt_(doubt) {}

  [[nodiscard]] RollDecision decide(Roll roll, const RollView& view);

  // One reply for each of the last decision's moves.
  void note_replies(const std::vector<LeaderMove>& moves, const std::vector<MoveReply>& replies,
                    Instant now);

 private:
  // How far Kafka has confirmed a partition's restoration.
  enum class Confirmed { kNothing, kRefused, kList, kListAndLeader };

  void enter(const Roll& roll, Instant now);
  [[nodiscard]] bool should_leave(const Roll& roll, const RollView& view) const;
  void check(RollDecision& out, const RollView& view) const;
  void demote_and_start(RollDecision& out, const RollView& view) const;
  void await_restarts(RollDecision& out, const RollView& view);
  void note_command(RollNode& node, const RollView& view) const;
  [[nodiscard]] bool settle_doubt(RollNode& node, Sighting::Kind seen, RollDecision& out) const;
  void await_recovery(RollDecision& out, const RollView& view);
  void restore_leaders(RollDecision& out, const RollView& view);
  void wait_or_stop(RollDecision& out, const RollView& view, StopCause cause,
                    std::string why) const;

  const std::string runner_;
  const InDoubt doubt_;

  std::optional<RollPhase> phase_;  // All below but the last three begin anew with each phase.
  Instant entered_at_;
  std::map<BrokerId, Instant> awaited_since_;  // From the end of its command.
  std::optional<Instant> sound_since_;
  std::map<PartitionName, Confirmed> confirmed_;
  std::string refusal_;  // Kafka's last.

  Instant decided_at_;
  Instant metadata_due_;  // From then on, metadata shows what was last restored.
  Instant quiet_at_;      // From then on, no earlier request can still take effect.
};

}  // namespace weir::balancer
