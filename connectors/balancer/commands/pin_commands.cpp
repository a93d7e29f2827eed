#include <fmt/format.h>

#include <limits>

#include "config/masking.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/stored_intent.h"
#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/state/pins.h"

namespace weir::balancer {
namespace {

kafka::Admin connect_for_pins(Invocation& invocation) {
  return connect_to_keep(invocation, "pins", "/balancer/<datastream>/pins");
}

// Brokers and replica lists are all that a pin is checked against.
Snapshot outline_of(const kafka::Metadata& metadata) {
  Snapshot snapshot{.cluster = metadata.cluster_id};
  for (const kafka::BrokerMetadata& broker : metadata.brokers) {
    snapshot.brokers.push_back({.id = BrokerId{broker.id}, .rack = broker.rack.value_or("")});
  }
  for (const kafka::TopicMetadata& found : metadata.topics) {
    Topic& topic = snapshot.topics.emplace_back(Topic{.name = found.name});
    for (const kafka::PartitionMetadata& listed : found.partitions) {
      if (listed.replicas.empty()) continue;
      Partition& partition = topic.partitions.emplace_back(Partition{.index = listed.index});
      for (const std::int32_t id : listed.replicas) partition.replicas.push_back(BrokerId{id});
    }
  }
  normalize(snapshot);
  return snapshot;
}

ExitStatus report_pins(const Invocation& invocation, const std::vector<Pin>& pins,
                       const std::string& refusal = "") {
  if (!refusal.empty()) fmt::print(stderr, "weir: nothing was changed: {}\n", printable(refusal));
  if (invocation.flags().boolean(kJsonFlag)) {
    fmt::print("{}\n", to_json(pins));
  } else {
    if (pins.empty()) fmt::print("No topic is pinned.\n");
    for (const Pin& pin : pins) fmt::print("{}.\n", printable(describe(pin)));
  }
  return refusal.empty() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

ExitStatus run_pin_set(Invocation& invocation) {
  std::vector<Pin> pins;
  for (const std::string& topic : invocation.arguments()) {
    pins.push_back(pin_from(topic, invocation.flags()));
  }
  kafka::Admin admin = connect_for_pins(invocation);
  // This may create the state topic, which the pins must leave room for too.
  const auto store = invocation.context().store("", StoreAccess::kReadWrite);
  const Snapshot cluster = outline_of(admin.metadata());
  for (const std::string& doubt : doubts_about(pins, cluster)) warn(doubt);
  const std::string refusal = set_pins(*store, cluster.cluster, pins, &cluster);
  const ExitStatus status = report_pins(invocation, read_pins(*store, cluster.cluster), refusal);
  if (refusal.empty() && !invocation.flags().boolean(kJsonFlag)) {
    fmt::print("Nothing has moved yet: `weir plan` and balancers now plan by these pins.\n");
  }
  return status;
}

ExitStatus run_pin_drop(Invocation& invocation) {
  const std::string cluster = cluster_id_of(connect_for_pins(invocation));
  const auto store = invocation.context().store("", StoreAccess::kReadWrite);
  const std::string refusal = drop_pins(*store, cluster, invocation.arguments());
  return report_pins(invocation, read_pins(*store, cluster), refusal);
}

ExitStatus run_pin_list(Invocation& invocation) {
  const std::string cluster = cluster_id_of(connect_for_pins(invocation));
  const auto store = invocation.context().store("", StoreAccess::kReadOnly);
  return report_pins(invocation, read_pins(*store, cluster));
}

}  // namespace

void add_pin_commands(Registry& registry) {
  constexpr std::size_t kMostTopics = std::numeric_limits<std::size_t>::max();
  registry.add_command(
      {.name = "pin set",
       .arguments = "TOPIC...",
       .min_arguments = 1,
       .max_arguments = kMostTopics,
       .summary = "Pin topics, by name or pattern, to brokers or racks in every plan.",
       .example = "weir pin set 'pay.*' --brokers 7,8,9 --dedicated --bootstrap-server k1:9092",
       .flags = pin_keys() + stored_intent_flags(),
       .run = run_pin_set});
  registry.add_command({.name = "pin drop",
                        .arguments = "TOPIC...",
                        .min_arguments = 1,
                        .max_arguments = kMostTopics,
                        .summary = "Drop the pins of these names or patterns.",
                        .example = "weir pin drop 'pay.*' --bootstrap-server k1:9092",
                        .flags = stored_intent_flags(),
                        .run = run_pin_drop});
  registry.add_command({.name = "pin list",
                        .summary = "Show the pins of a cluster.",
                        .example = "weir pin list --bootstrap-server k1:9092 --json > pins.json",
                        .flags = stored_intent_flags(),
                        .run = run_pin_list});
}

}  // namespace weir::balancer
