#pragma once

#include <optional>
#include <string>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/topic_selector.h"
#include "weir/kafka/record_handler.h"
#include "weir/transport.h"

// What a copying datastream does about each topic. It reads no clock and calls nothing.
namespace weir::kafka {

struct CopyPlan {
  // Throws InputError that names the field.
  CopyPlan(const Datastream& stream, bool is_mirror);

  [[nodiscard]] std::string destination_of(const std::string& source_topic) const;
  [[nodiscard]] bool keeps_partitions() const { return identity.value_or(true); }
  [[nodiscard]] bool accepts(std::string_view setting) const;  // Of the destination, as it is.

  // Why the topic cannot be copied within one cluster; empty if it can.
  [[nodiscard]] std::string loop_through(const std::string& source_topic) const;

  bool mirror;
  TopicSelector topics;
  std::string target;  // The destination topic, or a mirror's prefix.
  std::string dropped_prefix;
  std::optional<bool> identity;
  std::optional<std::int32_t> asked_partitions;  // Where they are not to be the source's.
  std::vector<std::string> accepted_settings;
  bool copies_acls = false;
  bool identical_offsets = false;
};

// Those that a mirror's pattern selects only by spelling them out.
[[nodiscard]] std::set<std::string> topics_only_by_name(const Datastream& stream,
                                                        const Properties& host_settings);

struct WantedTopic {
  SourceTopic source;
  std::optional<std::string> copied_to;
  bool operator==(const WantedTopic&) const = default;
};

enum class Fit { kFits, kMustGrow, kUndecided };

[[nodiscard]] Fit judge_fit(std::int32_t source_partitions, const TopicState& destination,
                            std::optional<bool> identity,
                            const std::optional<std::string>& copied_to);

}  // namespace weir::kafka
