// Reassignments that are stuck, and throttles that nothing needs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/shell.h"
#include "config/text.h"
#include "connectors/balancer/execution/throttle_values.h"
#include "connectors/balancer/health/rules.h"

namespace weir::balancer::checking {
namespace {

// An executor stores its progress every 5 s. The rest allows for the two machines' clocks.
constexpr Millis kRunLeftAfter{120'000};

const RunFacts* unfinished_run(const HealthFacts& facts) {
  return facts.run && !facts.run->progress.ended() ? &*facts.run : nullptr;
}

struct Moving {
  const Topic* topic;
  const Partition* partition;
};

struct Moves {
  std::vector<Moving> own;  // Those of weir's run.
  std::vector<Moving> others;
};

Moves find_moves(const Check& check) {
  const RunFacts* run = unfinished_run(check.facts);
  Moves moves;
  if (check.counts.reassigning == 0) return moves;
  for (const Topic& topic : check.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      if (!partition.reassigning()) continue;
      const bool own = run != nullptr && run->partitions.contains({topic.name, partition.index});
      (own ? moves.own : moves.others).push_back({&topic, &partition});
    }
  }
  return moves;
}

void check_run(Check& check, const std::vector<Moving>& own) {
  const RunFacts* run = unfinished_run(check.facts);
  if (run == nullptr) return;
  const Progress& progress = run->progress;
  const Millis quiet{check.snapshot.taken_at_ms.value_or(0) - progress.updated_at_ms};
  const std::string done = fmt::format("{} of {} entries done", progress.done, progress.entries);
  if (run->handed_over || quiet > kRunLeftAfter) {
    check.add({.rule = "run-interrupted",
               .cause = fmt::format("No process runs weir's execution, which has {}. Its throttles "
                                    "stay, and no other plan can start.",
                                    done),
               .fix = "Resume it, or end it with --cancel in place of --resume.",
               .command = check.commands.weir("apply --resume")});
    return;
  }
  if (progress.state != RunState::kStalled) return;
  for (const auto& [topic, partition] : own) {
    for (const BrokerId id : partition->replicas) {
      HealthFinding* down = check.broker_down(id);
      if (down == nullptr) continue;
      down->cause += " weir's execution has stalled.";
      down->fix += " Before that, end the execution with `weir apply --cancel`.";
      return;
    }
  }
  check.add({.rule = "run-stalled",
             .cause = fmt::format("weir's execution has stalled with {}. {}", done,
                                  progress.stalls.empty() ? "" : progress.stalls.front()),
             .fix = "It goes on by itself once the cause is gone. The command lists all causes; "
                    "with --cancel in place of --status, it ends the execution.",
             .command = check.commands.weir("apply --status")});
}

void report_stuck(Check& check, BrokerId id, const std::vector<Moving>& moves) {
  HealthFinding finding{.rule = "move-stuck", .subject = fmt::to_string(id), .brokers = {id}};
  std::vector<std::string> entries;
  for (const auto& [topic, partition] : moves) {
    finding.add_partition(topic->name, partition->index);
    entries.push_back(fmt::format(R"({{"topic":{},"partition":{},"replicas":[{}]}})",
                                  json_quote(topic->name), partition->index,
                                  fmt::join(partition->replicas, ",")));
  }
  const CopyFacts& copies = check.facts.copies;
  finding.cause =
      fmt::format("Broker {} has copied {} for {}, while another tool moves {} to it.", id,
                  copies.outpaced.contains(id) ? "no faster than producers write" : "nothing",
                  format_duration(copies.stuck_for.at(id)), listed_partitions(finding));
  finding.fix =
      "Raise the throttle, or look at its log and the leaders'. The command cancels the moves.";
  const std::string json = fmt::format(R"({{"version":1,"partitions":[{}]}})",
                                       fmt::join(for_a_command(entries, finding.fix), ","));
  finding.command = fmt::format(
      "printf %s {} | {}", shell_quote(json),
      check.commands.kafka("reassign-partitions",
                           "--cancel --preserve-throttles --reassignment-json-file /dev/stdin"));
  check.add(std::move(finding));
}

void check_other_moves(Check& check, const std::vector<Moving>& moves) {
  const CopyFacts& copies = check.facts.copies;
  std::map<BrokerId, std::vector<Moving>> stuck;
  HealthFinding unjudged;
  for (const Moving& move : moves) {
    const Partition& partition = *move.partition;
    const auto lost = [&](BrokerId id) { return !check.snapshot.is_live(partition, id); };
    // The finding of that broker or disk, or of the missing leader, has it.
    if (std::ranges::any_of(partition.adding, lost)) continue;
    if (partition.isr && (!partition.leader || lost(*partition.leader))) continue;
    // With nothing left to copy it is ending, or waits for a follower that has a finding.
    const auto arrived = [&](BrokerId id) { return partition.isr && has(*partition.isr, id); };
    bool judged = partition.isr && std::ranges::all_of(partition.adding, arrived);
    for (const BrokerId id : partition.adding) {
      if (arrived(id)) continue;
      if (copies.stuck_for.contains(id)) stuck[id].push_back(move);
      judged |= copies.stuck_for.contains(id) || copies.advancing.contains(id);
    }
    if (!judged) unjudged.add_partition(move.topic->name, partition.index);
  }
  for (const auto& [id, own] : stuck) report_stuck(check, id, own);
  if (check.lacks(FactKind::kMoves)) {
    check.unknown(FactKind::kMoves, Check::Needed::kNotToPage,
                  "Reassignments are unknown, so an arriving replica looks like one that is behind",
                  "");
  } else if (unjudged.partition_count > 0) {
    check
        .unknown(FactKind::kMoves, Check::Needed::kNotToPage,
                 "It is not known yet whether the moves advance in " + listed_partitions(unjudged),
                 "Look at the live cluster twice.")
        .command = check.commands.weir("check --watch 1m");
  }
}

bool throttles_all(const OwnSettings& own) {
  return std::ranges::any_of(own, [](const auto& list) {
    return executing::items_of(list.second).contains(executing::kEveryReplica);
  });
}

// kafka-configs refuses to delete a key that is not set, so each set of keys takes a command.
using NamesByKeys = std::map<std::string, std::vector<std::string>>;

std::string keys_of(const OwnSettings& own) {
  std::string keys;
  for (const auto& [key, value] : own) keys += (keys.empty() ? "" : ",") + key;
  return keys;
}

void add_deletions(const Check& check, std::string_view type, const NamesByKeys& names,
                   HealthFinding& finding) {
  for (const auto& [keys, some] : names) {
    if (!finding.command.empty()) finding.command += "; ";
    finding.command +=
        check.commands.alter(type, for_a_command(some, finding.fix), "--delete-config " + keys);
  }
}

// A "*" is someone's choice, and not what a reassignment leaves. Returns whether there is one.
bool check_lasting_throttles(Check& check) {
  HealthFinding finding{.rule = "throttled-topics", .level = FindingLevel::kNote};
  NamesByKeys topics;
  for (const auto& [topic, own] : check.facts.throttles.topics) {
    if (!throttles_all(own)) continue;
    finding.topics.push_back(topic);
    topics[keys_of(own)].push_back(topic);
  }
  if (topics.empty()) return false;
  finding.cause = fmt::format("Every replica of {} is throttled, whether or not it moves.",
                              listed(finding.topics, "topic"));
  finding.fix = "If that is not meant, delete the throttles.";
  add_deletions(check, "topics", topics, finding);
  check.add(std::move(finding));
  return true;
}

void check_throttles(Check& check, const Moves& moves) {
  const HealthFacts& facts = check.facts;
  const RunFacts* run = unfinished_run(facts);
  const bool rates_needed = check_lasting_throttles(check) || run != nullptr;
  // Other tools throttle all their topics until the last move has ended.
  if (!moves.others.empty() || (facts.copies_between_dirs && run == nullptr)) return;

  HealthFinding finding{.rule = "throttles-left", .fix = "Delete them."};
  NamesByKeys topics;
  NamesByKeys brokers;
  for (const auto& [topic, own] : facts.throttles.topics) {
    if (throttles_all(own)) continue;
    if (run != nullptr) {
      const auto next = run->partitions.lower_bound({topic, 0});
      if (next != run->partitions.end() && next->topic == topic) continue;
    }
    finding.topics.push_back(topic);
    topics[keys_of(own)].push_back(topic);
  }
  for (const auto& [id, own] : facts.throttles.brokers) {
    if (rates_needed) break;
    finding.brokers.push_back(id);
    brokers[keys_of(own)].push_back(fmt::to_string(id));
  }
  std::vector<std::string> places;
  if (!brokers.empty()) places.push_back(listed_brokers(finding.brokers));
  if (!topics.empty()) places.push_back(listed(finding.topics, "topic"));
  if (places.empty()) return;
  const std::string where = fmt::to_string(fmt::join(places, " and "));
  if (check.lacks(FactKind::kState) || check.lacks(FactKind::kMoves)) {
    check.unknown(FactKind::kThrottles, Check::Needed::kNotToPage,
                  "It is unknown whether a run or a move needs the throttles on " + where,
                  "Check again once the state topic and the reassignments can be read.");
    return;
  }
  finding.cause = fmt::format(
      "Replication is throttled on {}, and no move needs that. A replica that falls behind there "
      "may not catch up.",
      where);
  const auto left_by_run = [&](BrokerId id) { return has(facts.run->progress.throttles_left, id); };
  if (run == nullptr && facts.run && std::ranges::any_of(finding.brokers, left_by_run)) {
    finding.fix = "weir's last execution could not restore them. Let it do that now.";
    finding.command = check.commands.weir("apply --resume");
  } else {
    add_deletions(check, "topics", topics, finding);
    add_deletions(check, "brokers", brokers, finding);
  }
  check.add(std::move(finding));
}

}  // namespace

void check_moves(Check& check) {
  const Moves moves = find_moves(check);
  check_run(check, moves.own);
  check_other_moves(check, moves.others);
  check_throttles(check, moves);
  if (!check.facts.live) {
    check.unknown(FactKind::kThrottles, Check::Needed::kNotToPage,
                  "Of all files, only the output of `kafka-topics` shows throttles, and only those "
                  "of topics",
                  kAskTheCluster);
  }
  if (check.lacks(FactKind::kState)) {
    check.unknown(FactKind::kState, Check::Needed::kNotToPage,
                  "weir's execution, its pins and slow brokers are unknown", "");
  }
}

}  // namespace weir::balancer::checking
