#pragma once

#include "connectors/kafka/failover/group_sync.h"

// Hands a datastream's topics over to its destination. Every step may be repeated, so a call goes
// on from wherever an earlier one ended. The calls block for a few seconds.
namespace weir::kafka {

// How far a cut-over, failover or failback has come.
struct Progress {
  bool done = false;
  std::vector<std::string> waiting;   // What time, or stopping a client, will change.
  std::vector<std::string> problems;  // What a person must decide or mend.
  std::vector<std::string> notes;

  [[nodiscard]] bool is_clear() const { return waiting.empty() && problems.empty(); }
};

// How long a log's end must stand still to count as left by its writers.
inline constexpr Millis kQuietTime{1000};

struct PromotedPartition {
  std::optional<std::int64_t> copied_to;  // The source's offset before which all is copied.
  std::optional<SeenEnd> source;
  std::optional<TopicPartition> destination;
  std::optional<std::int64_t> destination_end;
};

struct PromotionReport : Progress {
  std::map<TopicPartition, PromotedPartition> partitions;
  GroupDecisions groups;
  std::vector<std::string> grants;  // The ACLs that let writers in.
};

// Promotes only if the destination has every record and every group's place.
[[nodiscard]] PromotionReport cut_over(const CopiedStream& copied, bool dry_run);

// Asks the source nothing.
[[nodiscard]] PromotionReport fail_over(const CopiedStream& copied, bool dry_run);

// Marks all copies, and records their ends if those then stand still. Returns them as they are.
[[nodiscard]] Copies promote_remaining(const CopiedStream& copied, PersistedMap& store,
                                       Admin& destination, LogFetcher& log);

}  // namespace weir::kafka
