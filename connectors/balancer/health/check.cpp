#include "connectors/balancer/health/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/health/rules.h"

namespace weir::balancer {

std::vector<std::string> read_ignored_findings(const Settings& settings, const Key& key) {
  std::vector<std::string> ignored = settings.list(key);
  for (const std::string& id : ignored) {
    const std::string rule = id.substr(0, id.find(':'));
    if (std::ranges::count(kHealthRules, rule) > 0) continue;
    settings.refuse(key,
                    fmt::format("there is no rule {}.{}", json_quote(rule),
                                did_you_mean(rule, {kHealthRules.begin(), kHealthRules.end()})));
  }
  return ignored;
}

ClusterHealth check_health(const HealthFacts& facts, const std::vector<std::string>& ignored) {
  checking::Check check{facts};
  checking::check_replicas(check);
  checking::check_brokers(check);
  checking::check_topics(check);
  checking::check_moves(check);
  checking::check_groups(check);
  checking::check_roll(check);
  for (const HealthFinding& finding : facts.found_elsewhere) check.add(finding);

  ClusterHealth health{.cluster = facts.snapshot.cluster,
                       .taken_at_ms = facts.snapshot.taken_at_ms,
                       .counts = check.counts};
  std::ranges::stable_sort(check.findings, {}, &HealthFinding::level);
  for (HealthFinding& finding : check.findings) {
    std::string id = finding.id();
    if (std::ranges::count(ignored, id) + std::ranges::count(ignored, finding.rule) > 0) {
      health.ignored.push_back(std::move(id));
    } else {
      health.findings.push_back(std::move(finding));
    }
  }
  return health;
}

}  // namespace weir::balancer
