// topicmappr's brokermetrics and partitionmeta.
#include <optional>
#include <string>

#include "config/text.h"
#include "connectors/balancer/import/json_readers.h"

namespace weir::balancer::input {
namespace {

// topicmappr ignores the case of field names.
std::optional<Element> field(Element object, std::string_view lower_name) {
  if (!object.is_object()) return std::nullopt;
  for (const auto [name, value] : as_object(object)) {
    if (!value.is_null() && !value.is_object() && to_lower(name) == lower_name) return value;
  }
  return std::nullopt;
}

bool any_member_has(Element object, std::string_view lower_name) {
  if (!object.is_object()) return false;
  for (const auto [key, value] : as_object(object)) {
    if (to_index(key) && field(value, lower_name)) return true;
  }
  return false;
}

std::int32_t index_of(std::string_view key, Element value) {
  const auto index = to_index(key);
  if (!index) refuse_value(value, "its name is not a whole number. Give the metrics unchanged.");
  return *index;
}

void read_free_space(Element root, Facts& facts) {
  for (const auto [key, metrics] : as_object(root)) {
    Broker broker{.id = BrokerId{index_of(key, metrics)}};
    if (const auto free = field(metrics, "storagefree")) broker.free_bytes = as_bytes(*free);
    facts.brokers.push_back({.broker = broker, .liveness = LivenessEvidence::kMeasured});
  }
}

void read_sizes(Element root, Facts& facts) {
  const std::uint32_t location = facts.add_log_location({});
  for (const auto [topic, partitions] : as_object(root)) {
    if (partitions.is_null()) continue;
    for (const auto [key, metrics] : as_object(partitions)) {
      const std::int32_t index = index_of(key, metrics);
      if (const auto size = field(metrics, "size")) {
        facts.logs[std::string(topic)].push_back(
            {index, location, as_bytes(*size, kMaxReplicaBytes)});
      }
    }
  }
}

}  // namespace

bool read_topicmappr_metrics(Element root, Facts& facts) {
  if (any_member_has(root, "storagefree")) {
    read_free_space(root, facts);
    return true;
  }
  for (const auto topic : as_object(root)) {
    if (!any_member_has(topic.value, "size")) continue;
    read_sizes(root, facts);
    return true;
  }
  return false;
}

}  // namespace weir::balancer::input
