// Consumer groups whose unread records retention deletes.
#include <fmt/format.h>

#include <algorithm>

#include "config/shell.h"
#include "connectors/balancer/health/rules.h"

namespace weir::balancer {

RetentionRisk retention_risk(std::int64_t committed, const RetainedLog& log) {
  // Some clients never commit past a transaction's marker, which takes one offset.
  const std::int64_t next = std::min(committed, log.end - 1) + 1;
  if (next >= log.end) return RetentionRisk::kNone;
  if (next < log.start) return RetentionRisk::kLost;
  if (next < log.recent_from) return RetentionRisk::kNearDeletion;
  if (!log.retention_bytes || !log.size_bytes) return RetentionRisk::kNone;
  const double unread_bytes = static_cast<double>(*log.size_bytes) *
                              static_cast<double>(log.end - next) /
                              static_cast<double>(log.end - log.start);
  return unread_bytes > kRetentionUsedUp * static_cast<double>(*log.retention_bytes)
             ? RetentionRisk::kNearDeletion
             : RetentionRisk::kNone;
}

void recall_subscriptions(ConsumerFacts& now, const ConsumerFacts& before) {
  for (auto& [name, group] : now.groups) {
    const auto earlier = before.groups.find(name);
    if (!group.has_members || !group.subscribed.empty() || earlier == before.groups.end()) continue;
    group.subscribed = earlier->second.subscribed;
  }
}

namespace checking {
namespace {

struct Exposure {
  HealthFinding all;
  HealthFinding lost;
  HealthFinding near;
  double lost_offsets = 0;
  double kept_offsets = 0;  // Unread, in the partitions that have lost some.
};

Exposure exposure_of(const GroupFacts& group, const ConsumerFacts& consumers) {
  Exposure exposure;
  for (const auto& [name, committed] : group.committed) {
    const auto found = consumers.logs.find(name);
    if (found == consumers.logs.end()) continue;
    // Kafka keeps the offsets of a topic that the group has stopped reading for a week.
    if (!group.subscribed.empty() && !group.subscribed.contains(name.topic)) continue;
    const RetainedLog& log = found->second;
    const RetentionRisk risk = retention_risk(committed, log);
    if (risk == RetentionRisk::kNone) continue;
    exposure.all.add_partition(name.topic, name.index);
    const bool lost = risk == RetentionRisk::kLost;
    (lost ? exposure.lost : exposure.near).add_partition(name.topic, name.index);
    if (!lost) continue;
    exposure.lost_offsets += static_cast<double>(log.start - committed);
    exposure.kept_offsets += static_cast<double>(log.end - log.start);
  }
  return exposure;
}

// It has been away for about twice the retention, or was someone's look at a topic.
bool is_abandoned(const std::string& name, const GroupFacts& group, const Exposure& exposure) {
  return !group.has_members &&
         (exposure.lost_offsets > exposure.kept_offsets || name.starts_with("console-consumer-"));
}

void report_group(Check& check, const std::string& name, const GroupFacts& group,
                  const Exposure& exposure) {
  HealthFinding finding = exposure.all;
  finding.rule = "group-retention";
  finding.subject = name;
  if (group.has_members && exposure.kept_offsets > 0) finding.level = FindingLevel::kPage;
  finding.cause =
      fmt::format("Group {} is behind, and has {}members.", name, group.has_members ? "" : "no ");
  if (exposure.lost.partition_count > 0) {
    finding.cause += fmt::format(
        " Up to {} that it had not committed are deleted, in {}.",
        counted(static_cast<std::int64_t>(std::min(exposure.lost_offsets, 1e18)), "record"),
        listed_partitions(exposure.lost));
  }
  if (exposure.near.partition_count > 0) {
    finding.cause +=
        fmt::format(" Its next records have used up over {:.0f}% of the retention in {}.",
                    kRetentionUsedUp * 100, listed_partitions(exposure.near));
  }
  finding.fix = fmt::format(
      "{} The command stops retention in those topics meanwhile. Note their settings first, and "
      "watch the disks.",
      group.has_members ? "Mend its consumers, or add some."
                        : "Start its consumers, or delete the group if nobody needs it.");
  finding.command = check.commands.alter("topics", for_a_command(finding.topics, finding.fix),
                                         "--add-config retention.ms=-1,retention.bytes=-1");
  if (exposure.near.partition_count == 0 && exposure.kept_offsets == 0) {
    finding.fix =
        "Nothing is left to save there, and this ends with the group's next commit. The command "
        "shows its offsets.";
    finding.command =
        check.commands.kafka("consumer-groups", "--describe --group=" + shell_quote(name));
  }
  check.add(std::move(finding));
}

void report_abandoned(Check& check, const std::vector<std::string>& groups) {
  if (groups.empty()) return;
  HealthFinding finding{
      .rule = "groups-abandoned",
      .level = FindingLevel::kNote,
      .cause = fmt::format("Retention deletes the unread records of {}, without members, which "
                           "nobody seems to use.",
                           listed(groups, "group")),
      .fix =
          "Kafka forgets such a group after offsets.retention.minutes. The command does it now."};
  std::string arguments = "--delete";
  for (const std::string& group : for_a_command(groups, finding.fix)) {
    arguments += " --group=" + shell_quote(group);
  }
  finding.command = check.commands.kafka("consumer-groups", arguments);
  check.add(std::move(finding));
}

}  // namespace

void check_groups(Check& check) {
  const std::optional<ConsumerFacts>& consumers = check.facts.consumers;
  if (!consumers || check.lacks(FactKind::kGroups)) {
    check.unknown(FactKind::kGroups, Check::Needed::kToPage,
                  "It is unknown whether all consumer groups keep ahead of retention",
                  kAskTheCluster);
  }
  if (!consumers) return;
  std::vector<std::string> abandoned;
  for (const auto& [name, group] : consumers->groups) {
    const Exposure exposure = exposure_of(group, *consumers);
    if (exposure.all.partition_count == 0) continue;
    if (is_abandoned(name, group, exposure)) {
      abandoned.push_back(name);
    } else {
      report_group(check, name, group, exposure);
    }
  }
  report_abandoned(check, abandoned);
}

}  // namespace checking
}  // namespace weir::balancer
