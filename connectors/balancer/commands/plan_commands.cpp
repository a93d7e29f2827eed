#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <iterator>

#include "config/files.h"
#include "config/shell.h"
#include "config/text.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/heap.h"
#include "connectors/balancer/commands/verdict_report.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/input.h"
#include "connectors/balancer/model/known_racks.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/reports/plan_report.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/resilience/resilience.h"
#include "connectors/balancer/verify/verify.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Key kOutputFlag{.name = "output",
                          .placeholder = "FILE",
                          .letter = 'o',
                          .help = "Write the JSON to this file; - is standard output."};

// A failure shows when the program flushes its output.
void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

const Snapshot& load(Invocation& invocation) {
  prepare_large_heap();
  return keep_until_exit(load_cluster(invocation));
}

// Empty if none is given.
std::string output_file(const Settings& flags) {
  std::string file = flags.text(kOutputFlag);
  if (file.empty() && flags.given(kOutputFlag)) flags.refuse(kOutputFlag, "give a file's name");
  return file;
}

// A snapshot may be the only record of how the cluster was.
void protect_inputs(const Settings& flags, const std::string& output) {
  struct stat target{};
  if (::stat(output.c_str(), &target) != 0 || !S_ISREG(target.st_mode)) return;
  std::vector<std::string> inputs = flags.each(kInputFlag);
  if (flags.given(kPinsFlag)) inputs.push_back(flags.text(kPinsFlag));
  for (const std::string& input : inputs) {
    struct stat source{};
    if (::stat(input.c_str(), &source) != 0) continue;
    if (source.st_dev == target.st_dev && source.st_ino == target.st_ino) {
      flags.refuse(kOutputFlag, "it is also the input. Choose another name for the plan");
    }
  }
}

void warn_if_old(Invocation& invocation, const Snapshot& snapshot) {
  const Millis limit = invocation.flags().duration(kMaxAge);
  if (!snapshot.taken_at_ms) return;
  const Millis age{system_clock().epoch_ms() - *snapshot.taken_at_ms};
  if (age <= limit) return;
  warn(fmt::format("the input is {} old, more than --max-age {}. The cluster may have changed.",
                   format_duration(age), invocation.flags().text(kMaxAge)));
}

// A typo in a topic's name would otherwise pass for "nothing to do", or fail to protect the topic.
void check_topics(const Snapshot& snapshot, const PlanOptions& options) {
  const auto unmatched = [&](std::string_view flag, const std::vector<std::string>& items) {
    std::vector<std::string> sentences;
    for (const std::string& item : items) {
      if (snapshot.find_topic(item) != nullptr) continue;
      if (std::ranges::count(select_topics(snapshot, {item}, {}), true) > 0) continue;
      std::vector<std::string> names;
      for (const Topic& topic : snapshot.topics) names.push_back(topic.name);
      sentences.push_back(
          fmt::format("{} '{}' matches no topic.{}", flag, item, did_you_mean(item, names)));
    }
    return sentences;
  };
  const std::vector<std::string> wanted = unmatched("--topics", options.topics);
  if (!wanted.empty() && wanted.size() == options.topics.size()) throw InputError(wanted.front());
  for (const std::string& sentence : wanted) warn(sentence);
  for (const auto& sentence : unmatched("--topics-exclude", options.topics_exclude)) warn(sentence);
}

void require_none(const std::vector<Finding>& breaches) {
  if (breaches.empty()) return;
  throw std::runtime_error(
      fmt::format("the plan failed verification, so nothing was written: {}. This is a fault in "
                  "weir; please report it with the flags and the output of `weir snapshot`.",
                  describe(breaches.front())));
}

bool empties_removed_brokers(const Snapshot& snapshot, const Plan& plan) {
  if (std::ranges::count(plan.unmet, "remove", &Unmet::goal) > 0) return false;
  if (std::ranges::count(plan.unmet, "remove-dir", &Unmet::goal) > 0) return false;
  return std::ranges::none_of(plan.brokers, [&](const BrokerLoads& broker) {
    return plan.options.remove_brokers.contains(broker.id) &&
           (broker.after.replicas > 0 || snapshot.find_broker(broker.id)->hidden_replicas > 0);
  });
}

bool keeps_pins(const Plan& plan) {
  return std::ranges::none_of(plan.unmet, [](const Unmet& unmet) {
    return unmet.goal == "pin" || unmet.goal == "leader-pin";
  });
}

// What follows the report: the marks and pins that shaped the plan, and how to go on.
std::string closing(const Plan& plan, const std::vector<std::string>& marks,
                    const std::string& file, const Settings& flags, bool colour) {
  Page page(colour);
  if (!marks.empty()) page.heading("Marks");
  for (const std::string& mark : marks) page.table("<", {{{mark}}});
  if (!plan.options.pins.empty()) page.heading("Pins");
  for (const Pin& pin : plan.options.pins) page.table("<", {{{describe(pin) + "."}}});
  if (!plan.entries.empty()) {
    page.heading(file.empty()
                     ? "Nothing was changed. To save the plan for `weir apply`, add -o FILE."
                     : fmt::format("Nothing was changed. The plan is in {}.", file),
                 Tint::kNone);
    if (!file.empty()) {
      const std::string path = file.starts_with('-') ? "./" + file : file;  // Or it is a flag.
      page.table("<", {{{"To run it: " + apply_command_line(flags, shell_quote(path))}}});
    }
  }
  return page.text().empty() ? "" : "\n" + page.text();
}

ExitStatus run_plan(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const std::string file = output_file(flags);
  protect_inputs(flags, file);
  PlanOptions options = read_plan_options(flags);
  const Snapshot& snapshot = load(invocation);
  warn_if_old(invocation, snapshot);
  check_topics(snapshot, options);
  require_named_dirs(flags, snapshot);
  const std::vector<std::string> marks = load_marks(invocation, snapshot, options);

  Plan plan = make_plan(snapshot, options);
  auto breaches = std::async([&] { return find_breaches(snapshot, plan.entries, options); });
  if (!options.remove_brokers.empty() || !options.remove_dirs.empty() ||
      options.replication_factor ||
      std::ranges::count(plan.entries, "pin", &PlanEntry::reason) > 0) {
    std::ranges::move(resilience_warnings(snapshot, apply_plan(snapshot, plan.entries)),
                      std::back_inserter(plan.warnings));
  }

  const bool prints_json = flags.boolean(kJsonFlag) || file == "-";
  const std::string json = prints_json || !file.empty() ? to_json(plan) : "";
  const bool colour = invocation.colour();
  const std::string report = prints_json ? "" : plan_report(plan, colour);
  require_none(breaches.get());

  if (!file.empty() && file != "-") write_file(file, json);
  if (prints_json) {
    for (const std::string& mark : marks) fmt::print(stderr, "{}\n", mark);
    print(json);
  } else {
    print(report + closing(plan, marks, file, flags, colour));
  }
  return empties_removed_brokers(snapshot, plan) && keeps_pins(plan) ? ExitStatus::kDone
                                                                     : ExitStatus::kAnswerIsNo;
}

ExitStatus run_snapshot(Invocation& invocation) {
  const std::string file = output_file(invocation.flags());
  const std::string json = to_json(load(invocation));
  file.empty() || file == "-" ? print(json) : write_file(file, json);
  return ExitStatus::kDone;
}

ExitStatus run_verify(Invocation& invocation) {
  const std::string& path = invocation.arguments().front();
  const PlanFile file =
      parse_plan(read_reassignment_json(path), path == "-" ? "standard input" : path);
  const Plan& plan = file.plan;
  PlanOptions options = override_plan_options(plan.options, invocation.flags());
  prepare_large_heap();
  const Snapshot& snapshot = keep_until_exit(load_cluster_for(invocation, plan.options.stated));
  warn_if_old(invocation, snapshot);
  require_named_dirs(invocation.flags(), snapshot);
  for (const std::string& mark : load_marks(invocation, snapshot, options)) warn(mark);

  Verdict verdict;
  if (!plan.cluster.empty() && !snapshot.cluster.empty() && plan.cluster != snapshot.cluster) {
    verdict.breaches.push_back({.message = fmt::format("the plan is for cluster {}, but this is {}",
                                                       plan.cluster, snapshot.cluster)});
  } else {
    require_all_racks_or_none(snapshot, options.remove_brokers);
    verdict = verify_plan(snapshot, plan.entries, options);
  }
  for (std::string& doubt : doubts_about(options.pins, snapshot)) {
    verdict.warnings.push_back({.message = std::move(doubt)});
  }
  if (file.parts > 1) {
    verdict.warnings.push_back(
        {.message = fmt::format("this is part {} of {}, checked as if no other part had run",
                                file.part, file.parts)});
  }
  print(invocation.flags().boolean(kJsonFlag)
            ? to_json(verdict, plan.entries.size())
            : verdict_report(verdict, plan.entries.size(), invocation.colour()));
  return verdict.safe() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

}  // namespace

void add_plan_commands(Registry& registry) {
  registry.add_command({.name = "plan",
                        .summary = "Work out the cheapest reassignment that balances a cluster.",
                        .example = "weir plan --bootstrap-server k1:9092 -o plan.json",
                        .flags = cluster_input_flags() + Keys{kOutputFlag, kJsonFlag} +
                                 plan_keys() + Keys{kPinsFlag},
                        .run = run_plan});
  registry.add_command({.name = "verify",
                        .arguments = "PLAN",
                        .min_arguments = 1,
                        .max_arguments = 1,
                        .summary = "Check that every step of a reassignment file is safe.",
                        .example = "weir verify plan.json --bootstrap-server k1:9092",
                        .flags = cluster_input_flags() + rule_keys() +
                                 Keys{kPinsFlag, kMaxAge, kIgnoreMarks, kJsonFlag},
                        .run = run_verify});
  registry.add_command({.name = "snapshot",
                        .summary = "Save what weir knows of a cluster as one JSON file.",
                        .example = "weir snapshot --bootstrap-server k1:9092 -o cluster.json",
                        .flags = cluster_input_flags() + Keys{kOutputFlag, kJsonFlag},
                        .run = run_snapshot});
}

}  // namespace weir::balancer
