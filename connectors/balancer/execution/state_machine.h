#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/backlog.h"
#include "connectors/balancer/execution/throttles.h"
#include "connectors/balancer/execution/write_meter.h"

namespace weir::balancer {

// What to ask of the cluster, in this order, once the execution is stored.
struct Actions {
  std::vector<SettingChange> raise;
  std::vector<DirChange> dirs;
  std::vector<ReplicaChange> replicas;
  std::vector<PartitionName> elections;
  std::vector<SettingChange> lift;

  [[nodiscard]] bool empty() const {
    return raise.empty() && dirs.empty() && replicas.empty() && elections.empty() && lift.empty();
  }
};

struct StepDecision {
  // Takes followers that are in the ISR off the throttle, and adjusts rates that weir holds. That
  // is safe whatever the journal says, and other clients' writes must not wait for it.
  std::vector<SettingChange> before_store;
  bool store = false;
  Actions actions;
  std::vector<Notice> notices;
  Millis wait{};
};

// What is known of the brokers' load. It outlasts a state machine, as those come and go while the
// journal cannot be written.
struct RateControl {
  executing::LagWatch lag;
  executing::ThrottlePolicy policy;
  std::vector<Notice> notices;  // Of changes that are not yet reported.
};

// The executor's decisions: values and a time in, values out. Whatever is not in its Execution is
// only a cache or a timer, so a state machine made from the journal carries on where another
// stopped.
class ReassignmentStateMachine {
 public:
  // `state_topic` holds the journal and the lease, and is never throttled.
  ReassignmentStateMachine(Execution execution, std::string state_topic,
                           const ExecutorTiming& timing, RateControl& control, Instant now);
  ReassignmentStateMachine(const ReassignmentStateMachine&) = delete;
  ReassignmentStateMachine& operator=(const ReassignmentStateMachine&) = delete;

  [[nodiscard]] std::optional<ProbeRequest> next_probe(Instant now) const;  // For `control`.
  [[nodiscard]] Scope scope(Instant now) const;
  [[nodiscard]] StepDecision decide(const Scope& scope, const Observation& observation,
                                    const ExecutionRequests& requests, Instant now,
                                    std::int64_t epoch_ms);

  // The reply to one of the last decision's actions.
  void on_reply(const SettingChange& change, const Reply& reply, Instant now);
  void on_reply(const DirChange& change, const Reply& reply, Instant now);
  void on_reply(const ReplicaChange& change, const Reply& reply, Instant now);
  void on_reply(const PartitionName& election, const Reply& reply, Instant now);

  // Describing the cluster failed. This pauses the timeouts of requests in flight, since brokers
  // queue requests while there is no controller.
  void on_observe_failed(Instant now) {
    observe_failing_since_ = observe_failing_since_.value_or(now);
  }

  void start_nothing() { starts_ = false; }
  void set_marks(const std::vector<Mark>& marks);  // The cluster's, before each decision.
  void set_pins(std::vector<Pin> pins);            // Likewise.

  // Notes in the execution that no request is in flight; false if one is.
  [[nodiscard]] bool hand_over(Instant now);

  [[nodiscard]] const Execution& execution() const { return execution_; }

 private:
  // What is known of a move besides the journal.
  struct MoveTracker {
    Instant in_flight_until;  // A request about it may take effect until then.
    Instant asked_at;
    Instant progress_at;
    std::optional<Instant> mismatch_since;  // Its list is not as weir left it.
    std::optional<Instant> short_since;     // Of disk space.
    std::optional<Instant> electing_since;
    std::optional<MoveStep> directed;  // The step whose directory the broker has been told.
    bool seen_running = false;
    std::int32_t refusals = 0;
    std::string error;                // Of Kafka's last reply; empty after a success.
    std::string cause;                // Why it makes no progress, as of this decision.
    std::optional<BrokerId> offline;  // One of its list that is down, as of the last stall.

    std::optional<std::int64_t> least_left;
    std::int64_t copied = 0;
    std::int64_t copied_at_progress = 0;
    bool inherited = false;  // What it has copied is not yet known.
    executing::WriteMeter writes;
    double write_rate = 0;
    std::optional<BrokerId> source;
    std::int32_t crowds_out = 0;  // The slots that it takes besides its own.
  };

  // The inputs and the result of one call of decide().
  struct Tick {
    const executing::View& view;
    const executing::Rules& rules;
    executing::DiskSpace room;
    executing::Slots slots;
    Instant now;
    StepDecision decision;
    executing::CopyLoads loads;
    std::set<BrokerSide> gaining;  // Where a copy has made progress.
  };

  // One move in one decision.
  struct ActiveMove {
    std::uint32_t position;
    const ExecutionEntry& entry;
    Move& move;
    MoveTracker& tracker;
    executing::Rules::Found found;
    std::optional<EntryOutcome> outcome;
    bool put_back = false;
    bool uncancellable = false;  // For now.
  };

  // state_machine.cpp: the execution as a whole.
  void extend_in_flight(Instant now);
  void take_requests(const ExecutionRequests& requests);
  void full_scan(const Scope& scope, Tick& tick);
  void advance_moves(Tick& tick);
  void begin_entries(Tick& tick);
  void remove_lost_throttles(const Scope& scope, Tick& tick);
  [[nodiscard]] bool has_work() const;
  void record(EntryOutcome outcome, Tick& tick);
  void tally(const EntryOutcome& outcome);
  MoveTracker& note_reply(const PartitionName& name, const Reply& reply, Instant now);
  [[nodiscard]] bool must_store(const Progress& before, const Tick& tick) const;

  // follow.cpp: a step that has been sent.
  void follow(ActiveMove& c, Tick& tick);
  void follow_list(ActiveMove& c, Tick& tick);
  void follow_running(ActiveMove& c, Tick& tick);
  void follow_dir(ActiveMove& c, Tick& tick);
  void measure(ActiveMove& c, std::optional<std::int64_t> copied, Tick& tick) const;
  void complete_step(ActiveMove& c, const Tick& tick) const;
  void drop_step(ActiveMove& c) const;
  [[nodiscard]] bool persists(ActiveMove& c, const std::string& mismatch, const Tick& tick) const;
  [[nodiscard]] bool propagated(const MoveTracker& tracker, Instant now) const;
  [[nodiscard]] std::string stall_cause(const ActiveMove& c, const Tick& tick) const;
  static void end(ActiveMove& c, EntryOutcome::Kind kind, std::string why);

  // cancel.cpp: taking a step or an entry back.
  void follow_gone(ActiveMove& c, Tick& tick);
  void cancel_step(ActiveMove& c, Tick& tick);
  void keep_arrival(ActiveMove& c, Tick& tick);
  [[nodiscard]] bool follow_instead(ActiveMove& c, Tick& tick);
  void start_undoing(ActiveMove& c, Tick& tick);
  void leave_running(std::vector<ActiveMove>& cases, const Tick& tick);

  // start.cpp: the next step, or the end.
  void start(ActiveMove& c, Tick& tick);
  void start_list(ActiveMove& c, const BrokerList& goal, Tick& tick);
  [[nodiscard]] bool start_dir(ActiveMove& c, Tick& tick);
  [[nodiscard]] bool find_room(ActiveMove& c, executing::Copy copy, MoveStep& step,
                               Tick& tick) const;
  void send(ActiveMove& c, MoveStep step, Tick& tick);
  void elect(ActiveMove& c, Tick& tick);
  void count_slots(const ActiveMove& c, int sign, Tick& tick) const;
  static void wait(ActiveMove& c, std::string cause);

  // rates.cpp: each broker's rate.
  void follow_and_count(ActiveMove& c, Tick& tick);
  static void wait_its_turn(ActiveMove& c, const Tick& tick);
  void adjust_rates(Tick& tick);
  [[nodiscard]] executing::TimesLeft times_left() const;
  [[nodiscard]] bool is_throttled(const BrokerRate& rate) const;
  void send_adjustments(std::vector<SettingChange> changes, Tick& tick);

  // report.cpp
  void report(Tick& tick);
  void report_moves(Tick& tick);
  void report_rates(const executing::Backlog::Traffic& left);
  void notify(Notice::Kind kind, std::string subject, std::string text, Tick& tick);

  const ExecutorTiming timing_;
  RateControl& control_;
  Execution execution_;
  ExecutionState stored_;
  std::size_t stored_outcomes_;
  std::optional<Instant> stored_at_;
  executing::Backlog backlog_;
  executing::Throttles throttles_;
  std::map<std::uint32_t, MoveTracker> trackers_;
  std::map<PartitionName, std::uint32_t> asked_;  // By the last decision.
  executing::Holds holds_;
  executing::NewMarks marks_;
  std::vector<Pin> new_pins_;
  DirSet avoided_dirs_ = execution_.plan.gone_dirs;
  BrokerList alive_;
  std::optional<Instant> observe_failing_since_;
  std::optional<Instant> removing_lost_since_;
  Instant remove_lost_at_;
  bool lost_settled_ = false;  // What is left of the lost throttles cannot be removed now.
  Instant full_scan_at_;
  Instant acted_at_;
  Instant busy_at_;
  bool starts_ = true;
  bool ignore_min_isr_ = false;
  bool leave_running_ = false;
  bool copy_stalled_ = false;
  std::int64_t bytes_done_ = 0;
  std::int64_t bytes_open_ = 0;      // Of entries that have not ended.
  std::set<std::string> notified_;   // The subjects of the last decision's stalls and warnings,
  std::set<std::string> notifying_;  // and of this one's.
};

}  // namespace weir::balancer
