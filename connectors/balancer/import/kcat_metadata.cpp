// kcat -L -J.
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/json_readers.h"

namespace weir::balancer::input {
namespace {

BrokerList read_ids(Element list) {
  BrokerList ids;
  for (const Element item : as_list(list)) ids.push_back(as_broker_id(member(item, "id")));
  return ids;
}

void read_topic(Element topic, Facts& facts) {
  const std::string name(as_topic_name(member(topic, "topic")));
  const simdjson::dom::array entries = as_list(member(topic, "partitions"));
  if (const auto error = find_member(topic, "error"); error && entries.size() == 0) {
    facts.warnings.push_back(
        fmt::format("{}: topic {} is left out: {}.", facts.source, name, as_text(*error)));
  }
  for (const Element entry : entries) {
    Partition partition{.index = as_index(member(entry, "partition")),
                        .replicas = read_ids(member(entry, "replicas"))};
    if (const auto error = find_member(entry, "error"); error && partition.replicas.empty()) {
      facts.warnings.push_back(fmt::format("{}: partition {}-{} is left out: {}.", facts.source,
                                           name, partition.index, as_text(*error)));
      continue;
    }
    if (const auto isr = find_member(entry, "isrs")) partition.isr = read_ids(*isr);
    if (const auto leader = find_member(entry, "leader"); leader && as_number(*leader) != -1) {
      partition.leader = as_broker_id(*leader);
    }
    add_placement(facts, {name, std::move(partition)});
  }
}

}  // namespace

bool read_kcat_metadata(Element root, Facts& facts) {
  const auto first = first_item(root, "topics");
  const bool its_topics =
      first && find_member(*first, "topic") && find_member(*first, "partitions");
  const auto origin = find_member(root, "originating_broker");
  if (!its_topics && !(origin && find_member(*origin, "id"))) return false;
  if (const auto brokers = find_member(root, "brokers")) {
    facts.lists_all_brokers = true;
    for (const Element broker : as_list(*brokers)) {
      const auto address = find_member(broker, "name");
      facts.brokers.push_back({.broker = {.id = as_broker_id(member(broker, "id"))},
                               .liveness = LivenessEvidence::kAlive,
                               .host = address ? host_of(as_text(*address)) : ""});
    }
  }
  for (const Element topic : as_list(member(root, "topics"))) read_topic(topic, facts);
  if (const auto query = find_member(root, "query");
      query && as_text(member(*query, "topic")) != "*") {
    facts.coverage = Coverage::kFiltered;
  }
  return true;
}

}  // namespace weir::balancer::input
