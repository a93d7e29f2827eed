#include "connectors/balancer/stream/balancer/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "config/errors.h"
#include "connectors/balancer/formats/plan_keys.h"

namespace weir::balancer {
namespace {

constexpr Key kCluster{.name = "cluster",
                       .help = "The cluster to plan for, where several share the source topic."};
constexpr Key kInterval{.name = "intervalMs",
                        .type = KeyType::kDuration,
                        .fallback = "1m",
                        .min = 1,
                        .help = "The least time between two plannings."};
constexpr Key kWindow{.name = "windowMs",
                      .type = KeyType::kDuration,
                      .fallback = "15m",
                      .min = 1,
                      .help = "Rates are the mean over this long, which is read back at a start."};
constexpr Key kSettle{.name = "settleMs",
                      .type = KeyType::kDuration,
                      .fallback = "10m",
                      .help = "How long to wait after the set of live brokers changes."};
constexpr Key kTrigger{
    .name = "triggerTolerance",
    .type = KeyType::kFraction,
    .max = 2,
    .help =
        "How far from its share a broker must be to cause a plan; twice the tolerance if unset."};
constexpr Key kPlanTtl{.name = "planTtlMs",
                       .type = KeyType::kDuration,
                       .fallback = "24h",
                       .min = 1,
                       .help = "The age at which a plan is void."};
constexpr Key kHealAfter{.name = "healAfterMs",
                         .type = KeyType::kDuration,
                         .min = 1,
                         .help = "Plan as if a broker that is down this long were removed."};

Keys balancer_keys() {
  return Keys{kCluster, kInterval, kWindow, kSettle, kTrigger, kPlanTtl, kHealAfter} + plan_keys();
}

PolicySettings read_policy(const Settings& settings) {
  PolicySettings policy{.options = read_plan_options(settings),
                        .interval = settings.duration(kInterval),
                        .max_age = settings.duration(kMaxAge),
                        .settle = settings.duration(kSettle),
                        .plan_ttl = settings.duration(kPlanTtl)};
  const double tolerance = policy.options.tolerance;
  policy.trigger = settings.given(kTrigger) ? settings.number(kTrigger) : 2 * tolerance;
  if (policy.trigger < tolerance) {
    settings.refuse(kTrigger, fmt::format("it must be at least the tolerance, {:g}%, or a cluster "
                                          "in band would call for a plan",
                                          100 * tolerance));
  }
  if (settings.given(kHealAfter)) policy.heal_after = settings.duration(kHealAfter);
  return policy;
}

}  // namespace

Keys prefixed_balancer_keys() {
  // A row only views its name.
  static std::set<std::string> names;
  static const Keys kRows = [] {
    Keys rows = balancer_keys();
    for (Key& row : rows) {
      row.name = *names.insert(fmt::format("{}{}", kBalancerPrefix, row.name)).first;
      if (row.alias.empty()) continue;
      row.alias = *names.insert(fmt::format("{}{}", kBalancerPrefix, row.alias)).first;
    }
    return rows;
  }();
  return kRows;
}

BalancerSettings read_balancer_settings(const Properties& defaults, const Properties& metadata) {
  const Keys keys = balancer_keys();
  if (const auto unknown = Settings(metadata, kBalancerPrefix).unknown(keys); !unknown.empty()) {
    throw InputError(fmt::format("{}", fmt::join(unknown, " ")));
  }
  const Settings settings(overlay(defaults, metadata), kBalancerPrefix);
  settings.check(keys);
  return {.policy = read_policy(settings),
          .cluster = settings.text(kCluster),
          .window = settings.duration(kWindow),
          .ignore_marks = settings.boolean(kIgnoreMarks),
          .given = settings};
}

Properties balancer_defaults(const Settings& connector_settings) {
  connector_settings.check(prefixed_balancer_keys());
  Properties defaults;
  for (const auto& [name, value] : connector_settings.family({.name = "balancer.*"})) {
    defaults.emplace(fmt::format("{}{}", kBalancerPrefix, name), value);
  }
  (void)read_balancer_settings(defaults, {});
  return defaults;
}

}  // namespace weir::balancer
