#include "connectors/balancer/import/facts.h"

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::balancer::input {

Facts facts_of(Snapshot snapshot, std::string source) {
  Facts facts{.source = std::move(source),
              .is_snapshot = true,
              .cluster = std::move(snapshot.cluster),
              .taken_at_ms = snapshot.taken_at_ms,
              .shows_moves = true,
              .cpu = std::move(snapshot.cpu)};
  // Without one live broker it is a list of topics, and its brokers are down only by default.
  facts.lists_all_brokers = std::ranges::any_of(snapshot.brokers, &Broker::alive);
  const LivenessEvidence absent =
      facts.lists_all_brokers ? LivenessEvidence::kDown : LivenessEvidence::kNone;
  for (Broker& broker : snapshot.brokers) {
    const LivenessEvidence liveness = broker.alive ? LivenessEvidence::kAlive : absent;
    facts.brokers.push_back({.broker = std::move(broker), .liveness = liveness});
  }
  for (Topic& topic : snapshot.topics) {
    facts.topics.push_back({.name = topic.name,
                            .min_isr = topic.min_isr,
                            .unclean_election = topic.unclean_election,
                            .constrained = topic.constrained,
                            .observers = topic.observers,
                            .requests_per_sec = topic.requests_per_sec});
    for (Partition& partition : topic.partitions) {
      facts.placements.push_back({topic.name, std::move(partition)});
    }
  }
  return facts;
}

Facts facts_of(Measurements measured, std::string source) {
  Facts facts = facts_of(std::move(measured.snapshot), std::move(source));
  facts.cpu_history = std::move(measured.cpu);
  facts.disk_history = std::move(measured.disks);
  return facts;
}

std::string place(std::string_view source, std::size_t line) {
  return line == 0 ? std::string(source) : fmt::format("{}, line {}", source, line);
}

void refuse(std::string_view source, std::size_t line, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", place(source, line), cause));
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kShown = 60;
  std::string shown(text.substr(0, kShown));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format("\"{}{}\"", shown, text.size() > kShown ? "..." : "");
}

bool is_topic_name(std::string_view name) {
  constexpr std::size_t kMaxLength = 249;
  return !name.empty() && name.size() <= kMaxLength && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  });
}

std::optional<std::int32_t> to_index(std::string_view text) {
  const auto number = to_integer(text);
  if (!number || *number < 0 || *number > std::numeric_limits<std::int32_t>::max()) return {};
  return static_cast<std::int32_t>(*number);
}

std::optional<BrokerList> to_brokers(std::string_view text) {
  BrokerList brokers;
  if (text.empty()) return brokers;
  while (true) {
    const std::size_t comma = text.find(',');
    const auto id = to_index(trim(text.substr(0, comma)));
    if (!id) return std::nullopt;
    brokers.push_back(BrokerId{*id});
    if (comma == std::string_view::npos) return brokers;
    text.remove_prefix(comma + 1);
  }
}

std::optional<PartitionName> to_partition_name(std::string_view text) {
  const std::size_t hyphen = text.rfind('-');
  if (hyphen == std::string_view::npos) return std::nullopt;
  const auto index = to_index(text.substr(hyphen + 1));
  if (!index || !is_topic_name(text.substr(0, hyphen))) return std::nullopt;
  return PartitionName{text.substr(0, hyphen), *index};
}

std::string host_of(std::string_view address) {
  return to_lower(address.substr(0, address.rfind(':')));
}

bool has(const BrokerList& brokers, BrokerId id) {
  return std::ranges::find(brokers, id) != brokers.end();
}

void add_placement(Facts& facts, Placement placement) {
  constexpr std::size_t kMaxReplicas = 32767;  // Kafka's replication factor has 16 bits.
  const Partition& partition = placement.partition;
  const auto wrong = [&](std::string_view cause) {
    refuse(facts.source, placement.line,
           fmt::format("partition {}-{} {}. The file is damaged or cut off; save it again.",
                       placement.topic, partition.index, cause));
  };
  if (partition.replicas.empty()) wrong("has no replicas");
  if (partition.replicas.size() > kMaxReplicas) wrong("has more replicas than Kafka allows");
  if (const auto id = repeated_broker(partition.replicas)) {
    wrong(fmt::format("lists broker {} twice", *id));
  }
  const auto among_replicas = [&](BrokerId id, std::string_view role) {
    if (has(partition.replicas, id)) return;
    wrong(fmt::format("has broker {} {} but not among its replicas", id, role));
  };
  if (partition.leader) among_replicas(*partition.leader, "as its leader");
  if (partition.isr) {
    for (const BrokerId id : *partition.isr) among_replicas(id, "in sync");
    if (const auto id = repeated_broker(*partition.isr)) {
      wrong(fmt::format("has broker {} in sync twice", *id));
    }
  }
  for (const BrokerId id : partition.adding) among_replicas(id, "being added");
  for (const BrokerId id : partition.removing) among_replicas(id, "being removed");
  for (const BrokerId id : partition.offline) among_replicas(id, "offline");
  facts.placements.push_back(std::move(placement));
}

}  // namespace weir::balancer::input
