#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/health/facts.h"
#include "connectors/balancer/model/broker_lookup.h"

// What the files of rules share.
namespace weir::balancer::checking {

// One check under way.
struct Check {
  const HealthFacts& facts;
  const Snapshot& snapshot = facts.snapshot;
  const FixCommands& commands = facts.commands;
  const BrokerLookup index{snapshot.brokers};
  HealthCounts counts{};
  std::vector<HealthFinding> findings{};
  BrokerSet stopping_writes{};  // Missing from a partition that takes no acks=all writes.

  void add(HealthFinding finding) { findings.push_back(std::move(finding)); }

  // The finding of a broker that is down, so that what follows from it can be added there.
  [[nodiscard]] HealthFinding* broker_down(BrokerId id);

  // Reports that `what`, a sentence without its full stop, cannot be judged. The live cluster's gap
  // of that kind says why, or else `remedy` says how to supply the facts. Where a rule that pages
  // needs them, they may hide a page if the cluster failed to give them, or if they are `kAlways`
  // needed.
  enum class Needed { kNotToPage, kToPage, kAlways };
  HealthFinding& unknown(FactKind kind, Needed needed, std::string_view what,
                         std::string_view remedy);

  [[nodiscard]] bool lacks(FactKind kind) const { return facts.gaps.contains(kind); }
};

inline constexpr std::string_view kAskTheCluster =
    "Check the live cluster, with --bootstrap-server.";

// In this order, since the later ones add to the findings of brokers that are down.
void check_replicas(Check& check);
void check_brokers(Check& check);
void check_topics(Check& check);
void check_moves(Check& check);
void check_groups(Check& check);
void check_roll(Check& check);

// The nodes that a running roll has taken down, and for which it is still prepared to wait.
[[nodiscard]] BrokerSet restarting_nodes(const HealthFacts& facts);

[[nodiscard]] bool has(const BrokerList& brokers, BrokerId id);

// "1,200 partitions"
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

// "a, b, c and 9 more", of `total` if the names are only the first.
[[nodiscard]] std::string some_of(const std::vector<std::string>& names, std::int64_t total = 0);

// "12 topics (a, b, c and 9 more)", and the same of a finding's partitions and of brokers.
[[nodiscard]] std::string listed(const std::vector<std::string>& names, std::string_view noun);
[[nodiscard]] std::string listed_partitions(const HealthFinding& finding);
[[nodiscard]] std::string listed_brokers(const BrokerList& brokers);

// As many as a command can name. If that is not all, `fix` says so.
[[nodiscard]] std::vector<std::string> for_a_command(std::vector<std::string> names,
                                                     std::string& fix);

}  // namespace weir::balancer::checking
