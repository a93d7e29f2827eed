#include "connectors/balancer/executor/settings.h"

#include "connectors/balancer/execution/execution_keys.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/formats/prefixed_keys.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kSettingPrefix = "executor.";

constexpr Key kMode{.name = "mode",
                    .type = KeyType::kChoice,
                    .fallback = "manual",
                    .choices = "manual,auto",
                    .help =
                        "Whether each plan waits for approval. Even in auto, the plan after a "
                        "rejection, a cancel or a rollback does, unless it heals, and so does any "
                        "after the state was lost."};
constexpr Key kBalancer{.name = "balancer",
                        .help = "The balancer whose plans to run, where several share the topic."};

constexpr Key kCluster{
    .name = "cluster",
    .help = "The id of the one cluster that it may change; by default the plan topic's."};

Keys executor_keys() {
  return Keys{kMode, kBalancer, kCluster} + execution_keys() + cluster_fact_keys();
}

}  // namespace

Keys prefixed_executor_keys() { return with_prefix(kSettingPrefix, executor_keys()); }

ExecutorSettings read_executor_settings(const Properties& defaults, const Properties& metadata) {
  const Settings settings = read_prefixed(kSettingPrefix, executor_keys(), defaults, metadata);
  Snapshot no_brokers;
  apply_cluster_facts(settings, no_brokers);  // Only this parses the racks.
  return {.automatic = settings.text(kMode) == "auto",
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
