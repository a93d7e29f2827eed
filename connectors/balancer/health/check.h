#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/health/facts.h"
#include "connectors/balancer/health/finding.h"
#include "weir/settings.h"

namespace weir::balancer {

inline constexpr Key kIgnoreFindingsKey{
    .name = "ignore",
    .type = KeyType::kList,
    .placeholder = "ID,...",
    .repeatable = true,
    .help = "Findings to leave out: ids such as group-retention:billing, or whole rules."};

// The value of a row such as that one. Throws InputError for a rule that does not exist.
[[nodiscard]] std::vector<std::string> read_ignored_findings(const Settings& settings,
                                                             const Key& key = kIgnoreFindingsKey);

// Applies every rule. Pure: the time is that of the snapshot.
[[nodiscard]] ClusterHealth check_health(const HealthFacts& facts,
                                         const std::vector<std::string>& ignored = {});

}  // namespace weir::balancer
