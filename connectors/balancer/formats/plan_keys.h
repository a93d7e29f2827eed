#pragma once

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"
#include "weir/settings.h"

// The planner's settings. The flags of `weir plan` and a balancer's `balancer.*` keys are these
// same rows.
namespace weir::balancer {

inline constexpr Key kMaxAge{.name = "maxAge",
                             .type = KeyType::kDuration,
                             .fallback = "60m",
                             .min = 1,
                             .help = "The age beyond which metrics are too old to plan from."};
inline constexpr Key kMaxDisk{
    .name = "maxDisk",
    .type = KeyType::kFraction,
    .fallback = "85%",
    .min = 0.01,
    .max = 1,
    .help = "No arrival may fill a broker or a log directory beyond this."};
inline constexpr Key kIgnoreMarks{
    .name = "ignoreMarks",
    .type = KeyType::kBoolean,
    .help = "Do not read the marks and pins that a live cluster has stored."};

// --rack and --capacity: what the user knows of the brokers and the data does not say.
[[nodiscard]] Keys cluster_fact_keys();

// The rows that say what is allowed, which is all that the verifier needs.
[[nodiscard]] Keys rule_keys();

// All the rows, those above included.
[[nodiscard]] Keys plan_keys();

[[nodiscard]] PlanOptions read_plan_options(const Settings& settings);

// Throws InputError if `removeDirs` names a directory that the cluster does not show.
void require_named_dirs(const Settings& settings, const Snapshot& snapshot);

// `stated`, with each rack and each other fact that the settings give in place of its own.
[[nodiscard]] StatedFacts override_stated_facts(StatedFacts stated, const Settings& settings);

// `options`, with each value that the settings give in place of its own.
[[nodiscard]] PlanOptions override_plan_options(PlanOptions options, const Settings& settings);

// Whether apply_cluster_facts has anything to apply.
[[nodiscard]] bool has_cluster_facts(const Settings& settings);
[[nodiscard]] bool gives_capacity(const Settings& settings);

// Applies --rack, --capacity and --assume-brokers to a normalized snapshot: those given, over those
// that a plan has `recorded`. Returns warnings.
std::vector<std::string> apply_cluster_facts(const Settings& settings, Snapshot& snapshot,
                                             Basis basis = Basis::kLiveCluster,
                                             StatedFacts recorded = {});

}  // namespace weir::balancer
