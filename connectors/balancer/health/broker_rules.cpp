// The controllers, and the brokers' disks and settings.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "config/text.h"
#include "connectors/balancer/capacity/forecast.h"
#include "connectors/balancer/health/rules.h"

namespace weir::balancer {

std::vector<std::string> compared_broker_settings() {
  return {"auto.create.topics.enable",
          "auto.leader.rebalance.enable",
          "compression.type",
          "default.replication.factor",
          "delete.topic.enable",
          "inter.broker.protocol.version",
          "log.cleanup.policy",
          "log.message.timestamp.type",
          "log.retention.bytes",
          "log.retention.hours",
          "log.retention.minutes",
          "log.retention.ms",
          "log.segment.bytes",
          "message.max.bytes",
          "min.insync.replicas",
          "num.partitions",
          "offsets.retention.minutes",
          "offsets.topic.replication.factor",
          "replica.fetch.max.bytes",
          "replica.lag.time.max.ms",
          "transaction.state.log.min.isr",
          "transaction.state.log.replication.factor",
          "unclean.leader.election.enable"};
}

namespace checking {
namespace {

constexpr double kPageDiskUse = 0.9;
constexpr double kWarnDiskUse = 0.7;
constexpr Millis kFullSoon = std::chrono::hours(4);
constexpr Millis kVoterBehind{10'000};  // Well above a pause that a voter gets over by itself.

void check_silent_brokers(Check& check) {
  for (const auto& [id, why] : check.facts.silent) {
    check.add({.rule = "unknown",
               .subject = fmt::format("broker-{}", id),
               .level = FindingLevel::kUnknown,
               .cause = fmt::format("Broker {} is listed as up but does not answer, so its disks, "
                                    "settings and groups are unknown: {}",
                                    id, why),
               .fix = "See whether it runs, and can be reached from here at the address that it "
                      "advertises. If it is only slow, raise the timeout.",
               .brokers = {id},
               .may_hide_page = true});
  }
}

void check_voters(Check& check, const QuorumFacts& quorum) {
  const std::int64_t voters = std::ssize(quorum.voters_behind);
  BrokerList behind;
  for (const auto& [id, lag] : quorum.voters_behind) {
    if (!lag || *lag > kVoterBehind) behind.push_back(id);
  }
  const std::int64_t spare = voters - std::ssize(behind) - (voters / 2 + 1);
  const std::string describe = check.commands.kafka("metadata-quorum", "describe --replication");
  if (behind.empty()) {
    if (voters == 0 || spare > 0) return;  // ZooKeeper has none.
    check.add({.rule = "quorum-small",
               .level = FindingLevel::kNote,
               .cause = fmt::format("The quorum has {}, so it cannot lose one.",
                                    counted(voters, "controller")),
               .fix = "Run three controllers. The command lists them.",
               .command = describe});
    return;
  }
  const std::string effect =
      fmt::format("The controllers' quorum has {} of {} voters caught up, and can lose {} more.",
                  voters - std::ssize(behind), voters, spare > 0 ? fmt::to_string(spare) : "no");
  if (std::ranges::all_of(behind, [&](BrokerId id) { return check.broker_down(id) != nullptr; })) {
    for (const BrokerId id : behind) {
      check.broker_down(id)->cause += " It is also a controller. " + effect;
    }
    return;
  }
  check.add({.rule = "quorum-degraded",
             .level = spare > 0 ? FindingLevel::kWarn : FindingLevel::kPage,
             .cause = fmt::format("{} Down or behind: {}.", effect, fmt::join(behind, ", ")),
             .fix = "Start those controllers, or look at their logs. The command shows their lag.",
             .command = describe,
             .brokers = behind});
}

void check_quorum(Check& check) {
  const std::optional<QuorumFacts>& quorum = check.facts.quorum;
  if (quorum && !quorum->has_controller) {
    check.add({.rule = "no-controller",
               .level = FindingLevel::kPage,
               .cause = "No active controller answers. Kafka cannot elect leaders or change ISRs, "
                        "and what the brokers report may be out of date.",
               .fix = "Start the controllers, or the ZooKeeper servers, until a majority is up."});
  } else if (!quorum || check.lacks(FactKind::kQuorum)) {
    check.unknown(FactKind::kQuorum, Check::Needed::kToPage,
                  "It is unknown whether the controllers' quorum can lose a voter", kAskTheCluster);
  } else {
    check_voters(check, *quorum);
  }
}

std::optional<double> use_of(const auto& disk) {
  if (!disk.free_bytes || disk.capacity_bytes.value_or(0) <= 0) return std::nullopt;
  const auto capacity = static_cast<double>(*disk.capacity_bytes);
  return (capacity - static_cast<double>(*disk.free_bytes)) / capacity;
}

double cluster_disk_use(const Snapshot& snapshot) {
  double used = 0;
  double capacity = 0;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive || !use_of(broker)) continue;
    capacity += static_cast<double>(*broker.capacity_bytes);
    used += static_cast<double>(*broker.capacity_bytes - *broker.free_bytes);
  }
  return capacity > 0 ? used / capacity : 0;
}

// As on a laptop: the same space, under different paths.
bool share_one_volume(const Snapshot& snapshot) {
  std::set<std::string_view> paths;
  const Broker* first = nullptr;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive || broker.log_dirs.empty()) continue;
    if (first == nullptr) first = &broker;
    if (!paths.insert(broker.log_dirs.front().path).second || !use_of(broker) ||
        broker.capacity_bytes != first->capacity_bytes ||
        std::abs(*use_of(broker) - use_of(*first).value_or(0)) > 0.01) {
      return false;
    }
  }
  return paths.size() > 1;
}

// Brokers whose disk is past the warning only for data that is not Kafka's, so that no move helps.
// A file's sizes may be partial, so it must show the shared volume too.
BrokerSet filled_by_other_data(const Check& check) {
  const auto is_past_warning = [](const Broker& broker) {
    return broker.alive && use_of(broker) > kWarnDiskUse && use_of(broker) <= kPageDiskUse &&
           std::ranges::none_of(broker.log_dirs,
                                [](const LogDir& dir) { return use_of(dir) > kPageDiskUse; });
  };
  const std::vector<Broker>& brokers = check.snapshot.brokers;
  if (std::ranges::none_of(brokers, is_past_warning)) return {};
  if (!check.facts.live && !share_one_volume(check.snapshot)) return {};
  std::vector<std::int64_t> logs(brokers.size());
  for (const Topic& topic : check.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
        logs[check.index.find(partition.replicas[at])] += partition.replica_size(at).value_or(0);
      }
    }
  }
  BrokerSet filled;
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    const Broker& broker = brokers[at];
    if (is_past_warning(broker) &&
        logs[at] + broker.hidden_bytes < broker.capacity_bytes.value_or(0) / 100) {
      filled.insert(broker.id);
    }
  }
  return filled;
}

// False if nothing is known of its space.
bool check_disk_use(Check& check, const Broker& broker, double cluster_use) {
  std::optional<double> use = use_of(broker);
  const bool has_room = use && *use <= kWarnDiskUse;
  std::string disk = "The disk";
  for (const LogDir& dir : broker.log_dirs) {
    if (dir.failed || use_of(dir) <= use || broker.log_dirs.size() == 1) continue;
    use = use_of(dir);
    disk = "The log directory " + dir.path;
  }
  if (!use && broker.log_dirs.size() == 1) use = use_of(broker.log_dirs.front());
  if (!use || *use <= kWarnDiskUse) return use.has_value();
  HealthFinding finding{.rule = "disk-full",
                        .subject = fmt::to_string(broker.id),
                        .level = *use > kPageDiskUse ? FindingLevel::kPage : FindingLevel::kWarn,
                        .cause = fmt::format("{} of broker {} is {:.0f}% full.", disk, broker.id,
                                             std::floor(*use * 100 + 1e-9)),
                        .brokers = {broker.id}};
  if (has_room) {
    finding.fix = "Level the broker's directories.";
    finding.command =
        check.commands.plan_and_apply(fmt::format("--from-brokers {} --goals log-dirs", broker.id));
  } else if (cluster_use <= kWarnDiskUse || *use > cluster_use + 0.1) {
    finding.fix = "Move replicas to the brokers that have room.";
    finding.command = check.commands.plan_and_apply(fmt::format("--from-brokers {}", broker.id));
  } else {
    finding.fix =
        "The whole cluster is about as full, so lower retention, or add disks or brokers. The "
        "command says how many it needs.";
    finding.command = check.commands.weir("capacity" + check.commands.plan_flags);
  }
  check.add(std::move(finding));
  return true;
}

void check_disks(Check& check) {
  const double cluster_use = cluster_disk_use(check.snapshot);
  const BrokerSet shared = filled_by_other_data(check);
  if (!shared.empty()) {
    const BrokerList brokers(shared.begin(), shared.end());
    check.add({.rule = "disk-full",
               .level = FindingLevel::kNote,
               .cause = fmt::format(
                   "The disk is over 70% full on {}, but Kafka's logs take under 1% of it.",
                   listed_brokers(brokers)),
               .fix = "Delete other data there, or give Kafka a volume of its own.",
               .brokers = brokers});
  }
  BrokerList without_dirs;
  BrokerList without_space;
  for (const Broker& broker : check.snapshot.brokers) {
    if (!broker.alive || shared.contains(broker.id)) continue;
    const bool has_space = check_disk_use(check, broker, cluster_use);
    if (check.facts.silent.contains(broker.id)) continue;
    if (broker.log_dirs.empty()) without_dirs.push_back(broker.id);
    if (!has_space) without_space.push_back(broker.id);
  }
  if (!without_dirs.empty()) {
    check
        .unknown(
            FactKind::kLogDirs, Check::Needed::kToPage,
            "Log directories, which also show failed disks and hidden topics, are unknown for " +
                listed_brokers(without_dirs),
            "Add the output of `kafka-log-dirs --describe`.")
        .brokers = without_dirs;
  }
  if (!without_space.empty() && !check.lacks(FactKind::kLogDirs)) {
    check
        .unknown(FactKind::kDiskSpace, Check::Needed::kToPage,
                 "The free disk space is unknown for " + listed_brokers(without_space),
                 "Kafka reports it from 3.3 on. Otherwise add the machines' metrics, or give "
                 "--capacity.")
        .brokers = without_space;
  }
}

void check_disk_growth(Check& check) {
  Capacity forecast;
  capacity::add_forecasts(check.snapshot, check.facts.disk_history.get(), forecast);
  BrokerSet judged;
  for (const DiskForecast& disk : forecast.disks) {  // A broker's first to fill comes first.
    const BrokerId id = disk.disk.broker;
    if (!disk.free_bytes || !judged.insert(id).second) continue;
    if (disk.days_until_full.value_or(1) >= 1) continue;
    const Millis left{std::llround(*disk.days_until_full * 86'400'000)};
    // In a short history, a busy hour looks like growth.
    const bool sure = left <= std::max(kFullSoon, 2 * forecast.history.value_or(Millis{}));
    check.add({.rule = "disk-filling",
               .subject = fmt::to_string(id),
               .level = sure ? FindingLevel::kPage : FindingLevel::kWarn,
               .cause = fmt::format(
                   "{} of broker {} will be full in {}, if it goes on growing by {} a day as in "
                   "the last {}.",
                   disk.disk.dir.empty() ? "The disk" : "The log directory " + disk.disk.dir, id,
                   format_duration(left), format_size(disk.growth_bytes_per_day),
                   format_duration(forecast.history.value_or(Millis{}))),
               .fix = "Lower the retention of the topics that grow, or move replicas away.",
               .command = check.commands.plan_and_apply(fmt::format("--from-brokers {}", id)),
               .brokers = {id}});
  }
  BrokerList unjudged;
  for (const Broker& broker : check.snapshot.brokers) {
    if (!broker.alive || judged.contains(broker.id)) continue;
    if (!check.facts.silent.contains(broker.id)) unjudged.push_back(broker.id);
  }
  if (unjudged.empty()) return;
  check
      .unknown(
          FactKind::kDiskGrowth, Check::Needed::kToPage,
          "It is unknown whether a disk will be full within a day on " + listed_brokers(unjudged),
          "That takes the free space and half an hour of metrics, as from "
          "-i kafka://HOST:PORT/weir-metrics.")
      .brokers = unjudged;
}

// Kafka takes the first of three settings that has a value.
BrokerSettings with_one_retention(BrokerSettings settings) {
  for (const auto& [key, unit_ms] :
       {std::pair{"log.retention.minutes", 60'000}, std::pair{"log.retention.hours", 3'600'000}}) {
    auto coarse = settings.extract(key);
    const auto count = coarse ? to_integer(coarse.mapped().value) : std::nullopt;
    if (!count) continue;
    const std::int64_t ms = std::clamp<std::int64_t>(*count, -1, INT32_MAX) * unit_ms;
    settings.try_emplace("log.retention.ms", BrokerSetting{std::to_string(ms < 0 ? -1 : ms)});
  }
  return settings;
}

using BrokersByValue = std::map<std::string, BrokerList>;

void report_difference(Check& check, const std::string& key, const BrokersByValue& values,
                       const BrokerList& overriding) {
  HealthFinding finding{.rule = "settings-differ", .subject = key};
  std::vector<std::string> parts;
  for (const auto& [value, brokers] : values) {
    parts.push_back(fmt::format("{} on {}", value, listed_brokers(brokers)));
    finding.brokers.insert(finding.brokers.end(), brokers.begin(), brokers.end());
  }
  std::ranges::sort(finding.brokers);
  finding.cause = fmt::format("The brokers differ in {}: {}.", key, fmt::join(parts, "; "));
  if (overriding.empty()) {
    finding.fix =
        "Make their server.properties agree, and restart them. The command shows where each value "
        "comes from.";
    finding.command = check.commands.kafka("configs", "--describe --all --entity-type brokers");
  } else {
    std::vector<std::string> ids;
    for (const BrokerId id : overriding) ids.push_back(fmt::to_string(id));
    finding.fix =
        fmt::format("Delete the value that was set on {} at run time.", listed_brokers(overriding));
    finding.command = check.commands.alter("brokers", ids, "--delete-config " + key);
  }
  check.add(std::move(finding));
}

// A broker that lacks a setting runs another version of Kafka, and is not compared in it.
void check_broker_settings(Check& check) {
  std::map<std::string, BrokersByValue> values;
  std::map<std::string, BrokerList> overriding;
  for (const auto& [id, settings] : check.facts.broker_settings) {
    for (const auto& [key, setting] : with_one_retention(settings)) {
      values[key][setting.value].push_back(id);
      if (setting.set_on_broker) overriding[key].push_back(id);
    }
  }
  for (const auto& [key, own] : values) {
    if (own.size() > 1) report_difference(check, key, own, overriding[key]);
  }
  if (check.facts.live && !check.lacks(FactKind::kBrokerSettings)) return;
  check.unknown(FactKind::kBrokerSettings, Check::Needed::kNotToPage,
                "It is unknown whether the brokers' settings differ, or have throttles",
                kAskTheCluster);
}

}  // namespace

void check_brokers(Check& check) {
  check_silent_brokers(check);
  check_quorum(check);
  check_disks(check);
  check_disk_growth(check);
  check_broker_settings(check);
}

}  // namespace checking
}  // namespace weir::balancer
