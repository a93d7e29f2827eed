#include <fmt/format.h>

#include <algorithm>

#include "config/files.h"
#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/reports/resilience_report.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::int32_t kMostInSite = 100'000;

constexpr Key kLayout{.name = "layout",
                      .type = KeyType::kList,
                      .placeholder = "SITE=BROKERS,...",
                      .help = "Judge a design with this many brokers in each site, not a cluster."};
constexpr Key kReplicationFactor{.name = "replicationFactor",
                                 .type = KeyType::kInteger,
                                 .min = 1,
                                 .max = 1'000,
                                 .help = "The design's replicas of each partition."};
constexpr Key kMinIsr{
    .name = "minIsr",
    .type = KeyType::kInteger,
    .min = 1,
    .max = 1'000,
    .help = "The design's min.insync.replicas; for a cluster, that of topics where it is unknown."};
constexpr Key kQuorum{.name = "quorum",
                      .type = KeyType::kList,
                      .placeholder = "SITE=VOTERS,...",
                      .help = "The ZooKeeper or KRaft voters in each site."};
constexpr Key kRequire{.name = "require",
                       .type = KeyType::kList,
                       .choices = "no-data-loss,available",
                       .help = "Exit with 3 unless these are known to hold after every failure."};
constexpr Key kFailures{.name = "failures",
                        .type = KeyType::kList,
                        .fallback = "broker,split,site,rack",
                        .choices = "broker,split,site,rack",
                        .help = "The kinds of failure to judge."};

SiteCounts read_sites(const Settings& flags, const Key& key, std::int32_t fewest) {
  SiteCounts sites;
  for (const std::string& item : flags.list(key)) {
    const std::size_t equals = item.rfind('=');
    const std::string site(trim(item.substr(0, equals)));
    const auto count = to_integer(trim(item.substr(equals + 1)));
    if (equals == std::string::npos || site.empty() || !count || *count < fewest ||
        *count > kMostInSite) {
      flags.refuse(key,
                   fmt::format("each item is a site and a count from {}, such as dc1=2", fewest));
    }
    if (!sites.emplace(site, *count).second) flags.refuse(key, site + " is listed twice");
  }
  std::erase_if(sites, [](const auto& site) { return site.second == 0; });
  if (flags.given(key) && sites.empty()) flags.refuse(key, "it needs a site, such as dc1=2");
  return sites;
}

Resilience assess_design(const Settings& flags, const SiteCounts& voters) {
  for (const Key& key : cluster_input_flags() + Keys{kPinsFlag}) {
    if (flags.given(key)) {
      throw InputError(fmt::format("--layout describes a design and {} a cluster. Give one of them",
                                   flags.spelling(key)));
    }
  }
  for (const Key& key : {kReplicationFactor, kMinIsr}) {
    if (!flags.given(key)) flags.refuse(key, "a design needs it");
  }
  const Design design{
      .brokers = read_sites(flags, kLayout, 1),
      .replication_factor = static_cast<std::int32_t>(flags.integer(kReplicationFactor)),
      .min_isr = static_cast<std::int32_t>(flags.integer(kMinIsr))};
  return assess(design, voters);
}

Resilience assess_cluster(Invocation& invocation, const SiteCounts& voters) {
  const Settings& flags = invocation.flags();
  if (flags.given(kReplicationFactor)) {
    flags.refuse(kReplicationFactor, "it is for a design; add --layout, or leave it out");
  }
  Snapshot cluster = load_cluster(invocation);
  if (cluster.topics.empty()) throw InputError("the cluster has no partitions to judge");
  for (Topic& topic : cluster.topics) {
    if (!topic.min_isr && flags.given(kMinIsr)) topic.min_isr = flags.integer(kMinIsr);
  }
  PlanOptions stored;
  try {
    (void)load_marks(invocation, cluster, stored);
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    // Only the notes need the pins, so the verdict needs no access to the state topic.
    const std::string_view cause = error.what();
    warn(cause.substr(0, cause.rfind('\n')));
  }
  for (const std::string& doubt : doubts_about(stored.pins, cluster)) warn(doubt);
  return assess(cluster, voters, stored.pins);
}

void keep_chosen_failures(const Settings& flags, std::vector<Scenario>& scenarios) {
  const std::vector<std::string> chosen = flags.list(kFailures);
  std::erase_if(scenarios, [&](const Scenario& scenario) {
    return std::ranges::count(chosen, name_of(scenario.failure)) == 0;
  });
  if (scenarios.empty()) {
    flags.refuse(kFailures,
                 "no such failure can be judged: a site needs racks, a split two sites, and a rack "
                 "a site with several");
  }
}

std::vector<std::string> broken_requirements(const Settings& flags,
                                             const std::vector<Scenario>& scenarios) {
  std::vector<std::string> broken;
  for (const std::string& requirement : flags.list(kRequire)) {
    for (const Scenario& s : scenarios) {
      const bool holds = requirement == "available"
                             ? s.available == Availability::kAll && s.quorum != Safety::kLost
                             : s.data == Safety::kSafe;
      if (!holds) broken.push_back(fmt::format("{} does not hold if {}", requirement, describe(s)));
    }
  }
  return broken;
}

ExitStatus run(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const SiteCounts voters = read_sites(flags, kQuorum, 0);
  const bool design = flags.given(kLayout);
  Resilience resilience =
      design ? assess_design(flags, voters) : assess_cluster(invocation, voters);
  keep_chosen_failures(flags, resilience.scenarios);
  write_file(
      "-", flags.boolean(kJsonFlag) ? to_json(resilience, !design) : resilience_report(resilience));
  const std::vector<std::string> broken = broken_requirements(flags, resilience.scenarios);
  for (const std::string& line : broken) fmt::print(stderr, "weir: {}\n", printable(line));
  return broken.empty() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

}  // namespace

void add_resilience_command(Registry& registry) {
  registry.add_command(
      {.name = "resilience",
       .summary = "Say what survives the failure of a broker or a site, in a cluster or a design.",
       .example = "weir resilience --layout dc1=2,dc2=2 --replication-factor 4 --min-isr 3",
       .flags = cluster_input_flags() + Keys{kLayout, kReplicationFactor, kMinIsr, kQuorum,
                                             kRequire, kFailures, kPinsFlag, kJsonFlag},
       .run = run});
}

}  // namespace weir::balancer
