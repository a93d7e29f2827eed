#include "connectors/balancer/resilience/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"
#include "connectors/balancer/resilience/exposure.h"

namespace weir::balancer {
namespace {

using Notes = std::vector<std::string>;

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kShown = 10;
  const std::ptrdiff_t hidden = std::max<std::ptrdiff_t>(0, std::ssize(names) - kShown);
  return fmt::format("{}{}", fmt::join(names.begin(), names.end() - hidden, ", "),
                     hidden > 0 ? fmt::format(" and {} more", hidden) : "");
}

std::vector<std::string> describe_if(const std::vector<Scenario>& scenarios, auto applies) {
  std::vector<std::string> descriptions;
  for (const Scenario& scenario : scenarios) {
    if (applies(scenario)) descriptions.push_back(describe(scenario));
  }
  return descriptions;
}

void note_assumptions(Notes& notes) {
  notes.emplace_back(
      "This assumes acks=all and no forced recovery. Lowering min.insync.replicas, an unclean "
      "election or rebuilding the quorum during an outage can each lose acknowledged data.");
}

void note_quorum(const SiteCounts& brokers, const SiteCounts& voters,
                 const std::vector<Scenario>& scenarios, Notes& notes) {
  const auto lost = describe_if(scenarios, [](const auto& s) { return s.quorum == Safety::kLost; });
  if (!lost.empty()) {
    notes.push_back(fmt::format(
        "The quorum is lost if {}. No leader can be elected until you rebuild it by hand: stop the "
        "lost voters for good, then promote a ZooKeeper observer, or restart the surviving KRaft "
        "controllers as a smaller quorum. Voters in three sites avoid this.",
        fmt::join(lost, ", or ")));
  }
  const auto largest = std::ranges::max_element(brokers, {}, &SiteCounts::value_type::second);
  for (const auto& [site, count] : voters) {
    const std::int32_t own = brokers.contains(site) ? brokers.at(site) : 0;
    if (own == 0) notes.push_back(fmt::format("{} has voters and no brokers.", site));
    if (2 * std::int64_t{count} <= total(voters) || largest == brokers.end() ||
        largest->second <= own) {
      continue;
    }
    notes.push_back(fmt::format(
        "The quorum's majority is in the wrong site: {0} has it, but {1} has more brokers. A split "
        "cuts off the larger side, and losing either site stops the cluster. Move it to {1}.",
        site, largest->first));
  }
}

// `crowded` is the most replicas of one partition that each site holds.
void note_two_sites(std::int32_t replicas, const SiteCounts& crowded, Notes& notes) {
  std::int32_t most = 0;
  for (const auto& [site, count] : crowded) most = std::max(most, count);
  if (most >= replicas) {
    notes.push_back(
        fmt::format("At replication factor {}, a partition can be wholly in one site, so no "
                    "min.insync.replicas puts its data in two.",
                    replicas));
    return;
  }
  const std::int32_t min_isr = most + 1;
  std::vector<std::string> fatal;
  for (const auto& [site, count] : crowded) {
    if (replicas - count < min_isr) fatal.push_back(site);
  }
  std::string cost = "and writes still survive the loss of any one site";
  if (!fatal.empty()) {
    cost = fmt::format("but then writes stop when {} is lost", fmt::join(fatal, " or "));
  }
  if (min_isr == replicas) cost = "but then writes stop when any one replica is lost";
  notes.push_back(fmt::format(
      "At replication factor {}, min.insync.replicas={} puts every acknowledged record in two "
      "sites, {}.",
      replicas, min_isr, cost));
}

// Notes the topics that pins keep in one site of several, and tells which they are.
std::vector<bool> note_pins(const Snapshot& cluster, const std::vector<Pin>& pins, Notes& notes) {
  const std::vector<std::string_view> sites = sites_of(cluster.brokers);
  const auto sites_among = [&](const std::vector<bool>& brokers) {
    std::set<std::string_view> found;
    for (std::size_t at = 0; at < sites.size(); ++at) {
      if (brokers[at] && !sites[at].empty()) found.insert(sites[at]);
    }
    return found;
  };
  std::vector<bool> confined(cluster.topics.size());
  if (sites_among(std::vector<bool>(sites.size(), true)).size() < 2) return confined;
  const PinLookup lookup(pins, cluster.brokers);
  std::map<std::string, std::vector<std::string>> topics;  // By what is said of them.
  for (std::size_t at = 0; at < cluster.topics.size(); ++at) {
    const Allowance* allowed = lookup.find(cluster.topics[at].name);
    if (allowed == nullptr) continue;
    const std::set<std::string_view> holding = sites_among(allowed->holds);
    const std::set<std::string_view> leading = sites_among(allowed->leads);
    confined[at] = holding.size() == 1;
    if (confined[at]) {
      topics[fmt::format("Pins keep these topics in {}, so no plan or setting lets them survive "
                         "its loss",
                         *holding.begin())]
          .push_back(cluster.topics[at].name);
    } else if (leading.size() == 1) {
      topics[fmt::format("Pins keep the leaders of these topics in {}. If it is lost, Kafka elects "
                         "replicas elsewhere all the same",
                         *leading.begin())]
          .push_back(cluster.topics[at].name);
    }
  }
  for (const auto& [what, names] : topics)
    notes.push_back(fmt::format("{}: {}.", what, some_of(names)));
  return confined;
}

std::map<std::int32_t, SiteCounts> crowding_by_replication_factor(
    const Snapshot& cluster, const std::vector<bool>& left_out) {
  const std::vector<std::string_view> sites = sites_of(cluster.brokers);
  const auto site_of = [&](BrokerId id) {
    return sites[cluster.find_broker(id) - cluster.brokers.data()];
  };
  std::map<std::int32_t, SiteCounts> crowding;
  for (const Topic& topic : cluster.topics) {
    if (left_out[&topic - cluster.topics.data()]) continue;
    for (const Partition& partition : topic.partitions) {
      const BrokerList replicas = counted_replicas(topic, partition);
      for (const BrokerId id : replicas) {
        if (site_of(id).empty()) continue;
        const auto here = std::ranges::count(replicas, site_of(id), site_of);
        std::int32_t& most =
            crowding[static_cast<std::int32_t>(replicas.size())][std::string(site_of(id))];
        most = std::max(most, static_cast<std::int32_t>(here));
      }
    }
  }
  return crowding;
}

void note_failed_disks(const Snapshot& cluster, Notes& notes) {
  std::int64_t lost = 0;
  std::set<BrokerId> brokers;
  for (const Topic& topic : cluster.topics) {
    for (const Partition& partition : topic.partitions) {
      lost += std::ssize(partition.offline);
      brokers.insert(partition.offline.begin(), partition.offline.end());
    }
  }
  if (lost == 0) return;
  notes.push_back(fmt::format("Every row also counts the {} on a failed disk of broker {} as lost.",
                              count_of(lost, "replica"), fmt::join(brokers, ", ")));
}

void note_topics(const Snapshot& cluster, Notes& notes) {
  const auto note = [&](std::string_view what, auto applies) {
    std::vector<std::string> names;
    for (const Topic& topic : cluster.topics) {
      if (applies(topic)) names.push_back(topic.name);
    }
    if (!names.empty()) notes.push_back(fmt::format("{}: {}.", what, some_of(names)));
  };
  note("These topics allow unclean elections, which can lose data whatever the table says",
       [](const Topic& topic) { return topic.unclean_election; });
  note("These topics have observers, which no row counts, as they take no part until promoted",
       [](const Topic& topic) { return topic.observers > 0; });
  note("min.insync.replicas is unknown for these topics; --min-isr supplies it",
       [](const Topic& topic) { return !topic.min_isr; });
  note(
      "These topics have fewer replicas than min.insync.replicas. Current Kafka lowers it to their "
      "replica count, as this report does; older versions refuse every write with acks=all",
      [](const Topic& topic) {
        return std::ranges::any_of(topic.partitions, [&](const Partition& partition) {
          return std::ssize(partition.replicas) < topic.min_isr.value_or(0);
        });
      });
}

}  // namespace

Notes advise(const Design& design, const SiteCounts& voters,
             const std::vector<Scenario>& scenarios) {
  Notes notes;
  note_assumptions(notes);
  note_quorum(design.brokers, voters, scenarios, notes);
  const auto stopped = describe_if(scenarios, [](const auto& s) { return s.stops_commits; });
  if (!stopped.empty()) {
    notes.push_back(fmt::format(
        "With these settings on __consumer_offsets too, consumer groups cannot commit if {}.",
        fmt::join(stopped, ", or ")));
  }
  SiteCounts crowded;
  std::set<std::int32_t> sizes;
  for (const auto& [site, range] : replica_ranges(design)) {
    crowded[site] = range.most;
    sizes.insert(design.brokers.at(site));
  }
  note_two_sites(design.replication_factor, crowded, notes);
  if (sizes.size() > 1 && design.replication_factor > std::ssize(design.brokers) + 1) {
    notes.emplace_back(
        "Replicas are spread over the sites as KRaft does it. Under ZooKeeper a larger site can "
        "get more of them, so check such a cluster itself.");
  }
  return notes;
}

Notes advise(const Snapshot& cluster, const SiteCounts& brokers, const SiteCounts& voters,
             const std::vector<Pin>& pins, const std::vector<Scenario>& scenarios) {
  Notes notes;
  note_assumptions(notes);
  if (brokers.empty()) {
    notes.emplace_back("No broker has a rack, so no site is judged; --rack supplies them.");
  }
  std::vector<std::string> down;
  for (const Broker& broker : cluster.brokers) {
    if (!broker.alive) down.push_back(fmt::format("{}", broker.id));
  }
  if (!down.empty()) {
    notes.push_back(fmt::format("Every row also counts the {} down now as lost: {}.",
                                count_of(std::ssize(down), "broker"), some_of(down)));
  }
  note_failed_disks(cluster, notes);
  note_quorum(brokers, voters, scenarios, notes);
  const auto stopped = describe_if(scenarios, [](const auto& s) { return s.stops_commits; });
  if (!stopped.empty()) {
    notes.push_back(fmt::format(
        "Consumer groups cannot commit if {}, because __consumer_offsets is then not writable.",
        fmt::join(stopped, ", or ")));
  }
  if (const Topic* offsets = cluster.find_topic(kOffsetsTopic); !offsets || !offsets->min_isr) {
    notes.push_back(fmt::format(
        "The input lacks {}__consumer_offsets, so consumer groups may be unable to commit in rows "
        "that do not say so.",
        offsets ? "min.insync.replicas of " : ""));
  }
  const std::vector<bool> confined = note_pins(cluster, pins, notes);
  for (const auto& [replicas, crowded] : crowding_by_replication_factor(cluster, confined)) {
    note_two_sites(replicas, crowded, notes);
  }
  note_topics(cluster, notes);
  return notes;
}

}  // namespace weir::balancer
