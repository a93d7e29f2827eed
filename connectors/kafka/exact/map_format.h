#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/exact/copy_map.h"
#include "weir/kafka/metadata.h"
#include "weir/persisted_map.h"

// The keys and values of the map topic, which each destination cluster has.
namespace weir::kafka {

inline constexpr std::string_view kMapTopic = "__weir_copies";

// One source partition's copy in one destination topic.
struct CopyName {
  std::string group_id;  // The datastream's.
  std::string source_cluster_id;
  TopicPartition source;
  std::string destination_topic;
  std::string destination_topic_id;

  [[nodiscard]] std::string key() const;
  [[nodiscard]] std::string chunk_prefix() const;
  [[nodiscard]] std::string chunk_key(std::int64_t slot) const;

  bool operator==(const CopyName&) const = default;
};

// The start of the keys of one kind that belong to a datastream: "<kind>/<group>/".
[[nodiscard]] std::string group_prefix(std::string_view kind, std::string_view group_id);

// All that the datastream with this group has begun, also into topics that are gone.
[[nodiscard]] std::vector<CopyName> copies_of(const PersistedMap& store,
                                              const std::string& group_id);

[[nodiscard]] std::vector<CopyName> all_copies(const PersistedMap& store);

// A chunk has the same form, with only `first`, `runs`, `older` and `thinned`.
[[nodiscard]] std::string encode(const CopyMap& map);

// Throws for a value that is damaged, or of a newer weir.
[[nodiscard]] CopyMap decode_copy_map(std::string_view bytes);

}  // namespace weir::kafka
