#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "config/errors.h"
#include "config/text.h"
#include "connectors/balancer/commands/apply_report.h"
#include "connectors/balancer/commands/apply_session.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/state_topic_placement.h"
#include "connectors/balancer/commands/verdict_report.h"
#include "connectors/balancer/executor/driver/execution_keys.h"
#include "connectors/balancer/formats/input/input.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/model/known_racks.h"
#include "connectors/balancer/stream/marks.h"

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
constexpr Key kStateTopic{.name = "persisted.data.kafka.topic.name", .fallback = "__weir_state"};

// What another tool's file cannot say of itself, and the marks.
Keys verification_keys() {
  Keys keys = rule_keys();
  std::erase_if(keys, [](const Key& key) {
    return key.name != "maxDisk" && key.name != "removeBrokers" && key.name != "replicationFactor";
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

void require_no_execution(PersistedMap& store, const std::string& cluster_id) {
  const auto progress = read_progress(store, cluster_id);
  if (progress && !progress->ended()) refuse_second_run(store, cluster_id);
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

// Topics may have been created on a broker since the plan was made.
void warn_of_replicas_left(AppliedCluster& cluster, const BrokerSet& removed) {
  if (removed.empty()) return;
  std::map<BrokerId, std::int64_t> left;
  for (const kafka::TopicMetadata& topic : cluster.admin.kafka().metadata().topics) {
    for (const kafka::PartitionMetadata& partition : topic.partitions) {
      for (const std::int32_t id : partition.replicas) {
        if (removed.contains(BrokerId{id})) ++left[BrokerId{id}];
      }
    }
  }
  for (const auto& [id, count] : left) {
    warn(fmt::format("broker {} still holds {}. Plan again before you shut it down.", id,
                     count_of(count, "replica")));
  }
}

// A broker that is down and holds no replica has left the cluster. Its rates are remembered in case
// it returns, but must not fail every later run.
bool leaves_throttles(AppliedCluster& cluster, const Progress& progress) {
  if (progress.throttles_left.empty()) return false;
  const Snapshot snapshot = cluster.observe().snapshot;
  return std::ranges::any_of(progress.throttles_left,
                             [&](BrokerId id) { return snapshot.find_broker(id) != nullptr; });
}

ExitStatus run_to_end(AppliedCluster& cluster, ApplySession& session,
                      const ApplySession::Enough& enough = &Progress::ended) {
  const Progress progress = session.run(enough);
  cluster.print_status(session.store());
  if (!progress.label.rollback && progress.state == RunState::kDone) {
    const auto execution = read_execution(session.store(), cluster.id);
    warn_of_replicas_left(cluster, execution.value().plan.remove_brokers);
  }
  if (leaves_throttles(cluster, progress)) return ExitStatus::kFailed;
  const bool whole = progress.state == RunState::kDone && progress.skipped == 0;
  return whole ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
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
  return sentences;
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
  require_no_execution(*cluster.store, cluster.id);
  const Observation before = cluster.observe();
  const std::vector<Mark> marks = read_marks(*cluster.store, cluster.id, cluster.now_ms());
  const PlanOptions own = plan.options;
  if (!flags.boolean(kIgnoreMarks)) honour_marks(marks, before.snapshot, plan.options);
  require_all_racks_or_none(before.snapshot, plan.options.remove_brokers);
  const auto prepare = [&](const Observation& seen) {
    Prepared found = prepare_execution(seen, plan, settings, cluster.now_ms());
    // Marks bind the plan, but only its own brokers' are for a rollback to clear.
    found.plan.remove_brokers = own.remove_brokers;
    found.plan.demote_brokers = own.demote_brokers;
    return found;
  };
  Prepared prepared = prepare(before);
  if (!prepared.breaches.empty()) {
    for (const Mark& mark : marks) warn(describe(mark, cluster.now_ms()));
    return report_breaches(cluster, prepared, plan.entries.size());
  }
  const std::vector<std::string> notes = new_marks(to_mark, marks);
  if (prepared.plan.entries.empty() && notes.empty()) {
    cluster.print("The cluster is as the plan wants it. Nothing was changed.\n");
    if (flags.boolean(kJsonFlag)) cluster.print_status(*cluster.store);
    return ExitStatus::kDone;
  }
  if (file.parts > 1) {
    prepared.warnings.push_back(
        fmt::format("This file is only part {} of {}.", file.part, file.parts));
  }
  if (!approved(cluster, prepared, notes)) return answer_no(cluster, "Nothing was changed.");

  ApplySession session(cluster);
  const std::string state_topic = Settings(invocation.context().settings()).text(kStateTopic);
  if (before.snapshot.find_topic(state_topic) == nullptr) {
    const auto warnings =
        place_new_state_topic(cluster.admin, state_topic, before.snapshot, prepared.plan);
    for (const std::string& warning : warnings) warn(warning);
  }
  session.take_lease();
  require_no_execution(session.store(), cluster.id);
  session.interruptibly([&] {
    // The question may have been open for hours.
    prepared = prepare(session.driver().observe());
    if (!prepared.breaches.empty()) return;
    session.driver().begin(prepared.plan, to_mark.removed, to_mark.demoted);
  });
  if (!prepared.breaches.empty()) return report_breaches(cluster, prepared, plan.entries.size());
  return run_to_end(cluster, session);
}

ExitStatus roll_back(Invocation& invocation) {
  const ExecutionSettings settings = read_execution_settings(invocation.flags());
  AppliedCluster cluster(invocation);
  require_no_execution(*cluster.store, cluster.id);
  const std::optional<Execution> last = read_execution(*cluster.store, cluster.id);
  if (!last) return answer_no(cluster, "No plan has run on this cluster, so none can be undone.");
  const Prepared prepared = prepare_rollback(cluster.observe(), *last, settings, cluster.now_ms());
  if (!prepared.breaches.empty()) {
    return report_breaches(cluster, prepared, prepared.plan.entries.size());
  }
  std::vector<std::string> notes;
  const auto marks = read_marks(*cluster.store, cluster.id, cluster.now_ms());
  const std::vector<Mark> cleared = marks_cleared_by(prepared.plan, last->plan, marks);
  for (const Mark& mark : cleared) {
    notes.push_back(fmt::format("Broker {} will no longer be marked as {}.", mark.broker,
                                mark.kind == MarkKind::kRemoved ? "removed" : "demoted"));
  }
  // Where no partition can go back yet, the journal stays for a later try.
  if (prepared.plan.entries.empty() && (notes.empty() || prepared.left_out > 0)) {
    for (const std::string& warning : prepared.warnings) warn(warning);
    cluster.print("There is nothing to put back. Nothing was changed.\n");
    if (invocation.flags().boolean(kJsonFlag)) cluster.print_status(*cluster.store);
    return prepared.left_out == 0 ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
  }
  for (const Mark& mark : marks) {
    if (std::ranges::count(cleared, mark) == 0) notes.push_back(describe(mark, cluster.now_ms()));
  }
  if (!approved(cluster, prepared, notes)) return answer_no(cluster, "Nothing was changed.");

  ApplySession session(cluster);
  session.take_lease();
  if (read_progress(session.store(), cluster.id).value().label.id != last->plan.label.id) {
    return answer_no(cluster, "Another plan has run meanwhile. Nothing was changed.");
  }
  ExecutionPlan plan = prepared.plan;
  plan.label.started_at_ms = cluster.now_ms();
  session.interruptibly([&] { session.driver().begin_rollback(plan, last->plan); });
  const ExitStatus status = run_to_end(cluster, session);
  return status == ExitStatus::kDone && prepared.left_out > 0 ? ExitStatus::kAnswerIsNo : status;
}

ExecutionRequests asked_by(const Settings& flags) {
  ExecutionRequests asked{.cancel = flags.boolean(kCancel)};
  asked.ignore_min_isr = flags.boolean(kIgnoreMinIsr);
  if (flags.given(kThrottle)) asked.throttle = flags.integer(kThrottle);
  return asked;
}

ExitStatus report_none_running(const AppliedCluster& cluster, PersistedMap& store,
                               ExitStatus status) {
  cluster.print("No plan is running. Nothing was changed.\n\n");
  cluster.print_status(store);
  return status;
}

ExitStatus resume(Invocation& invocation) {
  AppliedCluster cluster(invocation);
  const std::optional<Progress> progress = read_progress(*cluster.store, cluster.id);
  if (!progress || (progress->ended() && progress->throttles_left.empty())) {
    const bool whole = progress && progress->state == RunState::kDone && progress->skipped == 0;
    return report_none_running(cluster, *cluster.store,
                               whole ? ExitStatus::kDone : ExitStatus::kAnswerIsNo);
  }
  ApplySession session(cluster);
  session.take_lease();
  const ExecutionRequests asked = asked_by(invocation.flags());
  if (asked != ExecutionRequests{}) ask_execution(session.store(), cluster.id, asked);
  if (!progress->ended()) return run_to_end(cluster, session);

  const Clock& clock = invocation.context().clock();
  const Instant deadline = clock.now() + ExecutorTiming{}.patience;
  const ExitStatus status = run_to_end(cluster, session, [&](const Progress& now) {
    return now.throttles_left.empty() || clock.now() >= deadline;
  });
  return status == ExitStatus::kFailed ? status : ExitStatus::kDone;  // Only they were left to do.
}

// --cancel, or --throttle alone.
ExitStatus steer(Invocation& invocation) {
  const ExecutionRequests asked = asked_by(invocation.flags());
  AppliedCluster cluster(invocation);
  const std::optional<Progress> found = read_progress(*cluster.store, cluster.id);
  if (!found || found->ended()) {
    return report_none_running(cluster, *cluster.store, ExitStatus::kAnswerIsNo);
  }
  ApplySession session(cluster);
  if (!ask_execution(session.store(), cluster.id, asked)) {
    return report_none_running(cluster, session.store(), ExitStatus::kAnswerIsNo);
  }
  if (!asked.cancel) session.driver().start_nothing();
  const Progress progress = session.watch_or_run([&](const Progress& now) {
    return now.ended() || (!asked.cancel && now.throttle == asked.throttle);
  });
  session.driver().release();
  cluster.print_status(session.store());
  if (!asked.cancel) return ExitStatus::kDone;
  if (progress.done > 0) {
    cluster.print("\nPartitions that were done stay so. To undo them: weir apply --rollback\n");
  }
  for (const Mark& mark : read_marks(session.store(), cluster.id, cluster.now_ms())) {
    if (mark.since_ms == progress.label.started_at_ms) warn(describe(mark, cluster.now_ms()));
  }
  return leaves_throttles(cluster, progress) ? ExitStatus::kFailed : ExitStatus::kDone;
}

ExitStatus show_status(Invocation& invocation) {
  const AppliedCluster cluster(invocation);
  cluster.print_status(*cluster.store);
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
      {"--cancel", flags.boolean(kCancel), {kThrottle}, steer},
      {"--status", flags.boolean(kStatus), {}, show_status}};
  std::erase_if(actions, [](const Action& action) { return !action.asked; });
  if (actions.empty() && flags.given(kThrottle)) {
    actions.push_back({"--throttle alone", true, {kThrottle}, steer});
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
