#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "config/files.h"
#include "config/masking.h"
#include "config/shell.h"
#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/cluster/live_health.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/heap.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/health/check.h"
#include "connectors/balancer/reports/json_line.h"
#include "connectors/kafka/config/state_topic_key.h"

namespace weir::balancer {
namespace {

constexpr Key kCheckTimeout{.name = "timeout",
                            .type = KeyType::kDuration,
                            .fallback = "5s",
                            .min = 500,
                            .max = 3'600'000,
                            .help = "How long a broker or the controller may take to answer."};
constexpr Key kCheckWatch{
    .name = "watch",
    .type = KeyType::kDuration,
    .fallback = "30s",
    .min = 0,
    .max = 86'400'000,
    .help =
        "How long to watch another tool's moves, or a roll, to tell whether they are stuck. "
        "With 0s it looks once."};

FixCommands fix_commands(const Settings& flags, const std::optional<kafka::Cluster>& cluster) {
  FixCommands commands{.command_config = flags.text(kCommandConfigFlag)};
  if (cluster) commands.bootstrap_server = cluster->address();
  for (const std::string& setting : flags.each(kOverrideFlag)) {
    const std::string key = setting.substr(0, setting.find('='));
    const std::string value = setting.substr(std::min(key.size() + 1, setting.size()));
    const bool harmless =
        key == kafka::kStateTopicKey.name || masked_if_in_doubt(key, value) == value;
    commands.weir_flags += " --override " + shell_quote(harmless ? setting : key + "=...");
  }
  for (const Key& key : cluster_fact_keys()) {
    for (const std::string& value : flags.each(key)) {
      commands.plan_flags += fmt::format(" --{} {}", key.name, shell_quote(value));
    }
  }
  return commands;
}

// What only a later look can judge, if anything.
std::string_view open_question(const HealthFacts& facts, const ClusterHealth& health) {
  const auto has = [&](std::string_view id) {
    return std::ranges::count(health.findings, id, &HealthFinding::id) > 0;
  };
  if (has("unknown:moves") && !facts.copies.undecided.empty()) return "the reassignments advance";
  if (has("roll-running") && facts.roll_runner == RollRunner::kUndecided)
    return "the roll's process is alive";
  return {};
}

HealthFacts read_live_facts(Invocation& invocation, const kafka::Cluster& cluster) {
  const Settings& flags = invocation.flags();
  Context& context = invocation.context();
  HealthSource source{.cluster = cluster,
                      .commands = fix_commands(flags, cluster),
                      .open_store = [&] { return context.store("", StoreAccess::kReadOnly); },
                      .state_topic = state_topic_name(context),
                      .timeout = flags.duration(kCheckTimeout),
                      .stuck_after = flags.duration(kCheckWatch)};
  const std::vector<std::string> ignored = read_ignored_findings(flags);
  HealthReader reader(source, context.clock());
  HealthFacts facts = reader.read();
  // Unless the user has asked to watch, it ends at the first sign of life, and holds back no page.
  const bool asked = flags.given(kCheckWatch);
  Millis pause = asked ? source.stuck_after : Millis{2'000};
  for (Millis left = source.stuck_after; left > Millis{0}; left -= pause, pause *= 2) {
    if (facts.copies.undecided.empty() && !facts.roll) break;
    const ClusterHealth health = check_health(facts, ignored);
    const std::string_view question = open_question(facts, health);
    if (question.empty() || (!asked && health.status() == HealthStatus::kPage)) break;
    if (left == source.stuck_after) {
      fmt::print(stderr, "weir: watching for up to {} whether {}.\n", format_duration(left),
                 question);
    }
    std::this_thread::sleep_for(std::min(pause, left));
    facts = reader.read();
  }
  return facts;
}

HealthFacts read_facts(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  HealthFacts facts;
  std::optional<Snapshot> live;
  if (const auto cluster = live_cluster(invocation)) {
    facts = read_live_facts(invocation, *cluster);
    live = std::move(facts.snapshot);
  } else {
    if (flags.given(kCheckWatch)) flags.refuse(kCheckWatch, "it needs --bootstrap-server");
    facts.commands = fix_commands(flags, std::nullopt);
  }
  Input input = load_cluster_over(invocation, std::move(live));
  facts.snapshot = std::move(input.snapshot);
  facts.disk_history = std::move(input.disks);
  if (!facts.live) facts.throttles.topics = std::move(input.topic_throttles);
  add_pins(facts.intent.pins, load_pins_file(flags));
  return facts;
}

ExitStatus run_check(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const std::vector<std::string> ignored = read_ignored_findings(flags);
  prepare_large_heap();
  HealthFacts facts = read_facts(invocation);
  const ClusterHealth health = check_health(facts, ignored);
  (void)keep_until_exit(std::move(facts.snapshot));
  const Millis age{invocation.context().clock().epoch_ms() - health.taken_at_ms.value_or(0)};
  if (health.taken_at_ms && age > std::chrono::hours(1)) {
    warn(fmt::format("the input is {} old. The cluster may have changed.", format_duration(age)));
  }
  write_file("-", flags.boolean(kJsonFlag) ? json_line(health_json(health))
                                           : health_report(health, invocation.colour()));
  if (health.status() == HealthStatus::kPage) return ExitStatus::kAnswerIsNo;
  return health.status() == HealthStatus::kIncomplete ? ExitStatus::kFailed : ExitStatus::kDone;
}

}  // namespace

void add_check_command(Registry& registry) {
  registry.add_command(
      {.name = "check",
       .summary = "Say what is wrong with a cluster, why, and what fixes it.",
       .example = "weir check --bootstrap-server k1:9092",
       .flags = cluster_input_flags() +
                Keys{kPinsFlag, kIgnoreFindingsKey, kCheckWatch, kCheckTimeout, kJsonFlag},
       .run = run_check});
}

}  // namespace weir::balancer
