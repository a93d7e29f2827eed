#include "connectors/balancer/commands/roll_session.h"

#include <fmt/format.h>

#include <random>
#include <thread>
#include <utility>

#include "connectors/balancer/commands/apply_session.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/shell_commands.h"
#include "connectors/balancer/commands/stop_flags.h"
#include "connectors/balancer/state/roll_journal.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kRollRetryAfter{1'000};
constexpr Millis kLeastPatience{60'000};
constexpr Millis kQuietWait{2'000};  // A shorter wait is not worth a line.
constexpr Millis kWaitLineEvery{10'000};

}  // namespace

RollSession::RollSession(Invocation& invocation, std::string cluster_id)
    : invocation_(invocation),
      clock_(invocation.context().clock()),
      cluster_id_(std::move(cluster_id)),
      runner_(fmt::format("{} [{:08x}]", this_process("roll"), std::random_device{}())),
      store_(invocation.context().store("", StoreAccess::kReadWrite)),
      keeper_(*store_, clock_, execution_lease_key(cluster_id_), runner_) {}

bool RollSession::take_lease() {
  LeaseState state = keeper_.await(Lease::kTerm / 3);
  if (const auto holder = keeper_.lease().holder(); holder && state == LeaseState::kAwaited) {
    ProgressDisplay(clock_).say(fmt::format("Waiting for the lease of {} to run out.", *holder));
  }
  if (state == LeaseState::kAwaited) state = keeper_.await(kLeastPatience);
  if (state == LeaseState::kAwaited) {
    throw std::runtime_error(
        "cannot take the cluster's lease. Check that the state topic has enough replicas in sync "
        "to be written, and that this user may write to it.");
  }
  epoch_ = keeper_.lease().epoch();
  return state == LeaseState::kHeld;
}

bool RollSession::holds_lease() const {
  return keeper_.lease().held() && keeper_.lease().epoch() == epoch_;
}

void RollSession::run(const Roll& roll, const std::string& command, InDoubt in_doubt,
                      std::optional<RollSettings> settings) {
  const auto may_act = [this] { return holds_lease(); };
  KafkaRollCluster cluster(cluster_to_restart(invocation_), clock_, may_act);
  ShellCommands commands(command, clock_);
  RollJournal journal(*store_, cluster_id_, roll.id);
  Roller roller(cluster, commands, journal, clock_, {runner_, in_doubt, settings, may_act});
  const StopSignals signals([this] {
    ProgressDisplay(clock_).say(
        "Stopping once the batch under way is through. A second Ctrl-C leaves at once.");
  });
  try {
    step_until_end(roller, settings.value_or(roll.settings).timeout);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format(
        "{}\nThe roll is interrupted, and a command that has started goes on. See:\n  {}",
        error.what(), apply_command_line(invocation_.flags(), "--status", "roll")));
  }
}

// Where the state topic can spare no broker, nothing can be stored for as long as one restarts.
void RollSession::step_until_end(Roller& roller, Millis timeout) {
  ProgressDisplay display(clock_);
  Instant stepped_at = clock_.now();
  Instant line_due = stepped_at + kQuietWait;
  std::string last_error;
  std::string last_wait;
  for (;;) {
    if (keeper_.await(Millis{0}) == LeaseState::kTaken || keeper_.lease().epoch() != epoch_) {
      throw std::runtime_error("this process lost the cluster's lease to another.");
    }
    try {
      const RollReport report = roller.step(StopSignals::seen());
      stepped_at = clock_.now();
      if (!std::exchange(last_error, "").empty()) display.say("Carrying on.");
      for (const std::string& notice : report.notices) display.say(notice);
      if (report.state != RollState::kRunning) return;
      if (report.waiting.empty()) {
        line_due = stepped_at + kQuietWait;
      } else if (stepped_at >= line_due && report.waiting != last_wait) {
        last_wait = report.waiting;
        display.say("Waiting: " + last_wait);
        line_due = stepped_at + kWaitLineEvery;
      }
      std::this_thread::sleep_for(report.wait);
    } catch (const RetriableError& error) {
      if (clock_.now() - stepped_at > timeout + kLeastPatience) throw;
      if (std::exchange(last_error, error.what()) != error.what()) {
        display.say(fmt::format("weir: warning: {} Trying again.", last_error));
      }
      std::this_thread::sleep_for(kRollRetryAfter);
    }
  }
}

}  // namespace weir::balancer
