#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/exact/map_format.h"
#include "connectors/kafka/protocol/types.h"
#include "weir/datastream.h"

// What a datastream keeps in the map topic beside its maps, so that a failover needs no source.
// Each decoder throws for a value that is damaged, or of a newer weir.
namespace weir::kafka {

// Datastreams may share a group, so these have the name too.
struct FailoverKeys {
  FailoverKeys(std::string_view group_id, std::string_view name);

  static constexpr std::string_view kDefinitions = "stream/";

  std::string definition;
  std::string promotion;
  std::string groups;  // A consumer group's id follows.
  std::string ends;    // A task's name follows.
};

struct StreamDefinition {
  Datastream stream;
  std::string group_id;
  bool operator==(const StreamDefinition&) const = default;
};

enum class GroupState { kCurrent, kBehind, kActive, kLeftAlone };
[[nodiscard]] std::string_view name_of(GroupState state);

// A consumer group that follows the copy. Both maps are by source partition.
struct FollowedGroup {
  CommittedOffsets source;

  // What the destination may have from weir, oldest first. An offset is stored here before it is
  // committed, so that a crash in between does not make it look like another client's.
  std::map<TopicPartition, std::vector<std::int64_t>> written;

  GroupState state = GroupState::kCurrent;
  std::string reason;
  std::string refusal;  // Why the destination did not take the last commit.
  std::int64_t changed_ms = 0;
  bool operator==(const FollowedGroup&) const = default;
};

// A source partition as its task last saw it.
struct SeenEnd {
  std::int64_t end = 0;
  std::int64_t position = 0;  // All before it is copied, or is no record.
  std::int64_t seen_ms = 0;
  bool operator==(const SeenEnd&) const = default;
};
using SeenEnds = std::map<TopicPartition, SeenEnd>;

// The destination has taken over. The maps are by source partition.
struct Promotion {
  struct End {
    std::string topic_id;     // The destination's.
    std::int64_t offset = 0;  // After the last copied record.
    bool operator==(const End&) const = default;
  };

  // What a failback has done about records that only the old side has.
  struct Tail {
    std::int64_t saved_end = 0;

    // While their keys are being rewritten: the first of them, and how far the new side is read.
    std::optional<std::int64_t> rewrite_from;
    std::optional<std::int64_t> rewrite_cursor;
    bool operator==(const Tail&) const = default;
  };

  bool planned = false;
  std::int64_t time_ms = 0;
  std::map<TopicPartition, End> ends;
  std::map<TopicPartition, Tail> tails;
  bool operator==(const Promotion&) const = default;
};

// The records that both sides had before a reverse copy began, in that copy's direction.
struct SharedHistory {
  struct Range {
    std::int64_t from = 0;
    std::int64_t to = 0;
    bool operator==(const Range&) const = default;
  };

  std::vector<CopyMap::Run> runs;
  bool from_start = false;  // No earlier record is on both sides.

  // Where one side has stranded records, which a failback has saved.
  std::vector<Range> stranded_at_source;
  std::vector<Range> stranded_at_destination;
  bool operator==(const SharedHistory&) const = default;
};
[[nodiscard]] std::string history_key(const CopyName& name);

[[nodiscard]] std::string encode(const StreamDefinition& definition);
[[nodiscard]] std::string encode(const FollowedGroup& group);
[[nodiscard]] std::string encode(const SeenEnds& ends);
[[nodiscard]] std::string encode(const Promotion& promotion);
[[nodiscard]] std::string encode(const SharedHistory& history);

[[nodiscard]] StreamDefinition decode_definition(std::string_view text);
[[nodiscard]] FollowedGroup decode_followed_group(std::string_view text);
[[nodiscard]] SeenEnds decode_seen_ends(std::string_view text);
[[nodiscard]] Promotion decode_promotion(std::string_view text);
[[nodiscard]] SharedHistory decode_history(std::string_view text);

// The newest that any task has stored of each partition.
[[nodiscard]] SeenEnds last_seen_ends(const PersistedMap& store, const FailoverKeys& keys);

// Writes the value unless the key has it. Throws RetriableError if the outcome is unknown.
void store_value(PersistedMap& store, const std::string& key, const std::string& value);

}  // namespace weir::kafka
