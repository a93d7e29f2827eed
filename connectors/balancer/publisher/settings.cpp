#include "connectors/balancer/publisher/settings.h"

#include <fmt/format.h>

#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/formats/prefixed_keys.h"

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
constexpr Key kSnooze{
    .name = "snoozeMs",
    .type = KeyType::kDuration,
    .help =
        "How long to wait before replacing a plan that was rejected, cancelled or left "
        "unfinished; ten times intervalMs if unset."};
constexpr Key kHealAfter{.name = "healAfterMs",
                         .type = KeyType::kDuration,
                         .min = 1,
                         .help = "Plan as if a broker that is down this long were removed."};

Keys balancer_keys() {
  return Keys{kCluster, kInterval, kWindow, kSettle, kTrigger, kPlanTtl, kSnooze, kHealAfter} +
         plan_keys();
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
  policy.snooze = settings.given(kSnooze) ? settings.duration(kSnooze) : 10 * policy.interval;
  if (settings.given(kHealAfter)) policy.heal_after = settings.duration(kHealAfter);
  return policy;
}

}  // namespace

Keys prefixed_balancer_keys() { return with_prefix(kBalancerPrefix, balancer_keys()); }

BalancerSettings read_balancer_settings(const Properties& defaults, const Properties& metadata) {
  const Settings settings = read_prefixed(kBalancerPrefix, balancer_keys(), defaults, metadata);
  return {.policy = read_policy(settings),
          .cluster = settings.text(kCluster),
          .window = settings.duration(kWindow),
          .ignore_marks = settings.boolean(kIgnoreMarks),
          .given = settings};
}

Properties balancer_defaults(const Settings& connector_settings) {
  Properties defaults = prefixed_defaults(kBalancerPrefix, balancer_keys(), connector_settings);
  (void)read_balancer_settings(defaults, {});
  return defaults;
}

}  // namespace weir::balancer
