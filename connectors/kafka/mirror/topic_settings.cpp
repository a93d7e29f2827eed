#include "connectors/kafka/mirror/topic_settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "config/shell.h"
#include "config/text.h"
#include "connectors/kafka/mirror/stored_entry.h"

namespace weir::kafka {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();
constexpr StoredFormat kSettingsFormat{"list of copied topic settings", 1};

// By the start of their names. They describe the source's brokers, or would lose, change or refuse
// records that the source has taken.
constexpr std::array kNotCopied{"min.insync.replicas",
                                "unclean.leader.election.enable",
                                "leader.replication.throttled.",
                                "follower.replication.throttled.",
                                "message.timestamp.difference.",
                                "message.format.",
                                "message.downconversion.",
                                "remote.",
                                "local.retention.",
                                "confluent."};

std::string value_in(const Properties& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

bool has_policy(const Properties& settings, std::string_view policy) {
  return std::ranges::count(split_list(value_in(settings, "cleanup.policy")), policy) > 0;
}

// A setting that the brokers do not have limits nothing.
std::int64_t limit_in(const Properties& settings, std::string_view key) {
  const std::int64_t value = to_integer(value_in(settings, key)).value_or(-1);
  return value < 0 ? kUnlimited : value;
}

bool loses_records(const std::string& key, const Properties& present, const Properties& wanted) {
  if (key == "cleanup.policy") {
    return (has_policy(wanted, "delete") && !has_policy(present, "delete")) ||
           (has_policy(wanted, "compact") && !has_policy(present, "compact"));
  }
  const bool limits = key == "retention.ms" || key == "retention.bytes"
                          ? has_policy(present, "delete")
                          : (key == "delete.retention.ms" || key == "min.compaction.lag.ms") &&
                                has_policy(present, "compact");
  return limits && limit_in(wanted, key) < limit_in(present, key);
}

// The source still has the records that it took under its former limit.
bool refuses_records(const std::string& key, const Properties& present, const Properties& wanted) {
  return (key == "max.message.bytes" || key == "message.timestamp.after.max.ms") &&
         present.contains(key) && limit_in(wanted, key) < limit_in(present, key);
}

bool raises_limit(const std::string& key, const Properties& present, const Properties& wanted) {
  constexpr std::array<std::string_view, 5> kLimits{"delete.retention.ms", "max.message.bytes",
                                                    "min.compaction.lag.ms", "retention.bytes",
                                                    "retention.ms"};
  return std::ranges::count(kLimits, key) > 0 && limit_in(wanted, key) > limit_in(present, key);
}

}  // namespace

const std::vector<std::string>& deciding_settings() {
  static const std::vector<std::string> keys{
      "cleanup.policy",         "compression.type",      "delete.retention.ms",
      "max.compaction.lag.ms",  "max.message.bytes",     "message.timestamp.after.max.ms",
      "message.timestamp.type", "min.compaction.lag.ms", "retention.bytes",
      "retention.ms",           "segment.bytes",         "segment.ms"};
  return keys;
}

Properties settings_to_copy(const TopicConfig& source, double spread) {
  Properties copied;
  for (const auto& [key, config] : source) {
    const std::string_view name = key;
    if (std::ranges::any_of(kNotCopied, [&](const char* start) { return name.starts_with(start); }))
      continue;
    // The destination's brokers may have other defaults than the source's.
    if (config.set_on_topic || std::ranges::count(deciding_settings(), key) > 0) {
      copied[key] = config.value;
    }
  }
  if (const double bytes =
          std::ceil(static_cast<double>(limit_in(copied, "retention.bytes")) * spread);
      spread > 1 && copied.contains("retention.bytes")) {
    copied["retention.bytes"] =
        bytes < 0x1p63 ? std::to_string(static_cast<std::int64_t>(bytes)) : "-1";
  }
  // A source with log-append time has not judged its timestamps, and a backfill's are old.
  if (value_in(copied, "message.timestamp.type") == "LogAppendTime") {
    copied.erase("message.timestamp.after.max.ms");
  }
  copied["message.timestamp.type"] = "CreateTime";
  copied["message.timestamp.before.max.ms"] = std::to_string(kUnlimited);
  return copied;
}

TopicLeeway leeway_of_copy(const Properties& copied) {
  TopicLeeway leeway;
  for (const auto& [key, value] : copied) leeway[key] = Leeway::kOptional;
  leeway["cleanup.policy"] = Leeway::kNone;
  leeway["message.timestamp.type"] = Leeway::kUnlessWeaker;
  for (const char* key : kDurabilitySettings) leeway[key] = Leeway::kUnlessWeaker;
  const auto at_least = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (value_in(copied, key) != "0") leeway[key] = Leeway::kAtLeast;
    }
  };
  if (has_policy(copied, "delete")) at_least({"retention.ms", "retention.bytes"});
  if (has_policy(copied, "compact")) at_least({"delete.retention.ms", "min.compaction.lag.ms"});
  return leeway;
}

Properties settings_to_correct(const TopicConfig& source, const Properties& destination,
                               double spread) {
  const Properties wanted = settings_to_copy(source, spread);
  Properties corrected;
  const auto correct = [&](const char* key) { corrected[key] = value_in(wanted, key); };
  const auto at_least = [&](const char* key) {
    if (wanted.contains(key) && limit_in(destination, key) < limit_in(wanted, key)) correct(key);
  };
  if (has_policy(destination, "compact") && !has_policy(wanted, "compact")) {
    correct("cleanup.policy");
  } else if (has_policy(destination, "compact")) {
    at_least("delete.retention.ms");
    at_least("min.compaction.lag.ms");
  }
  const bool deletes = has_policy(destination, "delete");
  const bool by_size = limit_in(destination, "retention.bytes") < kUnlimited;
  if (has_policy(wanted, "delete") && (deletes || corrected.contains("cleanup.policy"))) {
    at_least("retention.ms");
    at_least("retention.bytes");
    // The same records may take more room in another codec.
    const std::string codec = value_in(destination, "compression.type");
    if (by_size && !codec.empty() && codec != "producer" &&
        codec != value_in(wanted, "compression.type")) {
      corrected["compression.type"] = "producer";
    }
  } else if (deletes && (by_size || limit_in(destination, "retention.ms") < kUnlimited)) {
    correct("cleanup.policy");
  }
  if (value_in(destination, "message.timestamp.type") == "LogAppendTime") {
    correct("message.timestamp.type");
  }
  return corrected;
}

std::string alter_command(const std::string& topic, const Properties& settings) {
  std::vector<std::string> edits;
  for (const auto& [key, value] : settings) {
    // kafka-configs wants brackets around a list.
    edits.push_back(key + '=' + (value.find(',') == std::string::npos ? value : '[' + value + ']'));
  }
  return fmt::format("kafka-configs --alter --topic {} --add-config {}", topic,
                     shell_quote(fmt::to_string(fmt::join(edits, ","))));
}

std::string encode(const FollowedSettings& followed) {
  return kSettingsFormat.write({{"topicId", followed.topic_id},
                                {"source", followed.source},
                                {"own", followed.own},
                                {"withheld", followed.withheld}});
}

FollowedSettings decode_followed_settings(std::string_view text) {
  return kSettingsFormat.read(text, [](const nlohmann::json& object) {
    return FollowedSettings{object.at("topicId"), object.at("source"), object.at("own"),
                            object.at("withheld")};
  });
}

SettingsChange follow_settings(FollowedSettings before, const Properties& wanted,
                               const TopicConfig& destination,
                               const std::set<std::string>& left_alone, bool both_ways) {
  Properties present;
  for (const auto& [key, config] : destination) present[key] = config.value;
  const auto has = [](const Properties& settings, const std::string& key,
                      const std::string& value) {
    return settings.contains(key) && settings.at(key) == value;
  };
  const auto is_set = [&](const std::string& key) {
    return destination.contains(key) && destination.at(key).set_on_topic;
  };
  for (const auto& [key, value] : std::exchange(before.withheld, {})) {
    if (has(present, key, value)) before.source[key] = value;  // The user has followed it.
  }
  SettingsChange change{before};
  for (const auto& [key, value] : wanted) {
    if (has(before.source, key, value) || left_alone.contains(key)) continue;
    if (!has(present, key, value)) {
      const bool was_in_step = present.contains(key) && has(before.source, key, present.at(key));
      if (is_set(key) && !was_in_step) continue;  // The user's choice.
      if (refuses_records(key, present, wanted)) continue;
      if (loses_records(key, present, wanted) ||
          (both_ways && !raises_limit(key, present, wanted))) {
        if (was_in_step || (both_ways && !before.source.contains(key)))
          change.next.withheld[key] = value;
        continue;
      }
      change.edits.push_back({.key = key, .value = value});
      change.next.own.insert(key);
    }
    change.next.source[key] = value;
  }
  for (const auto& [key, value] : before.source) {
    if (wanted.contains(key) || left_alone.contains(key)) continue;
    change.next.source.erase(key);
    if (change.next.own.erase(key) > 0 && !both_ways && is_set(key) && has(present, key, value)) {
      change.edits.push_back({.key = key, .op = ConfigEdit::Op::kDelete});
    }
  }
  return change;
}

std::optional<Millis> retention_time(const TopicConfig& source) {
  const Properties settings = settings_to_copy(source, 1);
  const std::int64_t limit = limit_in(settings, "retention.ms");
  if (!has_policy(settings, "delete") || limit == kUnlimited) return std::nullopt;
  return Millis{limit};
}

std::optional<Millis> tombstone_life(const TopicConfig& source) {
  const Properties settings = settings_to_copy(source, 1);
  if (!has_policy(settings, "compact")) return std::nullopt;
  return Millis{limit_in(settings, "delete.retention.ms")};
}

}  // namespace weir::kafka
