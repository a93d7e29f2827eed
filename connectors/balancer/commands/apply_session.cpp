#include "connectors/balancer/commands/apply_session.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <utility>

#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/state/roll_journal.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kPollInterval{200};
constexpr Millis kRetryAfter{1'000};
constexpr Millis kLiveHolderShowsIn = Lease::kTerm / 3;
constexpr Millis kLongestLeaseWait = Lease::kTerm * 6;

kafka::Cluster named_cluster(Invocation& invocation) {
  const Properties& settings = invocation.context().settings();
  if (Settings(settings).text({.name = "persisted.data.backing.method"}) == "memory") {
    throw InputError(
        "a journal in memory would end with this command, and a crash would leave throttles set. "
        "Leave persisted.data.backing.method out.");
  }
  const auto cluster = kafka::Clusters(settings).named("default");
  if (!cluster) throw InputError("no cluster is given. Name it with --bootstrap-server HOST:PORT.");
  return *cluster;
}

}  // namespace

std::string this_process(std::string_view command) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const char* user = std::getenv("USER");
  return fmt::format("weir {} on {}{}{}, pid {}", command, user != nullptr ? user : "",
                     user != nullptr ? "@" : "", host.data(), getpid());
}

AppliedCluster::AppliedCluster(Invocation& command_run)
    : invocation(command_run),
      address(named_cluster(invocation)),
      admin(address, invocation.context().clock(), [] { return false; },
            {[this](Snapshot& snapshot) {
              (void)apply_stated_facts(stated, Basis::kExecution, snapshot);
            }}),
      id(admin.kafka().metadata(std::vector<std::string>{}).cluster_id),
      store(invocation.context().store("", StoreAccess::kReadOnly)) {}

void AppliedCluster::print(std::string_view report) const {
  std::FILE* out = invocation.flags().boolean(kJsonFlag) ? stderr : stdout;
  std::fwrite(report.data(), 1, report.size(), out);
  std::fflush(out);
}

ExecutionStatus AppliedCluster::status(PersistedMap& from) const {
  return {id, execution_holder(from, id), read_execution(from, id), now_ms()};
}

void AppliedCluster::print_status(const ExecutionStatus& status) const {
  const std::string text = invocation.flags().boolean(kJsonFlag)
                               ? to_json(status)
                               : status_report(status, invocation.colour());
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void refuse_second_run(PersistedMap& store, const AppliedCluster& cluster) {
  require_no_roll(store, cluster.id, cluster.now_ms());
  const auto progress = read_progress(store, cluster.id);
  const auto holder = execution_holder(store, cluster.id);
  std::string text = "nothing was changed, since one plan runs on a cluster at a time.";
  if (progress && !progress->ended()) {
    text += fmt::format(" Plan {} has not ended ({}).", progress->label.plan_id,
                        progress_line(*progress));
  }
  throw std::runtime_error(
      holder ? fmt::format("{} The lease is held by {}. Follow it with `weir apply --status`, or "
                           "end it with --cancel. If that process is gone, --resume takes over.",
                           text, *holder)
             : text +
                   " Nobody holds the lease: finish it with `weir apply --resume`, or end it "
                   "with --cancel.");
}

ApplySession::ApplySession(AppliedCluster& cluster)
    : cluster_(cluster),
      store_(cluster.invocation.context().store("", StoreAccess::kReadWrite)),
      cluster_executor_(cluster.address, cluster.id, store_, cluster.invocation.context(),
                        this_process("apply")),
      signals_([this] { cluster_executor_.interrupt(); }),
      display_(cluster.invocation.context().clock()) {}

LeaseState ApplySession::await_lease() {
  stop_if_signalled();
  const LeaseState state = cluster_executor_.await_lease(kPollInterval);
  if (state != LeaseState::kAwaited) {
    awaited_since_.reset();
    return state;
  }
  const Instant now = cluster_.invocation.context().clock().now();
  const auto waited = now - awaited_since_.value_or(now);
  if (!awaited_since_) awaited_since_ = now;
  const auto holder = execution_holder(*store_, cluster_.id);
  if (holder && waited > kLiveHolderShowsIn && !std::exchange(told_of_waiting_, true)) {
    display_.say(fmt::format("Waiting for the lease of {} to run out.", *holder));
  }
  if (waited > kLongestLeaseWait) {
    throw std::runtime_error(
        "cannot take the execution lease. Check that the state topic has enough replicas in sync "
        "to be written, and that no newer weir holds the lease.");
  }
  return state;
}

void ApplySession::take_lease() {
  LeaseState state = await_lease();
  while (state == LeaseState::kAwaited) state = await_lease();
  if (state == LeaseState::kTaken) refuse_second_run(*store_, cluster_);
}

Progress ApplySession::watch_or_run(const Enough& enough) {
  Progress last = read_progress(*store_, cluster_.id).value();
  std::set<std::string> told;
  for (;;) {
    const LeaseState state = await_lease();
    const Progress progress = read_progress(*store_, cluster_.id).value();
    if (progress.label.id != last.label.id) return last;  // It ended, and another has begun.
    last = progress;
    if (progress.ended()) break;
    if (state == LeaseState::kHeld) return run(enough);
    if (enough(progress) && state == LeaseState::kTaken) break;
    if (state != LeaseState::kTaken) continue;
    for (const std::string& warning : progress.warnings) {
      if (told.insert(warning).second) display_.say("weir: warning: " + warning);
    }
    for (const std::string& stall : progress.stalls) {
      if (told.insert(stall).second) display_.say("weir: stalled: " + stall);
    }
    display_.show(progress);
    StopSignals::wait(kPollInterval);
  }
  display_.erase();
  return last;
}

Progress ApplySession::run(const Enough& enough) {
  std::string last_error;
  for (;;) {
    stop_if_signalled();
    if (cluster_executor_.await_lease(Millis{0}) == LeaseState::kTaken) {
      display_.erase();
      throw std::runtime_error(
          fmt::format("this process lost the lease, and {} has taken over. Follow it with `weir "
                      "apply --status`.",
                      execution_holder(*store_, cluster_.id).value_or("another")));
    }
    try {
      const StepReport report = cluster_executor_.step();
      for (const Notice& notice : report.notices) print_notice(notice);
      if (!std::exchange(last_error, "").empty()) display_.say("Carrying on.");
      if (enough(report.progress) && (report.progress.ended() || report.wait > Millis{0})) {
        display_.erase();
        cluster_executor_.release();
        return report.progress;
      }
      display_.show(report.progress);
      StopSignals::wait(report.wait);
    } catch (const RetriableError& error) {
      stop_if_signalled();
      if (std::exchange(last_error, error.what()) != error.what()) {
        display_.say(fmt::format("weir: warning: {} Trying again.", last_error));
      }
      StopSignals::wait(kRetryAfter);
    } catch (const std::runtime_error& error) {
      display_.erase();
      throw std::runtime_error(
          fmt::format("{}\nMoves that have started go on, throttled. After the fix, run:\n  {}",
                      error.what(), apply_command_line(cluster_.invocation.flags(), "--resume")));
    }
  }
}

void ApplySession::interruptibly(const std::function<void()>& work) {
  try {
    work();
  } catch (const RetriableError&) {
    stop_if_signalled();
    throw;
  }
}

void ApplySession::stop_if_signalled() {
  if (!StopSignals::seen()) return;
  display_.erase();
  const bool ran = cluster_executor_.await_lease(Millis{0}) == LeaseState::kHeld;
  cluster_executor_.release();
  const auto progress = read_progress(*store_, cluster_.id);
  if (!progress || progress->ended()) throw std::runtime_error("interrupted. No plan is running.");
  if (!ran) throw std::runtime_error("interrupted. See `weir apply --status`.");
  const Settings& flags = cluster_.invocation.flags();
  throw std::runtime_error(fmt::format(
      "interrupted at {}.\nNothing new is started. Moves that have started go on, throttled.\n"
      "  To finish:  {}\n  To cancel:  {}",
      progress_line(*progress), apply_command_line(flags, "--resume"),
      apply_command_line(flags, "--cancel")));
}

void ApplySession::print_notice(const Notice& notice) {
  const Settings& flags = cluster_.invocation.flags();
  const bool stalled = notice.kind == Notice::Kind::kStalled;
  const std::string_view other = notice.kind == Notice::Kind::kThrottle ? "throttle" : "warning";
  display_.say(fmt::format("weir: {}: {}", stalled ? "stalled" : other, notice.text));
  if (notice.text.starts_with("nothing new starts")) {
    display_.say(fmt::format("  To go on regardless, press Ctrl-C and run: {}",
                             apply_command_line(flags, "--resume --ignore-min-isr")));
  } else if (stalled) {
    display_.say(fmt::format("  It goes on once the cause is gone. To give up: {}",
                             apply_command_line(flags, "--cancel")));
  }
}

}  // namespace weir::balancer
