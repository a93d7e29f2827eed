// Tells whose pods and volume claims are. The number that ends such a name is the broker's id under
// Strimzi, but only an ordinal under other charts, so it must be confirmed by the other inputs.
#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/merge.h"

namespace weir::balancer::input {
namespace {

constexpr std::string_view kStrimziRoot = "/var/lib/kafka/";

// What the inputs say of the brokers without the help of names.
struct KnownBrokers {
  std::set<BrokerId> all;
  std::set<BrokerId> running;  // Those whose volumes a kubelet would report.
  std::map<BrokerId, std::set<std::string>> strimzi_mounts;
};

KnownBrokers roster_of(std::span<const Facts> inputs) {
  KnownBrokers roster;
  for (const Facts& facts : inputs) {
    for (const BrokerFact& said : facts.brokers) {
      const BrokerId id = said.broker.id;
      roster.all.insert(id);
      if (said.liveness == LivenessEvidence::kAlive) roster.running.insert(id);
      const std::string own = fmt::format("/kafka-log{}", id);
      for (const LogDir& dir : said.broker.log_dirs) {
        if (!dir.path.starts_with(kStrimziRoot) || !dir.path.ends_with(own)) continue;
        roster.strimzi_mounts[id].insert(dir.path.substr(0, dir.path.size() - own.size()));
      }
    }
    for (const Placement& placement : facts.placements) {
      const Partition& partition = placement.partition;
      roster.all.insert(partition.replicas.begin(), partition.replicas.end());
      if (!partition.isr || !partition.leader) continue;
      roster.running.insert(partition.isr->begin(), partition.isr->end());
    }
    for (const Volumes& volumes : facts.volumes) {
      if (volumes.broker && volumes.pod.empty()) roster.all.insert(*volumes.broker);
    }
    if (facts.claims_of) roster.all.insert(*facts.claims_of);
  }
  if (roster.running.empty()) roster.running = roster.all;
  return roster;
}

// Returns the pods that are brokers. One with logs that is none shows that the numbers are no ids.
std::set<std::string> place_pods(std::span<Facts> inputs, const KnownBrokers& roster,
                                 GroupedWarnings& notes) {
  const bool are_ids = std::ranges::all_of(inputs, [&](const Facts& facts) {
    return std::ranges::all_of(facts.log_locations, [&](const LogLocation& location) {
      return location.pod.empty() || roster.all.contains(*location.broker);
    });
  });
  std::set<std::string> pods;
  for (Facts& facts : inputs) {
    const auto is_unplaced = [&](const auto& named) {
      if (named.pod.empty() || (are_ids && roster.all.contains(*named.broker))) return false;
      notes.add(fmt::format("{} has pods whose numbers are not the brokers' ids, so only their "
                            "partitions' sizes are read. Add a `broker` label to the metrics of",
                            facts.source),
                named.pod);
      return true;
    };
    std::erase_if(facts.volumes, is_unplaced);
    for (LogLocation& location : facts.log_locations) {
      if (is_unplaced(location)) {
        location.broker.reset();
      } else if (!location.pod.empty()) {
        pods.insert(location.pod);
        facts.brokers.push_back(
            {.broker = {.id = *location.broker}, .liveness = LivenessEvidence::kMeasured});
      }
    }
  }
  return pods;
}

// A claim named data-[VOLUME-]POOL-NUMBER, where a pool's name starts with its cluster's.
struct NamedClaim {
  Facts* facts = nullptr;
  const Claim* claim = nullptr;
  std::string mount;  // Where Strimzi mounts it.
  bool numbered = false;
  std::string_view pool;
  BrokerId id{};
};

std::optional<NamedClaim> read_name(Facts& facts, const Claim& claim) {
  constexpr std::string_view kData = "data-";
  const std::string_view name = claim.mount.path;
  const auto parts = to_partition_name(name);
  if (!parts || !parts->topic.starts_with(kData)) return std::nullopt;
  std::string_view pool = parts->topic.substr(kData.size());
  const std::size_t hyphen = pool.find('-');
  const bool numbered = hyphen != pool.npos && to_index(pool.substr(0, hyphen));
  if (numbered) pool.remove_prefix(hyphen + 1);
  const std::string_view volume = name.substr(0, parts->topic.size() - pool.size() - 1);
  return NamedClaim{&facts,   &claim, fmt::format("{}{}", kStrimziRoot, volume),
                    numbered, pool,   BrokerId{parts->index}};
}

bool is_no_broker(std::string_view pool) {
  constexpr std::array kOtherRoles{"zookeeper", "connect", "mirrormaker", "mirrormaker2", "-ui"};
  return std::ranges::any_of(kOtherRoles, [&](const char* role) { return pool.ends_with(role); });
}

// How sure it is that a pool runs Kafka. A kubelet reports the claims of other programs too.
enum class KafkaLikelihood { kNone, kLikely, kPlain };

struct Pool {
  std::string name;     // With its namespace.
  std::string cluster;  // The same, up to the first hyphen.
  std::vector<NamedClaim> claims;
  std::set<BrokerId> numbers;
  KafkaLikelihood likeness = KafkaLikelihood::kNone;
  bool on_strimzi = false;   // The brokers' log directories are on these claims.
  bool names_kafka = false;  // Or it has a broker's pod.
};

class ClaimMatcher {
 public:
  ClaimMatcher(const KnownBrokers& roster, std::set<std::string> pods)
      : broker_listing_(roster), pods_(std::move(pods)) {}

  void add(Facts& facts) {
    for (const Claim& claim : facts.claims) {
      const auto named = read_name(facts, claim);
      if (!named || is_no_broker(named->pool)) continue;
      if (facts.claims_of && facts.claims_of != named->id) continue;
      const auto mounts = broker_listing_.strimzi_mounts.find(named->id);
      const bool on_strimzi = mounts != broker_listing_.strimzi_mounts.end();
      if (on_strimzi && !mounts->second.contains(named->mount)) continue;
      const std::string name = fmt::format("{}/{}", claim.name_space, named->pool);
      Pool& pool = pools_[name];
      pool.name = name;
      pool.cluster = name.substr(0, name.find('-', claim.name_space.size()));
      pool.claims.push_back(*named);
      pool.numbers.insert(named->id);
      pool.on_strimzi |= on_strimzi;
      pool.names_kafka |= name.find("kafka") != std::string::npos ||
                          pods_.contains(fmt::format("{}-{}", named->pool, named->id));
      pool.likeness = std::max(pool.likeness, likeness_of(*named, on_strimzi));
    }
  }

  // Gives each broker's claims to their files as volumes, and returns them.
  std::set<const Claim*> match() {
    std::erase_if(pools_,
                  [](const auto& pool) { return pool.second.likeness == KafkaLikelihood::kNone; });
    drop_other_programs();
    std::map<BrokerId, const Pool*> owners;
    for (const KafkaLikelihood likeness : {KafkaLikelihood::kPlain, KafkaLikelihood::kLikely}) {
      for (const auto& [name, pool] : pools_) {
        if (pool.likeness == likeness && numbers_are_ids(pool)) take(pool, owners);
      }
    }
    std::set<const Claim*> matched;
    std::map<std::pair<Facts*, BrokerId>, Volumes> machines;
    for (const auto& [name, pool] : pools_) {
      for (const NamedClaim& named : pool.claims) {
        if (owners[named.id] != &pool) continue;
        Volumes& volumes = machines[{named.facts, named.id}];
        volumes.broker = named.id;
        volumes.line = named.claim->line;
        Mount& mount = volumes.mounts.emplace_back(named.claim->mount);
        if (broker_listing_.strimzi_mounts.contains(named.id)) mount.path = named.mount;
        volumes.chosen.push_back(mount.path);
        matched.insert(named.claim);
      }
    }
    for (auto& [whose, volumes] : machines) whose.first->volumes.push_back(std::move(volumes));
    return matched;
  }

 private:
  // Other programs name their claims as Strimzi does, so a cluster that says Kafka comes first.
  void drop_other_programs() {
    std::set<std::string> of_kafka;
    for (const auto& [name, pool] : pools_) {
      if (pool.names_kafka && numbers_are_ids(pool)) of_kafka.insert(pool.cluster);
    }
    if (of_kafka.empty()) return;
    std::erase_if(pools_,
                  [&](const auto& pool) { return !of_kafka.contains(pool.second.cluster); });
  }

  [[nodiscard]] KafkaLikelihood likeness_of(const NamedClaim& named, bool on_strimzi) const {
    const std::string_view pool = named.pool;
    if (named.numbered || pool.ends_with("kafka") || pool.ends_with("-broker") ||
        pool.ends_with("-brokers") || pods_.contains(fmt::format("{}-{}", pool, named.id))) {
      return KafkaLikelihood::kPlain;
    }
    const bool likely =
        pool.find("kafka") != pool.npos || (on_strimzi && pool.find('-') != pool.npos);
    return likely ? KafkaLikelihood::kLikely : KafkaLikelihood::kNone;
  }

  // They are if the cluster's pools account for every broker. Of fewer claims, as one kubelet has,
  // nothing must speak against it: no number that is not a broker's, or that two pools have.
  [[nodiscard]] bool numbers_are_ids(const Pool& pool) const {
    std::set<BrokerId> numbers;
    bool repeated = false;
    for (const auto& [name, other] : pools_) {
      if (other.cluster != pool.cluster) continue;
      for (const BrokerId id : other.numbers) repeated |= !numbers.insert(id).second;
    }
    if (std::ranges::includes(numbers, broker_listing_.running)) return true;
    return pool.likeness == KafkaLikelihood::kPlain &&
           (pool.on_strimzi ||
            (!repeated && std::ranges::includes(broker_listing_.all, pool.numbers)));
  }

  void take(const Pool& pool, std::map<BrokerId, const Pool*>& owners) const {
    for (const NamedClaim& named : pool.claims) {
      if (!broker_listing_.all.contains(named.id)) continue;
      const Pool* owner = owners.try_emplace(named.id, &pool).first->second;
      if (owner == &pool || owner->likeness != pool.likeness) continue;
      refuse(
          named.facts->source, named.claim->line,
          fmt::format("the file has the metrics of more than one cluster ({} and {}). Filter it.",
                      excerpt(owner->name), excerpt(pool.name)));
    }
  }

  const KnownBrokers& broker_listing_;
  const std::set<std::string> pods_;
  std::map<std::string, Pool> pools_;
};

void report_left_out(Facts& facts, const std::set<const Claim*>& matched) {
  const auto is_left_out = [&](const Claim& claim) {
    return !matched.contains(&claim) && claim.mount.path.find("-zookeeper-") == std::string::npos;
  };
  const auto first = std::ranges::find_if(facts.claims, is_left_out);
  if (first == facts.claims.end() || (facts.claims_of && !facts.volumes.empty())) return;
  const std::string sentence = fmt::format(
      "volume claims such as {} name no broker that the other inputs have, and are left out. If "
      "one is a broker's, give the file as `-i ID:CLAIM=FILE`.",
      first->mount.path);
  if (facts.claims_of && facts.logs.empty()) refuse(facts.source, first->line, sentence);
  facts.warnings.push_back(fmt::format("{}: {}", facts.source, sentence));
}

}  // namespace

void place_kubernetes_names(std::span<Facts> inputs, GroupedWarnings& notes) {
  const auto has_names = [](const Facts& facts) {
    const auto named = [](const auto& each) { return !each.pod.empty(); };
    return !facts.claims.empty() || std::ranges::any_of(facts.log_locations, named) ||
           std::ranges::any_of(facts.volumes, named);
  };
  if (std::ranges::none_of(inputs, has_names)) return;
  const KnownBrokers roster = roster_of(inputs);
  ClaimMatcher matcher(roster, place_pods(inputs, roster, notes));
  for (Facts& facts : inputs) matcher.add(facts);
  const std::set<const Claim*> matched = matcher.match();
  for (Facts& facts : inputs) report_left_out(facts, matched);
}

}  // namespace weir::balancer::input
