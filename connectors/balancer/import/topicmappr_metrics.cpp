// topicmappr's brokermetrics and partitionmeta.
#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/import/readers.h"

namespace weir::balancer::input {
namespace {

// topicmappr ignores the case of field names.
std::optional<JsonValue> field(const JsonValue& object, std::string_view lower_name) {
  if (!object.is_object()) return std::nullopt;
  for (const auto& [name, value] : object.members()) {
    if (!value.is_null() && !value.is_object() && to_lower(name) == lower_name) return value;
  }
  return std::nullopt;
}

bool any_member_has(const JsonValue& object, std::string_view lower_name) {
  return object.is_object() && std::ranges::any_of(object.members(), [&](const auto& member) {
           return to_index(member.first) && field(member.second, lower_name);
         });
}

std::int32_t index_of(std::string_view key, const JsonValue& value) {
  const auto index = to_index(key);
  if (!index) value.refuse("its name is not a whole number. Give the metrics unchanged.");
  return *index;
}

void read_free_space(const JsonValue& root, Facts& facts) {
  for (const auto& [key, metrics] : root.members()) {
    Broker broker{.id = BrokerId{index_of(key, metrics)}};
    if (const auto free = field(metrics, "storagefree")) broker.free_bytes = free->bytes();
    facts.brokers.push_back({.broker = broker, .sign = Sign::kMeasured});
  }
}

void read_sizes(const JsonValue& root, Facts& facts) {
  const std::uint32_t holder = facts.add_holder({});
  for (const auto& [topic, partitions] : root.members()) {
    if (partitions.is_null()) continue;
    for (const auto& [key, metrics] : partitions.members()) {
      const std::int32_t index = index_of(key, metrics);
      if (const auto size = field(metrics, "size")) {
        facts.logs[std::string(topic)].push_back({index, holder, size->bytes(kMaxReplicaBytes)});
      }
    }
  }
}

}  // namespace

bool read_topicmappr_metrics(const JsonValue& root, Facts& facts) {
  if (any_member_has(root, "storagefree")) {
    read_free_space(root, facts);
    return true;
  }
  const auto sized = [](const auto& topic) { return any_member_has(topic.second, "size"); };
  if (!std::ranges::any_of(root.members(), sized)) return false;
  read_sizes(root, facts);
  return true;
}

}  // namespace weir::balancer::input
