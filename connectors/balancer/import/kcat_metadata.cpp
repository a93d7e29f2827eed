// kcat -L -J.
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/readers.h"

namespace weir::balancer::input {
namespace {

BrokerList read_ids(const JsonValue& list) {
  BrokerList ids;
  for (const JsonValue& item : list.items()) ids.push_back(item.at("id").broker_id());
  return ids;
}

void read_topic(const JsonValue& topic, Facts& facts) {
  const std::string name(topic.at("topic").topic_name());
  const std::vector<JsonValue> entries = topic.at("partitions").items();
  if (const auto error = topic.find("error"); error && entries.empty()) {
    facts.warnings.push_back(
        fmt::format("{}: topic {} is left out: {}.", facts.source, name, error->text()));
  }
  for (const JsonValue& entry : entries) {
    Partition partition{.index = entry.at("partition").index(),
                        .replicas = read_ids(entry.at("replicas"))};
    if (const auto error = entry.find("error"); error && partition.replicas.empty()) {
      facts.warnings.push_back(fmt::format("{}: partition {}-{} is left out: {}.", facts.source,
                                           name, partition.index, error->text()));
      continue;
    }
    if (const auto isr = entry.find("isrs")) partition.isr = read_ids(*isr);
    if (const auto leader = entry.find("leader"); leader && leader->number() != -1) {
      partition.leader = leader->broker_id();
    }
    add_placement(facts, {name, std::move(partition)});
  }
}

}  // namespace

bool read_kcat_metadata(const JsonValue& root, Facts& facts) {
  const auto first = root.first_of("topics");
  const bool its_topics = first && first->find("topic") && first->find("partitions");
  const auto origin = root.find("originating_broker");
  if (!its_topics && !(origin && origin->find("id"))) return false;
  if (const auto brokers = root.find("brokers")) {
    facts.lists_all_brokers = true;
    for (const JsonValue& broker : brokers->items()) {
      const auto address = broker.find("name");
      facts.brokers.push_back({.broker = {.id = broker.at("id").broker_id()},
                               .sign = Sign::kAlive,
                               .host = address ? host_of(address->text()) : ""});
    }
  }
  for (const JsonValue& topic : root.at("topics").items()) read_topic(topic, facts);
  if (const auto query = root.find("query"); query && query->at("topic").text() != "*") {
    facts.coverage = Coverage::kFiltered;
  }
  return true;
}

}  // namespace weir::balancer::input
