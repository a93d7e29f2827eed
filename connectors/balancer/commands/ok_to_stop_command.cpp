#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "connectors/balancer/cluster/stop_facts.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/stop_flags.h"
#include "connectors/balancer/reports/text_table.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kJudgeEvery{1'000};

constexpr Key kStopRack{
    .name = "rack",
    .type = KeyType::kList,
    .placeholder = "RACK,...",
    .help = "Judge all brokers of these racks or sites, with any that are named."};
constexpr Key kStopWait{.name = "wait",
                        .type = KeyType::kDuration,
                        .fallback = "0s",
                        .max = kLongestWaitMs,
                        .help = "Ask again for this long, until the answer is yes."};

StopVerdict await_verdict(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const BrokerSet named = named_nodes(invocation);
  const std::vector<std::string> racks = flags.list(kStopRack);
  if (named.empty() && racks.empty()) throw InputError("name the brokers to stop, or a --rack.");
  const Clock& clock = invocation.context().clock();
  const Instant deadline = clock.now() + flags.duration(kStopWait);
  kafka::Admin admin(cluster_to_restart(invocation));
  std::string told;
  for (bool reached = false;;) {
    const Instant began = clock.now();
    std::string why;
    try {
      const StopFacts facts = ask_stop_facts(admin, clock.epoch_ms());
      reached = true;
      BrokerSet brokers = named;
      for (const std::string& rack : racks) brokers.merge(brokers_in_rack(facts.snapshot, rack));
      StopVerdict verdict = StopJudge(facts).judge(brokers, flags.boolean(kAllowDowntime));
      if (verdict.answer == StopAnswer::kYes || is_never_safe(verdict) || clock.now() >= deadline)
        return verdict;
      why = reasons(verdict);
    } catch (const RetriableError& error) {
      if (!reached || clock.now() >= deadline) throw;
      why = error.what();
    }
    if (std::exchange(told, why) != why) fmt::print(stderr, "Waiting: {}\n", printable(why));
    // A large cluster is asked less often.
    const auto pause = std::max<Instant::duration>(kJudgeEvery, clock.now() - began);
    std::this_thread::sleep_for(std::min(pause, deadline - clock.now()));
  }
}

ExitStatus run_ok_to_stop(Invocation& invocation) {
  const StopVerdict verdict = await_verdict(invocation);
  if (invocation.flags().boolean(kJsonFlag)) {
    fmt::print("{}\n", to_json(verdict));
  } else {
    fmt::print("{}", printable_lines(stop_report(verdict) + downtime_advice(verdict)));
  }
  return verdict.answer == StopAnswer::kYes ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

}  // namespace

void add_ok_to_stop_command(Registry& registry) {
  registry.add_command(
      {.name = "broker ok-to-stop",
       .arguments = "[ID...]",
       .max_arguments = std::numeric_limits<std::size_t>::max(),
       .summary = "Tell whether brokers or controllers can be stopped together right now.",
       .example = "weir broker ok-to-stop 4 --wait 10m --bootstrap-server k1:9092",
       .flags = {kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag, kStopRack, kStopWait,
                 kAllowDowntime, kJsonFlag},
       .run = run_ok_to_stop});
}

}  // namespace weir::balancer
