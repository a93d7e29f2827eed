#include "connectors/balancer/resilience/resilience.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"
#include "connectors/balancer/resilience/advice.h"
#include "connectors/balancer/resilience/exposure.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

Safety quorum_without(const SiteCounts& voters, const std::string& site) {
  if (voters.empty()) return Safety::kUnknown;
  const std::int64_t left = total(voters) - (voters.contains(site) ? voters.at(site) : 0);
  return 2 * left > total(voters) ? Safety::kSafe : Safety::kLost;
}

// The sites that a split can cut off from the quorum. If every split breaks it, all of them.
std::vector<std::string> split_sites(const SiteCounts& brokers, const SiteCounts& voters) {
  std::int32_t fewest = brokers.begin()->second;
  for (const auto& [site, count] : brokers) fewest = std::min(fewest, count);
  std::vector<std::string> all;
  std::vector<std::string> qualified;
  for (const auto& [site, count] : brokers) {
    all.push_back(site);
    if (voters.empty() ? count == fewest : quorum_without(voters, site) == Safety::kSafe) {
      qualified.push_back(site);
    }
  }
  return qualified.empty() ? all : qualified;
}

// Voters may be given for a rack within a site, and a site without its slash.
SiteCounts by_site(const SiteCounts& voters, const SiteCounts& brokers) {
  SiteCounts sums;
  for (const auto& [place, count] : voters) {
    std::string name = place;
    for (const auto& [site, size] : brokers) {
      if (!brokers.contains(place) && (lies_in(place, site) || site == "/" + place)) name = site;
    }
    sums[name] += count;
  }
  return sums;
}

// Turns exposures into scenarios. `topics` is empty for a design, which lists no partitions.
class ScenarioBuilder {
 public:
  ScenarioBuilder(const Exposures& exposures, const SiteCounts& voters,
                  const std::vector<Topic>& topics)
      : exposures_(exposures),
        placed_voters_(voters),
        voters_(by_site(voters, exposures.site_brokers)),
        topics_(topics) {}

  std::vector<Scenario> scenarios() const {
    std::vector<Scenario> all{any_broker()};
    if (exposures_.sites.size() > 1) all.push_back(split());
    SiteCounts sites = exposures_.site_brokers;
    if (!sites.empty()) sites.insert(voters_.begin(), voters_.end());
    for (const auto& [site, count] : sites) all.push_back(at_site(Failure::kSite, site, {site}));
    for (const auto& [rack, exposure] : exposures_.racks) {
      Scenario& scenario = all.emplace_back(worst_of({&exposure}));
      scenario.failure = Failure::kRack;
      scenario.site = rack;
      scenario.quorum = quorum_without_rack(rack);
    }
    return all;
  }

 private:
  Scenario any_broker() const {
    std::vector<const Exposure*> brokers;
    for (const Exposure& broker : exposures_.brokers) brokers.push_back(&broker);
    Scenario scenario = worst_of(brokers);
    scenario.failure = Failure::kBroker;
    scenario.quorum = voters_.empty() ? Safety::kUnknown : Safety::kSafe;
    return scenario;
  }

  // Of voters that are given for its site, the rack may have any number.
  Safety quorum_without_rack(const std::string& rack) const {
    SiteCounts voters;
    bool is_vague = false;
    for (const auto& [place, count] : placed_voters_) {
      voters[lies_in(rack, place) ? rack : place] += count;
      is_vague |= place != rack && lies_in(rack, place);
    }
    const Safety worst = quorum_without(voters, rack);
    if (worst != Safety::kLost || !is_vague) return worst;
    return quorum_without(placed_voters_, rack) == Safety::kLost ? worst : Safety::kUnknown;
  }

  Scenario split() const {
    const std::vector<std::string> sites = split_sites(exposures_.site_brokers, voters_);
    const auto harm = [&](const std::string& site) {
      const PartitionCounts& counts = exposures_.sites.at(site).counts;
      return std::tuple(counts.available(), counts.data(), counts.unwritable, counts.lossy);
    };
    return at_site(Failure::kSplit, *std::ranges::max_element(sites, {}, harm), sites);
  }

  Scenario at_site(Failure failure, const std::string& named,
                   const std::vector<std::string>& sites) const {
    std::vector<const Exposure*> cases;
    for (const std::string& site : sites) {
      if (exposures_.sites.contains(site)) cases.push_back(&exposures_.sites.at(site));
    }
    Scenario scenario = worst_of(cases);
    scenario.failure = failure;
    scenario.site = named;
    scenario.quorum = quorum_without(voters_, named);
    return scenario;
  }

  Scenario worst_of(std::vector<const Exposure*> cases) const {
    cases.push_back(&exposures_.current);
    Scenario scenario;
    for (const Exposure* exposure : cases) {
      scenario.available = std::max(scenario.available, exposure->counts.available());
      scenario.data = std::max(scenario.data, exposure->counts.data());
    }
    scenario.unwritable = by_topic(cases, &Exposure::unwritable);
    scenario.can_lose_data = by_topic(cases, &Exposure::lossy);
    scenario.stops_commits =
        topics_.empty()
            ? scenario.available != Availability::kAll
            : std::ranges::count(scenario.unwritable, kOffsetsTopic, &TopicPartitions::topic) > 0;
    return scenario;
  }

  std::vector<TopicPartitions> by_topic(const std::vector<const Exposure*>& cases,
                                        std::vector<PartitionRef> Exposure::* list) const {
    std::vector<PartitionRef> refs;
    for (const Exposure* exposure : cases) {
      refs.insert(refs.end(), (exposure->*list).begin(), (exposure->*list).end());
    }
    std::ranges::sort(refs);
    refs.erase(std::unique(refs.begin(), refs.end()), refs.end());
    std::vector<TopicPartitions> topics;
    for (const PartitionRef ref : refs) {
      const std::string& name = topics_[ref.topic].name;
      if (topics.empty() || topics.back().topic != name) topics.push_back({.topic = name});
      topics.back().partitions.push_back(ref.index);
    }
    return topics;
  }

  const Exposures& exposures_;
  const SiteCounts& placed_voters_;  // By site or by rack, as given.
  const SiteCounts voters_;
  const std::vector<Topic>& topics_;
};

void check_racks(const Snapshot& cluster, const Exposures& exposures) {
  BrokerList rackless;
  for (const Broker& broker : cluster.brokers) {
    if (broker.alive && broker.rack.empty()) rackless.push_back(broker.id);
  }
  if (rackless.empty() || exposures.sites.empty()) return;
  throw InputError(fmt::format(
      "only some brokers have a rack, so the sites are not known. Give the rack of {} with "
      "--rack ID=RACK,...",
      fmt::join(rackless, ", ")));
}

// How many of the partitions in `after` are not in `before`.
std::int64_t newly_listed(const std::vector<TopicPartitions>& before,
                          const std::vector<TopicPartitions>& after) {
  std::int64_t count = 0;
  for (const TopicPartitions& topic : after) {
    const auto old = std::ranges::lower_bound(before, topic.topic, {}, &TopicPartitions::topic);
    const bool known = old != before.end() && old->topic == topic.topic;
    count += std::ranges::count_if(topic.partitions, [&](std::int32_t index) {
      return !known || !std::ranges::binary_search(old->partitions, index);
    });
  }
  return count;
}

}  // namespace

std::int64_t total(const SiteCounts& counts) {
  std::int64_t sum = 0;
  for (const auto& [site, count] : counts) sum += count;
  return sum;
}

Resilience assess(const Design& design, const SiteCounts& voters) {
  if (design.replication_factor > total(design.brokers)) {
    throw InputError(
        fmt::format("a replication factor of {} needs as many brokers; the layout has {}",
                    design.replication_factor, total(design.brokers)));
  }
  if (design.min_isr > design.replication_factor) {
    throw InputError(fmt::format("a min ISR of {} needs as many replicas; the design has {}",
                                 design.min_isr, design.replication_factor));
  }
  Resilience resilience{.scenarios = ScenarioBuilder(exposures_of(design), voters, {}).scenarios()};
  resilience.notes = advise(design, voters, resilience.scenarios);
  return resilience;
}

Resilience assess(const Snapshot& cluster, const SiteCounts& voters, const std::vector<Pin>& pins) {
  const Exposures exposures = exposures_of(cluster);
  check_racks(cluster, exposures);
  Resilience resilience{.scenarios =
                            ScenarioBuilder(exposures, voters, cluster.topics).scenarios()};
  resilience.notes = advise(cluster, exposures.site_brokers,
                            by_site(voters, exposures.site_brokers), pins, resilience.scenarios);
  return resilience;
}

std::string describe(const Scenario& scenario) {
  if (scenario.failure == Failure::kBroker) return "any one broker fails";
  if (scenario.failure == Failure::kSplit) return "a split cuts off " + scenario.site;
  return scenario.site + " is dead";
}

std::vector<std::string> resilience_warnings(const Snapshot& before, const Snapshot& after) {
  const std::vector<Scenario> old =
      ScenarioBuilder(exposures_of(before), {}, before.topics).scenarios();
  std::vector<std::string> warnings;
  for (const Scenario& now : ScenarioBuilder(exposures_of(after), {}, after.topics).scenarios()) {
    const auto was = std::ranges::find_if(old, [&](const Scenario& scenario) {
      return scenario.failure == now.failure && scenario.site == now.site;
    });
    // A split does to the data what losing the site does, so it would repeat the warning.
    if (was == old.end() || now.failure == Failure::kSplit) continue;
    const auto warn = [&](std::vector<TopicPartitions> Scenario::* list, std::string_view harm) {
      if (const std::int64_t count = newly_listed((*was).*list, now.*list); count > 0) {
        warnings.push_back(fmt::format("After this plan, if {}, {} {} that would not today.",
                                       describe(now), count_of(count, "partition"), harm));
      }
    };
    warn(&Scenario::unwritable, "would refuse writes");
    warn(&Scenario::can_lose_data, "could lose acknowledged data");
  }
  return warnings;
}

}  // namespace weir::balancer
