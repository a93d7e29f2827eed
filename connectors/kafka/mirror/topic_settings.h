#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/admin/admin.h"

// What settings a copy needs to keep what its source keeps. It reads no clock and calls nothing.
namespace weir::kafka {

// The settings that decide what a topic keeps or takes.
[[nodiscard]] const std::vector<std::string>& deciding_settings();

// Those for a new destination topic. `spread` is how many source partitions fill each of its own.
[[nodiscard]] Properties settings_to_copy(const TopicConfig& source, double spread);

// weir chooses these for every new topic, whatever its source has.
inline constexpr std::array kDurabilitySettings{"min.insync.replicas",
                                                "unclean.leader.election.enable"};

// Which of all those a destination may refuse.
[[nodiscard]] TopicLeeway leeway_of_copy(const Properties& copied);

// The settings by which a destination would lose or change records, each with a value that mends
// it.
[[nodiscard]] Properties settings_to_correct(const TopicConfig& source,
                                             const Properties& destination, double spread);

// The kafka-configs command that gives a topic these settings.
[[nodiscard]] std::string alter_command(const std::string& topic, const Properties& settings);

// A destination topic's entry in the map topic. It tells the source's changes from the user's.
struct FollowedSettings {
  std::string topic_id;  // The destination's.
  Properties source;     // Each as it was when weir first saw the two topics, or last followed.
  std::set<std::string> own;  // The keys that weir has set.
  Properties withheld;        // The source's changes that are left for the user to make.
  bool operator==(const FollowedSettings&) const = default;
};

[[nodiscard]] std::string encode(const FollowedSettings& followed);

// Throws for a value that is damaged, or of a newer weir.
[[nodiscard]] FollowedSettings decode_followed_settings(std::string_view text);

struct SettingsChange {
  FollowedSettings next;  // Once the edits are made.
  ConfigEdits edits;
};

// `wanted` is from settings_to_copy(). Where a topic is copied `both_ways`, each mirror would take
// the other's edit for the user's, and two values could change sides for ever. So limits only rise
// there.
[[nodiscard]] SettingsChange follow_settings(FollowedSettings before, const Properties& wanted,
                                             const TopicConfig& destination,
                                             const std::set<std::string>& left_alone,
                                             bool both_ways = false);

// How long the topic keeps a record, if it deletes by age.
[[nodiscard]] std::optional<Millis> retention_time(const TopicConfig& source);

// How long the topic keeps a tombstone, if it is compacted.
[[nodiscard]] std::optional<Millis> tombstone_life(const TopicConfig& source);

}  // namespace weir::kafka
