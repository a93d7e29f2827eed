#include "connectors/balancer/executor/settings.h"

#include <algorithm>

#include "connectors/balancer/execution/execution_keys.h"
#include "connectors/balancer/executor/maintenance_window.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/formats/prefixed_keys.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kSettingPrefix = "executor.";

constexpr Key kMode{.name = "mode",
                    .type = KeyType::kChoice,
                    .fallback = "manual",
                    .choices = "manual,heal,auto",
                    .help =
                        "Which plans run without approval: none, those that heal, or all. Even "
                        "in auto, the plan after a rejection, a cancel or a rollback waits unless "
                        "it heals, and so does any after the state was lost."};
constexpr Key kWindow{
    .name = "window",
    .help =
        "When plans may run without approval, such as `Mon-Fri 22:00-06:00; Sat,Sun "
        "Europe/Berlin`; by default at any time."};
constexpr Key kBytesPerDay{
    .name = "maxBytesPerDay",
    .type = KeyType::kSize,
    .help =
        "The most that plans which begin without approval may copy in any 24 hours; by "
        "default there is no limit."};
constexpr Key kBalancer{.name = "balancer",
                        .help = "The balancer whose plans to run, where several share the topic."};

constexpr Key kCluster{
    .name = "cluster",
    .help = "The id of the one cluster that it may change; by default the plan topic's."};

Keys executor_keys() {
  return Keys{kMode, kWindow, kBytesPerDay, kBalancer, kCluster} + execution_keys() +
         cluster_fact_keys();
}

Unattended read_unattended(const Settings& settings) {
  const auto* const mode = std::ranges::find(kExecutorModeNames, settings.text(kMode));
  Unattended unattended{.mode = static_cast<ExecutorMode>(mode - kExecutorModeNames.begin())};
  if (settings.given(kBytesPerDay)) unattended.bytes_per_day = settings.integer(kBytesPerDay);
  try {
    const std::string window = settings.text(kWindow);
    if (!window.empty()) unattended.window = std::make_shared<MaintenanceWindow>(window);
  } catch (const InputError& error) {
    settings.refuse(kWindow, error.what());
  }
  return unattended;
}

}  // namespace

Keys prefixed_executor_keys() { return with_prefix(kSettingPrefix, executor_keys()); }

ExecutorSettings read_executor_settings(const Properties& defaults, const Properties& metadata) {
  const Settings settings = read_prefixed(kSettingPrefix, executor_keys(), defaults, metadata);
  Snapshot no_brokers;
  apply_cluster_facts(settings, no_brokers);  // Only this parses the racks.
  return {.unattended = read_unattended(settings),
          .balancer = settings.text(kBalancer),
          .cluster = settings.text(kCluster),
          .execution = read_execution_settings(settings),
          .given = settings};
}

Properties executor_defaults(const Settings& connector_settings) {
  Properties defaults = prefixed_defaults(kSettingPrefix, executor_keys(), connector_settings);
  (void)read_executor_settings(defaults, {});
  return defaults;
}

}  // namespace weir::balancer
