#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "config/confirm.h"
#include "config/text.h"
#include "connectors/balancer/commands/apply_ending.h"
#include "connectors/balancer/commands/apply_report.h"
#include "connectors/balancer/commands/apply_session.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/state_topic_placement.h"
#include "connectors/balancer/commands/verdict_report.h"
#include "connectors/balancer/execution/execution_keys.h"
#include "connectors/balancer/execution/lost_throttles.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/import/input.h"
#include "connectors/balancer/model/known_racks.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/roll_journal.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Key kYes{.name = "yes",
                   .type = KeyType::kBoolean,
                   .letter = 'y',
                   .help = "Run the plan or the rollback without asking."};
constexpr Key kStatus{.name = "status",
                      .type = KeyType::kBoolean,
                      .help = "Show the running or the last execution, and who holds the lease."};
constexpr Key kResume{.name = "resume",
                      .type = KeyType::kBoolean,
                      .help = "Carry on with an execution that was interrupted, on any machine."};
constexpr Key kCancel{.name = "cancel",
                      .type = KeyType::kBoolean,
                      .help = "End the execution, and put the partitions that are moving back."};
constexpr Key kRollback{
    .name = "rollback",
    .type = KeyType::kBoolean,
    .help = "Restore the replica lists that the last execution found, and clear its marks."};

// What another tool's file cannot say of itself, and the marks.
Keys verification_keys() {
  Keys keys = rule_keys();
  std::erase_if(keys, [](const Key& key) {
    return key.name != "maxDisk" && key.name != "removeBrokers" && key.name != "removeDirs" &&
           key.name != "replicationFactor";
  });
  return keys + Keys{kIgnoreMarks};
}

ExitStatus answer_no(const AppliedCluster& cluster, std::string_view sentence) {
  cluster.print(fmt::format("{}\n", sentence));
  return ExitStatus::kAnswerIsNo;
}

ExitStatus report_breaches(const AppliedCluster& cluster, const Prepared& prepared,
                           std::size_t entries) {
  const Verdict verdict{.breaches = prepared.breaches};
  const Invocation& invocation = cluster.invocation;
  if (invocation.flags().boolean(kJsonFlag)) {
    std::fputs(to_json(verdict, entries).c_str(), stdout);
  } else {
    cluster.print(verdict_report(verdict, entries, invocation.colour()));
  }
  return answer_no(cluster, "Nothing was changed.");
}

void require_no_execution(PersistedMap& store, const AppliedCluster& cluster) {
  require_no_roll(store, cluster.id, cluster.now_ms());
  const auto progress = read_progress(store, cluster.id);
  if (progress && !progress->ended()) refuse_second_run(store, cluster);
}

bool approved(AppliedCluster& cluster, const Prepared& prepared,
              const std::vector<std::string>& notes) {
  const Settings& flags = cluster.invocation.flags();
  check_acls(cluster.admin.kafka(), prepared.plan);
  cluster.print(
      preview_report(prepared, notes, cluster.invocation.colour() && !flags.boolean(kJsonFlag)));
  const bool yes = flags.boolean(kYes) || confirm("Run it?");
  cluster.print("\n");
  return yes;
}

ExitStatus run_to_end(AppliedCluster& cluster, ApplySession& session,
                      const ApplySession::Enough& enough = &Progress::ended) {
  return report_end(cluster, session.store(), session.run(enough).label);
}

ExitStatus report_nothing_to_do(AppliedCluster& cluster, const ExecutionPlan& plan) {
  const std::vector<UnmetIntent> unmet = find_unmet_intent(cluster, plan);
  cluster.print(unmet.empty() ? "The cluster is as the plan wants it. Nothing was changed.\n"
                              : "The plan has nothing left to move. Nothing was changed.\n\n");
  if (cluster.invocation.flags().boolean(kJsonFlag)) {
    ExecutionStatus status = cluster.status(*cluster.store);
    status.unmet = unmet;
    cluster.print_status(status);
  } else {
    cluster.print(unmet_report(unmet, cluster.invocation.colour()));
  }
  return unmet.empty() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

// For a cluster with no execution, where any throttle may be that of a lost one.
void warn_of_throttles(const Observation& seen, const LostThrottles& lost, Prepared& prepared) {
  if (!lost.empty()) {
    prepared.warnings.push_back(
        fmt::format("A run of which weir has no record left throttles on {}. This run removes "
                    "them at its end, unless a move still needs them.",
                    executing::describe(lost)));
  }
  BrokerSet others;
  for (const auto& [id, own] : seen.broker_throttles) {
    for (const auto& [key, rate] : own) {
      if (!lost.rates.contains({id, key})) others.insert(id);
    }
  }
  if (others.empty()) return;
  prepared.warnings.push_back(
      fmt::format("The throttle rates on broker {} are taken to be yours, and will stay.",
                  fmt::join(others, " and ")));
}

// The sentences on the marks that a plan will set.
std::vector<std::string> new_marks(const BrokersToMark& wanted, const std::vector<Mark>& marks) {
  std::vector<std::string> sentences;
  const auto add = [&](const BrokerSet& brokers, MarkKind kind, std::string_view word) {
    for (const BrokerId id : brokers) {
      const auto same = [&](const Mark& mark) { return mark.broker == id && mark.kind == kind; };
      if (std::ranges::any_of(marks, same)) continue;
      sentences.push_back(fmt::format("Broker {} will be marked as {} for {}.", id, word,
                                      format_duration(read_mark_lifetime({}).value())));
    }
  };
  add(wanted.removed, MarkKind::kRemoved, "removed");
  add(wanted.demoted, MarkKind::kDemoted, "demoted");
  DirSet dirs = wanted.dirs;
  for (const Mark& mark : marks) dirs.erase({mark.broker, mark.dir});
  for (const auto& [id, path] : dirs) {
    sentences.push_back(fmt::format("{} will be marked as removed for {}.",
                                    subject_of({.broker = id, .dir = path}),
                                    format_duration(read_mark_lifetime({}).value())));
  }
  return sentences;
}

void warn_of_file(const PlanFile& file, const std::vector<Pin>& recorded,
                  const std::vector<Pin>& stored, Prepared& prepared) {
  for (const Pin& pin : recorded) {
    if (std::ranges::count(stored, pin) > 0) continue;
    prepared.warnings.push_back(fmt::format(
        "In this plan {}, but the cluster stores no such pin, so later plans may undo that.",
        describe(pin)));
  }
  if (file.parts > 1) {
    prepared.warnings.push_back(
        fmt::format("This file is only part {} of {}.", file.part, file.parts));
  }
}

// A second try no longer shows which brokers the plan empties.
void add_emptied_brokers(const std::optional<Execution>& last, ExecutionPlan& plan) {
  if (!last || last->plan.label.plan_id != plan.label.plan_id) return;
  plan.emptied_brokers.insert(last->plan.emptied_brokers.begin(), last->plan.emptied_brokers.end());
}

// Adds the stored marks and pins to the plan's options, unless they are to be ignored.
Prepared prepare_under_marks_and_pins(AppliedCluster& cluster, const Observation& seen,
                                      const PersistedMap& store, Plan& plan,
                                      const ExecutionSettings& settings) {
  const bool ignores = cluster.invocation.flags().boolean(kIgnoreMarks);
  const PlanOptions own = plan.options;
  const std::int64_t now_ms = cluster.now_ms();
  const std::vector<Mark> marks = read_marks(store, cluster.id, now_ms);
  const std::vector<Pin> pins = read_pins(store, cluster.id);
  if (!ignores) {
    honour_marks(marks, seen.snapshot, plan.options);
    add_pins(plan.options.pins, pins);
  }
  require_all_racks_or_none(seen.snapshot, plan.options.remove_brokers);
  Prepared found = prepare_execution(seen, plan, settings, now_ms);
  if (!found.breaches.empty()) {
    for (const Mark& mark : marks) warn(describe(mark, now_ms));
  }
  if (ignores) found.plan.ignored_pins = pins;
  // Marks bind the plan, but only its own brokers' are for a rollback to clear.
  found.plan.remove_brokers = own.remove_brokers;
  found.plan.demote_brokers = own.demote_brokers;
  found.plan.remove_dirs = own.remove_dirs;
  add_emptied_brokers(read_execution(store, cluster.id), found.plan);
  return found;
}

ExitStatus apply_plan_file(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const std::string& path = invocation.arguments().front();
  PlanFile file = parse_plan(read_reassignment_json(path), path == "-" ? "standard input" : path);
  Plan& plan = file.plan;
  plan.options = override_plan_options(std::move(plan.options), flags);
  const BrokersToMark to_mark = brokers_to_mark(plan, file.publication);
  const ExecutionSettings settings = read_execution_settings(flags);

  AppliedCluster cluster(invocation);
  cluster.stated = plan.options.stated;
  require_no_execution(*cluster.store, cluster);
  const bool first = !read_progress(*cluster.store, cluster.id);
  const Observation before = first ? cluster.admin.observe_all_throttles() : cluster.observe();
  const LostThrottles lost = executing::find_lost_throttles(before);
  require_named_dirs(flags, before.snapshot);
  const PlanOptions own = plan.options;
  const auto prepare = [&](const Observation& seen, const PersistedMap& store) {
    plan.options = own;
    return prepare_under_marks_and_pins(cluster, seen, store, plan, settings);
  };
  Prepared prepared = prepare(before, *cluster.store);
  if (!prepared.breaches.empty()) return report_breaches(cluster, prepared, plan.entries.size());
  const std::vector<std::string> notes =
      new_marks(to_mark, read_marks(*cluster.store, cluster.id, cluster.now_ms()));
  if (prepared.plan.entries.empty() && notes.empty() && lost.empty()) {
    return report_nothing_to_do(cluster, prepared.plan);
  }
  warn_of_throttles(before, lost, prepared);
  warn_of_file(file, own.pins, read_pins(*cluster.store, cluster.id), prepared);
  if (!approved(cluster, prepared, notes)) return answer_no(cluster, "Nothing was changed.");

  ApplySession session(cluster);
  const std::string state_topic = state_topic_name(invocation.context());
  if (before.snapshot.find_topic(state_topic) == nullptr) {
    const auto warnings = place_new_state_topic(cluster.admin, state_topic, prepared.plan);
    for (const std::string& warning : warnings) warn(warning);
  }
  session.take_lease();
  require_no_execution(session.store(), cluster);
  session.interruptibly([&] {
    // The question may have been open for hours.
    prepared = prepare(cluster.observe(), session.store());
    if (!prepared.breaches.empty()) return;
    // Lost throttles are read again only if the preview named some.
    session.cluster_executor().begin(prepared.plan, to_mark, !lost.empty());
  });
  if (!prepared.breaches.empty()) return report_breaches(cluster, prepared, plan.entries.size());
  return run_to_end(cluster, session);
}

ExitStatus roll_back(Invocation& invocation) {
  const ExecutionSettings settings = read_execution_settings(invocation.flags());
  AppliedCluster cluster(invocation);
  require_no_execution(*cluster.store, cluster);
  const std::optional<Execution> last = read_execution(*cluster.store, cluster.id);
  if (!last) return answer_no(cluster, "No plan has run on this cluster, so none can be undone.");
  cluster.stated =
      override_stated_facts(read_stated_facts(*cluster.store, last->plan), invocation.flags());
  Prepared prepared = prepare_rollback(cluster.observe(), *last, settings, cluster.now_ms());
  prepared.plan.stated = cluster.stated;
  if (!prepared.breaches.empty()) {
    return report_breaches(cluster, prepared, prepared.plan.entries.size());
  }
  std::vector<std::string> notes;
  const auto marks = read_marks(*cluster.store, cluster.id, cluster.now_ms());
  const std::vector<Mark> cleared = marks_cleared_by(prepared.plan, last->plan, marks);
  for (const Mark& mark : cleared) {
    notes.push_back(
        fmt::format("{} will no longer be marked as {}.", subject_of(mark), state_of(mark)));
  }
  // Where no partition can go back yet, the journal stays for a later try.
  if (prepared.plan.entries.empty() && (notes.empty() || prepared.left_out > 0)) {
    for (const std::string& warning : prepared.warnings) warn(warning);
    cluster.print("There is nothing to put back. Nothing was changed.\n");
    if (invocation.flags().boolean(kJsonFlag)) cluster.print_status(cluster.status(*cluster.store));
    return prepared.left_out == 0 ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
  }
  for (const Mark& mark : marks) {
    if (std::ranges::count(cleared, mark) == 0) notes.push_back(describe(mark, cluster.now_ms()));
  }
  for (const Pin& pin : read_pins(*cluster.store, cluster.id)) {
    notes.push_back(fmt::format("{}. No partition goes back against that.", describe(pin)));
  }
  if (!approved(cluster, prepared, notes)) return answer_no(cluster, "Nothing was changed.");

  ApplySession session(cluster);
  session.take_lease();
  if (read_progress(session.store(), cluster.id).value().label.id != last->plan.label.id) {
    return answer_no(cluster, "Another plan has run meanwhile. Nothing was changed.");
  }
  ExecutionPlan plan = prepared.plan;
  plan.label.started_at_ms = cluster.now_ms();
  session.interruptibly([&] { session.cluster_executor().begin_rollback(plan, last->plan); });
  const ExitStatus status = run_to_end(cluster, session);
  return status == ExitStatus::kDone && prepared.left_out > 0 ? ExitStatus::kAnswerIsNo : status;
}

ExecutionRequests asked_by(const Settings& flags) {
  ExecutionRequests asked{.cancel = flags.boolean(kCancel)};
  asked.ignore_min_isr = flags.boolean(kIgnoreMinIsr);
  request_throttle(flags, asked);
  return asked;
}

constexpr std::string_view kNoneRunning = "No plan is running. Nothing was changed.\n\n";

ExitStatus report_none_running(const AppliedCluster& cluster, PersistedMap& store) {
  cluster.print(kNoneRunning);
  cluster.print_status(cluster.status(store));
  return ExitStatus::kAnswerIsNo;
}

// --resume or --cancel where no execution is stored. Its throttles may still be there.
ExitStatus end_lost_run(AppliedCluster& cluster, ExitStatus if_removed) {
  const LostThrottles lost = executing::find_lost_throttles(cluster.admin.observe_all_throttles());
  if (lost.empty()) return report_none_running(cluster, *cluster.store);
  return remove_lost_throttles(cluster, lost) ? if_removed : ExitStatus::kFailed;
}

ExitStatus resume(Invocation& invocation) {
  ExecutionRequests asked = asked_by(invocation.flags());
  AppliedCluster cluster(invocation);
  const std::optional<Execution> found = read_execution(*cluster.store, cluster.id);
  if (!found) return end_lost_run(cluster, ExitStatus::kAnswerIsNo);
  const Progress& progress = found->progress;
  if (progress.ended() && progress.throttles_left.empty()) {
    cluster.print(kNoneRunning);
    return report_end(cluster, *cluster.store, progress.label);
  }
  if (has_cluster_facts(invocation.flags())) {
    asked.stated =
        override_stated_facts(read_stated_facts(*cluster.store, found->plan), invocation.flags());
  }
  ApplySession session(cluster);
  session.take_lease();
  if (asked != ExecutionRequests{}) ask_execution(session.store(), cluster.id, asked);
  if (!progress.ended()) return run_to_end(cluster, session);

  const Clock& clock = invocation.context().clock();
  const Instant deadline = clock.now() + ExecutorTiming{}.restore_timeout;
  return run_to_end(cluster, session, [&](const Progress& now) {
    return now.throttles_left.empty() || clock.now() >= deadline;
  });
}

// --cancel, or --throttle alone.
ExitStatus control_run(Invocation& invocation) {
  const ExecutionRequests asked = asked_by(invocation.flags());
  AppliedCluster cluster(invocation);
  const std::optional<Progress> found = read_progress(*cluster.store, cluster.id);
  if (!found && asked.cancel) return end_lost_run(cluster, ExitStatus::kDone);
  if (!found || found->ended()) return report_none_running(cluster, *cluster.store);
  ApplySession session(cluster);
  if (!ask_execution(session.store(), cluster.id, asked)) {
    return report_none_running(cluster, session.store());
  }
  if (!asked.cancel) session.cluster_executor().start_nothing();
  const Progress progress = session.watch_or_run([&](const Progress& now) {
    const bool taken = now.throttle == asked.throttle && now.auto_throttle == asked.auto_throttle;
    return now.ended() || (!asked.cancel && taken);
  });
  session.cluster_executor().release();
  const ExecutionStatus status = cluster.status(session.store());
  cluster.print_status(status);
  if (!asked.cancel) return ExitStatus::kDone;
  if (progress.done > 0) {
    cluster.print("\nPartitions that were done stay so. To undo them: weir apply --rollback\n");
  }
  for (const Mark& mark : read_marks(session.store(), cluster.id, cluster.now_ms())) {
    if (mark.since_ms == progress.label.started_at_ms) warn(describe(mark, cluster.now_ms()));
  }
  const Execution& execution = status.execution.value();
  if (leaves_throttles(cluster, execution)) return ExitStatus::kFailed;
  const bool half_way = std::ranges::any_of(execution.outcomes, [&](const EntryOutcome& outcome) {
    const ExecutionEntry& entry = execution.plan.entries[outcome.entry];
    return !outcome.left.empty() && outcome.left != entry.from && outcome.left != entry.to;
  });
  return half_way ? ExitStatus::kAnswerIsNo : ExitStatus::kDone;
}

ExitStatus show_status(Invocation& invocation) {
  AppliedCluster cluster(invocation);
  ExecutionStatus status = cluster.status(*cluster.store);
  try {
    if (!status.execution) {
      status.lost = executing::find_lost_throttles(cluster.admin.observe_all_throttles());
    } else if (status.execution->progress.state == RunState::kDone) {
      status.unmet = find_unmet_intent(cluster, status.execution->plan);
    }
  } catch (const std::runtime_error& error) {
    warn(fmt::format("this is only what is stored, as the cluster cannot be read: {}",
                     error.what()));
  }
  cluster.print_status(status);
  return ExitStatus::kDone;
}

struct Action {
  std::string_view name;
  bool asked;
  Keys takes;  // Of the flags that not all actions take.
  ExitStatus (*run)(Invocation&);
};

ExitStatus run_apply(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const Keys starting = execution_keys() + cluster_fact_keys();
  const Keys optional = starting + verification_keys();
  std::vector<Action> actions{
      {"a plan", !invocation.arguments().empty(), optional, apply_plan_file},
      {"--rollback", flags.boolean(kRollback), starting, roll_back},
      {"--resume", flags.boolean(kResume), Keys{kThrottle, kIgnoreMinIsr} + cluster_fact_keys(),
       resume},
      {"--cancel", flags.boolean(kCancel), {kThrottle}, control_run},
      {"--status", flags.boolean(kStatus), {}, show_status}};
  std::erase_if(actions, [](const Action& action) { return !action.asked; });
  if (actions.empty() && flags.given(kThrottle)) {
    actions.push_back({"--throttle alone", true, {kThrottle}, control_run});
  }
  if (actions.empty()) {
    throw InputError(
        "give a plan's file, or one of --status, --resume, --cancel, --rollback and --throttle.");
  }
  const Action& action = actions.front();
  if (actions.size() > 1) {
    throw InputError(fmt::format("{} and {} contradict each other. Give one of them.", action.name,
                                 actions[1].name));
  }
  for (const Key& key : optional) {
    if (flags.given(key) && std::ranges::count(action.takes, key.name, &Key::name) == 0) {
      throw InputError(
          fmt::format("{} has no effect with {}. Leave it out.", flags.spelling(key), action.name));
    }
  }
  return action.run(invocation);
}

}  // namespace

void add_apply_command(Registry& registry) {
  registry.add_command(
      {.name = "apply",
       .arguments = "[PLAN]",
       .max_arguments = 1,
       .summary = "Run a plan on a live cluster, throttled and resumable.",
       .example = "weir apply plan.json --bootstrap-server k1:9092 --throttle 80MiB/s",
       .flags = Keys{kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag, kYes} +
                execution_keys() + Keys{kStatus, kResume, kCancel, kRollback, kJsonFlag} +
                cluster_fact_keys() + verification_keys(),
       .run = run_apply});
}

}  // namespace weir::balancer
