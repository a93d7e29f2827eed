#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <random>
#include <thread>

#include "config/confirm.h"
#include "config/text.h"
#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/roll_report.h"
#include "connectors/balancer/commands/roll_session.h"
#include "connectors/balancer/commands/stop_flags.h"
#include "connectors/balancer/restart/batches.h"
#include "connectors/balancer/state/roll_journal.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {
namespace rolling {

constexpr Key kExec{.name = "exec",
                    .placeholder = "CMD",
                    .help =
                        "The shell command that restarts one broker. It finds WEIR_BROKER_ID, "
                        "WEIR_BROKER_HOST, WEIR_BROKER_PORT, WEIR_BROKER_RACK and "
                        "WEIR_BROKER_ROLES in its environment."};
constexpr Key kRack{
    .name = "rack",
    .type = KeyType::kList,
    .placeholder = "RACK,...",
    .help = "Restart the brokers of these racks or sites, with any that are named."};
constexpr Key kConcurrency{
    .name = "concurrency",
    .type = KeyType::kInteger,
    .min = 1,
    .max = 100'000,
    .help = "The most brokers to restart at once. Default: a whole rack, where that is safe."};
constexpr Key kSettle{
    .name = "settle",
    .type = KeyType::kDuration,
    .fallback = "30s",
    .max = kLongestWaitMs,
    .help = "How long a restarted broker must stay in sync before it leads again."};
constexpr Key kTimeout{
    .name = "timeout",
    .type = KeyType::kDuration,
    .fallback = "15m",
    .min = 1'000,
    .max = kLongestWaitMs,
    .help = "Stop the roll if the command, or one of its waits, takes longer than this."};
constexpr Key kAgreed{
    .name = "yes", .type = KeyType::kBoolean, .letter = 'y', .help = "Begin without asking."};
constexpr Key kShow{.name = "status",
                    .type = KeyType::kBoolean,
                    .help = "Show the running or the last roll, and who holds the lease."};
constexpr Key kGoOn{
    .name = "resume",
    .type = KeyType::kBoolean,
    .help = "Carry on with a roll that has stopped or was interrupted. It needs --exec again."};
constexpr Key kRerun{.name = "rerun",
                     .type = KeyType::kBoolean,
                     .help =
                         "With --resume, run the command again for brokers where it failed, or "
                         "that are not known to have restarted."};
constexpr Key kAssume{
    .name = "assumeRestarted",
    .type = KeyType::kBoolean,
    .help = "With --resume, count brokers as restarted where weir cannot tell whether they have."};
constexpr Key kEnd{.name = "cancel",
                   .type = KeyType::kBoolean,
                   .help = "End the roll, and put the replica order and the leaders back."};

Keys setting_keys() { return {kConcurrency, kSettle, kTimeout, kAllowDowntime}; }

// Those that are given, and for the rest the roll's earlier ones or the defaults.
RollSettings read_settings(const Settings& flags, const std::optional<RollSettings>& earlier) {
  RollSettings settings = earlier.value_or(RollSettings{});
  if (!earlier || flags.given(kTimeout)) settings.timeout = flags.duration(kTimeout);
  if (!earlier || flags.given(kSettle)) settings.settle = flags.duration(kSettle);
  if (flags.given(kConcurrency)) {
    settings.concurrency = static_cast<std::int32_t>(flags.integer(kConcurrency));
  }
  settings.allow_downtime |= flags.boolean(kAllowDowntime);
  return settings;
}

// The cluster of one `weir roll`, read-only: nothing here changes it or creates a topic.
struct Rolled {
  explicit Rolled(Invocation& command_run)
      : invocation(command_run),
        flags(invocation.flags()),
        cluster(cluster_to_restart(invocation), invocation.context().clock(), [] { return false; }),
        id(cluster.kafka().metadata(std::vector<std::string>{}).cluster_id),
        store(invocation.context().store("", StoreAccess::kReadOnly)) {}

  // On standard output, unless --json needs that.
  void tell(std::string_view text) const {
    std::FILE* out = flags.boolean(kJsonFlag) ? stderr : stdout;
    std::fwrite(text.data(), 1, text.size(), out);
    std::fflush(out);
  }

  std::optional<Roll> show(PersistedMap& from) const {
    const RollStatus status{id, execution_holder(from, id), read_roll(from, id),
                            invocation.context().clock().epoch_ms()};
    if (flags.boolean(kJsonFlag)) std::fputs((to_json(status) + '\n').c_str(), stdout);
    if (!flags.boolean(kJsonFlag) || !flags.boolean(kShow)) {
      tell(roll_report(status, flags, invocation.colour() && !flags.boolean(kJsonFlag)));
    }
    return status.roll;
  }

  Invocation& invocation;
  const Settings& flags;
  KafkaRollCluster cluster;
  const std::string id;
  const std::shared_ptr<PersistedMap> store;
};

// The lease is released first, so that the report does not name this process as its holder.
ExitStatus report_end(const Rolled& rolled, std::optional<RollSession>& session) {
  const std::shared_ptr<PersistedMap> store = session ? session->store() : rolled.store;
  session.reset();
  const std::optional<Roll> roll = rolled.show(*store);
  const RollState wanted = rolled.flags.boolean(kEnd) ? RollState::kCancelled : RollState::kDone;
  if (roll && roll->state == wanted) return ExitStatus::kDone;
  const bool no = !roll || roll->ended() || (roll->stop && roll->stop->cause == StopCause::kUnsafe);
  return no ? ExitStatus::kAnswerIsNo : ExitStatus::kFailed;
}

void require_lease(RollSession& session, const std::string& cluster_id) {
  if (session.take_lease()) return;
  throw std::runtime_error(
      fmt::format("nothing was changed, since {} holds the cluster's lease and is alive.",
                  execution_holder(*session.store(), cluster_id).value_or("another process")));
}

// Kafka goes on listing a retired broker, which is down and holds nothing.
BrokerSet nodes_to_roll(const Invocation& invocation, const BrokerSet& named,
                        const Snapshot& snapshot) {
  BrokerSet nodes;
  const std::vector<std::string> racks = invocation.flags().list(kRack);
  for (const std::string& rack : racks) nodes.merge(brokers_in_rack(snapshot, rack));
  BrokerSet in_use;
  for (const Broker& broker : snapshot.brokers) {
    if (named.empty() && racks.empty()) nodes.insert(broker.id);
    if (broker.alive) in_use.insert(broker.id);
  }
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& each : topic.partitions) {
      in_use.insert(each.replicas.begin(), each.replicas.end());
    }
  }
  std::erase_if(nodes, [&](BrokerId id) { return !in_use.contains(id); });
  nodes.insert(named.begin(), named.end());
  if (nodes.empty()) throw InputError("those racks have no broker that is in use.");
  return nodes;
}

// What would stop the roll halfway for certain. Replicas that lag may yet catch up.
bool may_begin(const Rolled& rolled, const BrokerSet& nodes, const StopFacts& facts) {
  const StopJudge judge(facts);
  for (const BrokerId id : nodes) {
    const StopVerdict verdict = judge.judge({id}, rolled.flags.boolean(kAllowDowntime));
    std::string text;
    if (is_never_safe(verdict) || !verdict.unknowns.empty()) {
      text = stop_report(verdict) + downtime_advice(verdict);
    } else if (const std::string why = why_not_up(id, facts); !why.empty()) {
      text = fmt::format("No: {} Start it first, or name only the others.\n", why);
    } else {
      continue;
    }
    rolled.tell(printable_lines(text) + "Nothing was changed.\n");
    if (rolled.flags.boolean(kJsonFlag)) {
      fmt::print("{{\"cluster\":{},\"refused\":{}}}\n", json_quote(rolled.id), to_json(verdict));
    }
    return false;
  }
  return true;
}

ExitStatus begin(Invocation& invocation) {
  const BrokerSet named = named_nodes(invocation);
  Rolled rolled(invocation);
  require_idle_cluster(*rolled.store, rolled.id);
  const StopFacts facts = rolled.cluster.facts();
  const BrokerSet nodes = nodes_to_roll(invocation, named, facts.snapshot);
  (void)StopJudge(facts).judge(named);  // A typo is named before any other fault.
  if (!may_begin(rolled, nodes, facts)) return ExitStatus::kAnswerIsNo;
  rolled.cluster.kafka().check_may_reassign({});

  Roll roll{.settings = read_settings(rolled.flags, std::nullopt),
            .nodes = rolled.cluster.describe(nodes, facts)};
  rolled.tell(roll_preview(roll, facts, invocation.colour() && !rolled.flags.boolean(kJsonFlag)));
  if (!rolled.flags.boolean(kAgreed) && !confirm("Begin?")) {
    rolled.tell("Nothing was changed.\n");
    return ExitStatus::kAnswerIsNo;
  }
  rolled.tell("\n");

  std::optional<RollSession> session(std::in_place, invocation, rolled.id);
  require_lease(*session, rolled.id);
  roll.started_at_ms = roll.updated_at_ms = invocation.context().clock().epoch_ms();
  roll.id = fmt::format("{}-{:08x}", roll.started_at_ms, std::random_device{}());
  begin_roll(*session->store(), rolled.id, roll);
  session->run(roll, rolled.flags.text(kExec), InDoubt::kOpen, std::nullopt);
  return report_end(rolled, session);
}

// None unless a roll has yet to end. Throws if a plan is running, or an ACL is missing.
std::optional<Roll> roll_to_take_up(Rolled& rolled) {
  std::optional<Roll> roll = read_roll(*rolled.store, rolled.id);
  if (!roll || roll->ended()) return std::nullopt;
  require_ended_execution(*rolled.store, rolled.id);
  rolled.cluster.kafka().check_may_reassign({});
  return roll;
}

ExitStatus go_on(Invocation& invocation) {
  Rolled rolled(invocation);
  std::optional<RollSession> session;
  const std::optional<Roll> roll = roll_to_take_up(rolled);
  if (!roll) return report_end(rolled, session);
  require_lease(session.emplace(invocation, rolled.id), rolled.id);
  const InDoubt in_doubt = rolled.flags.boolean(kRerun)    ? InDoubt::kRerun
                           : rolled.flags.boolean(kAssume) ? InDoubt::kAssumeRestarted
                                                           : InDoubt::kOpen;
  session->run(*roll, rolled.flags.text(kExec), in_doubt,
               read_settings(rolled.flags, roll->settings));
  return report_end(rolled, session);
}

// A runner that is alive ends the roll itself. Otherwise this process does, and starts no command.
ExitStatus cancel(Invocation& invocation) {
  Rolled rolled(invocation);
  std::optional<RollSession> session;
  const std::optional<Roll> roll = roll_to_take_up(rolled);
  if (!roll) return report_end(rolled, session);
  PersistedMap& store = *session.emplace(invocation, rolled.id).store();
  ask_to_cancel_roll(store, rolled.id, roll->id);
  for (bool told = false;; told = true) {
    const std::optional<Roll> now = read_roll(store, rolled.id);
    if (!now || now->id != roll->id || now->ended()) break;
    if (session->take_lease()) {
      session->run(*roll, "false", InDoubt::kOpen, std::nullopt);
      break;
    }
    if (!told) std::fputs("Waiting for the runner to finish the batch under way.\n", stderr);
    std::this_thread::sleep_for(Millis{200});
  }
  return report_end(rolled, session);
}

ExitStatus show_status(Invocation& invocation) {
  const Rolled rolled(invocation);
  rolled.show(*rolled.store);
  return ExitStatus::kDone;
}

void check_flags(const Invocation& invocation, std::string_view action, const Keys& takes) {
  const Settings& flags = invocation.flags();
  for (const Key& key : Keys{kShow, kGoOn, kEnd, kExec, kRack, kRerun, kAssume} + setting_keys()) {
    if (flags.given(key) && std::ranges::count(takes, key.name, &Key::name) == 0) {
      throw InputError(
          fmt::format("{} has no effect with {}. Leave it out.", flags.spelling(key), action));
    }
  }
  const auto is_taken = [&](const Key& key) {
    return std::ranges::count(takes, key.name, &Key::name) > 0;
  };
  if (!is_taken(kRack) && !invocation.arguments().empty()) {
    throw InputError(fmt::format("{} takes no brokers: a roll keeps those it began with.", action));
  }
  if (is_taken(kExec) && trim(flags.text(kExec)).empty()) {
    throw InputError(
        "give the command that restarts a broker, as in --exec 'ssh \"$WEIR_BROKER_HOST\" sudo "
        "systemctl restart kafka'. It is never stored, so a resume needs it too.");
  }
  if (flags.given(kRack) && flags.list(kRack).empty()) flags.refuse(kRack, "it names no rack");
  if (flags.boolean(kRerun) && flags.boolean(kAssume)) {
    throw InputError("--rerun and --assume-restarted contradict each other. Give one of them.");
  }
}

ExitStatus run(Invocation& invocation) {
  const Settings host(invocation.context().settings());
  if (host.text({.name = "persisted.data.backing.method"}) == "memory") {
    throw InputError(
        "a roll that is kept in memory could not be resumed, and would keep no plan from running. "
        "Leave persisted.data.backing.method out.");
  }
  const Settings& flags = invocation.flags();
  if (flags.boolean(kShow)) {
    check_flags(invocation, "--status", {kShow});
    return show_status(invocation);
  }
  if (flags.boolean(kEnd)) {
    check_flags(invocation, "--cancel", {kEnd});
    return cancel(invocation);
  }
  if (flags.boolean(kGoOn)) {
    check_flags(invocation, "--resume", Keys{kGoOn, kExec, kRerun, kAssume} + setting_keys());
    return go_on(invocation);
  }
  check_flags(invocation, "a new roll", Keys{kExec, kRack} + setting_keys());
  return begin(invocation);
}

Keys all_flags() {
  return Keys{kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag, kExec, kRack, kAgreed} +
         setting_keys() + Keys{kShow, kGoOn, kRerun, kAssume, kEnd, kJsonFlag};
}

}  // namespace rolling
}  // namespace

void add_roll_command(Registry& registry) {
  registry.add_command(
      {.name = "roll",
       .arguments = "[ID...]",
       .max_arguments = std::numeric_limits<std::size_t>::max(),
       .summary = "Restart all brokers, or these, in turn with your command, safely and resumably.",
       .example = "weir roll --exec ./restart-broker.sh --bootstrap-server k1:9092,k2:9092",
       .flags = rolling::all_flags(),
       .run = rolling::run});
}

}  // namespace weir::balancer
