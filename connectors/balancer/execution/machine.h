#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/backlog.h"
#include "connectors/balancer/execution/throttles.h"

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

struct Decision {
  // Takes followers that are in the ISR off the throttle. That is safe whatever the journal says,
  // and their partitions' writes must not wait for it.
  std::vector<SettingChange> lift_before_store;
  bool store = false;
  Actions actions;
  std::vector<Notice> notices;
  Millis wait{};
};

// The executor's decisions: values and a time in, values out. Whatever is not in its Execution is
// only a cache or a timer, so a machine made from the journal carries on where another stopped.
class Machine {
 public:
  // `state_topic` holds the journal and the lease, and is never throttled.
  Machine(Execution execution, std::string state_topic, const ExecutorTiming& timing, Instant now);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  [[nodiscard]] Scope scope(Instant now) const;
  [[nodiscard]] Decision decide(const Scope& scope, const Observation& observation,
                                const ExecutionRequests& requests, Instant now,
                                std::int64_t epoch_ms);

  // The reply to one of the last decision's actions.
  void heard(const SettingChange& change, const Reply& reply, Instant now);
  void heard(const DirChange& change, const Reply& reply, Instant now);
  void heard(const ReplicaChange& change, const Reply& reply, Instant now);
  void heard(const PartitionName& election, const Reply& reply, Instant now);

  // A look has failed. A broker keeps a request while there is no controller, so the time until the
  // next look does not count towards the wait for a late one.
  void blind(Instant now) { blind_since_ = blind_since_.value_or(now); }

  void start_nothing() { starts_ = false; }
  void heed(const std::vector<Mark>& marks);  // The cluster's, before each decision.

  // Notes in the execution that no request is in doubt; false if one is.
  [[nodiscard]] bool hand_over(Instant now);

  [[nodiscard]] const Execution& execution() const { return execution_; }

 private:
  // What is known of a move besides the journal.
  struct Watch {
    Instant doubt_until;  // A request about it may take effect until then.
    Instant asked_at;
    Instant progress_at;
    std::optional<Instant> odd_since;    // Not as weir left it.
    std::optional<Instant> short_since;  // Of room.
    std::optional<Instant> electing_since;
    std::optional<MoveStep> directed;  // The step whose directory the broker has been told.
    bool seen_running = false;
    std::int32_t refusals = 0;
    std::string trouble;  // Kafka's last word, unless that was yes.
    std::string cause;    // Of its not getting on, as of this decision.

    std::optional<std::int64_t> least_left;
    std::int64_t copied = 0;
    std::int64_t copied_at_progress = 0;
    std::optional<std::pair<Instant, std::int64_t>> sized;
    double write_rate = 0;
  };

  // One decision's circumstances.
  struct Round {
    const executing::View& view;
    const executing::Rules& rules;
    executing::Room room;
    executing::Slots slots;
    Instant now;
    Decision decision;
  };

  // One move in one decision.
  struct Case {
    std::uint32_t position;
    const ExecutionEntry& entry;
    Move& move;
    Watch& watch;
    executing::Rules::Found found;
    std::optional<EntryOutcome> outcome;
    bool put_back = false;
    bool uncancellable = false;  // For now.
  };

  // machine.cpp: the execution as a whole.
  void prolong_doubts(Instant now);
  void take_requests(const ExecutionRequests& requests);
  void survey(const Scope& scope, Round& round);
  void advance_moves(Round& round);
  void begin_entries(Round& round);
  void remove_lost_throttles(const Scope& scope, Round& round);
  [[nodiscard]] bool has_work() const;
  void record(EntryOutcome outcome, Round& round);
  void tally(const EntryOutcome& outcome);
  Watch& note_reply(const PartitionName& name, const Reply& reply, Instant now);
  [[nodiscard]] bool must_store(const Progress& before, const Round& round) const;

  // follow.cpp: a step that has been sent.
  void follow(Case& c, Round& round);
  void follow_list(Case& c, Round& round);
  void follow_running(Case& c, Round& round);
  void follow_dir(Case& c, Round& round);
  void measure(Case& c, std::optional<std::int64_t> copied, Round& round) const;
  void complete_step(Case& c, const Round& round) const;
  void drop_step(Case& c) const;
  [[nodiscard]] bool lasts(Case& c, const std::string& oddity, const Round& round) const;
  [[nodiscard]] bool quiet(const Watch& watch, Instant now) const;
  [[nodiscard]] std::string stall_cause(const Case& c, const Round& round) const;
  static void end(Case& c, EntryOutcome::Kind kind, std::string why);

  // cancel.cpp: taking a step or an entry back.
  void follow_gone(Case& c, Round& round);
  void cancel_step(Case& c, Round& round);
  void keep_arrival(Case& c, Round& round);
  [[nodiscard]] bool follow_instead(Case& c, Round& round);
  void start_undoing(Case& c, Round& round);
  void leave_running(std::vector<Case>& cases, const Round& round);

  // start.cpp: the next step, or the end.
  void start(Case& c, Round& round);
  void start_list(Case& c, const BrokerList& goal, Round& round);
  [[nodiscard]] bool start_dir(Case& c, Round& round);
  [[nodiscard]] bool find_room(Case& c, executing::Copy copy, MoveStep& step, Round& round) const;
  void send(Case& c, MoveStep step, Round& round);
  void elect(Case& c, Round& round);
  void count_slots(const Case& c, int sign, Round& round) const;
  static void wait(Case& c, std::string cause);

  // report.cpp
  void report(Round& round);
  void report_moves(Round& round);
  void tell(Notice::Kind kind, std::string subject, std::string text, Round& round);

  const ExecutorTiming timing_;
  Execution execution_;
  ExecutionState stored_;
  std::size_t stored_outcomes_;
  std::optional<Instant> stored_at_;
  executing::Backlog backlog_;
  executing::Throttles throttles_;
  std::map<std::uint32_t, Watch> watches_;
  std::map<PartitionName, std::uint32_t> asked_;  // By the last decision.
  executing::Holds holds_;
  executing::NewMarks marks_;
  BrokerList alive_;
  std::optional<Instant> blind_since_;
  std::optional<Instant> removing_lost_since_;
  Instant remove_lost_at_;
  bool lost_settled_ = false;  // What is left of the lost throttles cannot be removed now.
  Instant survey_at_;
  Instant acted_at_;
  Instant busy_at_;
  bool starts_ = true;
  bool ignore_min_isr_ = false;
  bool leave_running_ = false;
  bool copy_stalled_ = false;
  std::int64_t bytes_done_ = 0;
  std::int64_t bytes_open_ = 0;    // Of entries that have not ended.
  std::set<std::string> told_;     // The subjects of the last decision's stalls and warnings,
  std::set<std::string> telling_;  // and of this one's.
};

}  // namespace weir::balancer
