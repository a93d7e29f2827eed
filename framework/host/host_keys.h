#pragma once

#include "framework/api/state_keys.h"
#include "weir/settings.h"

namespace weir {

inline constexpr int kMostTasks = 1024;  // Of one datastream; each may be a thread.

inline constexpr Key kClusterNameKey{
    .name = "coordinator.cluster",
    .fallback = "weir",
    .help = "The name under which the host keeps its datastreams."};
inline constexpr Key kDefaultTransportKey{
    .name = "coordinator.defaultTransportProviderName",
    .help = "The transport of a datastream that names none; by default the first."};
inline constexpr Key kRetryIntervalKey{
    .name = "coordinator.retryIntervalMs",
    .type = KeyType::kDuration,
    .fallback = "1000",
    .min = 10,
    .max = 3'600'000,
    .help =
        "The first wait after a datastream's set-up or task fails; it doubles up to 8 times "
        "this."};
inline constexpr Key kConnectorNamesKey{.name = "connectorNames",
                                        .type = KeyType::kList,
                                        .help = "The connectors to run; by default all."};
inline constexpr Key kTransportNamesKey{.name = "transportProviderNames",
                                        .type = KeyType::kList,
                                        .help = "The transports to offer; by default all."};
inline constexpr Key kSerdeNamesKey{.name = "serdeNames",
                                    .type = KeyType::kList,
                                    .help = "Serdes to offer besides those of the plugins."};
inline constexpr Key kPluginPathKey{
    .name = "plugin.path", .type = KeyType::kList, .help = "More plugins, or folders of plugins."};
inline constexpr Key kStoreMethodKey{.name = "persisted.data.backing.method",
                                     .fallback = "kafka",
                                     .help = "Where state is kept: kafka, or memory to keep none."};
inline constexpr Key kLogLevelKey{.name = "logLevel",
                                  .type = KeyType::kChoice,
                                  .fallback = "info",
                                  .choices = "debug,info,warning,error",
                                  .help = "The least important messages to log."};

// Under connector.<name>., transportProvider.<name>. and serde.<name>.

inline constexpr Key kTypeKey{.name = "type", .help = "What it is; by default its name."};
inline constexpr Key kFactoryClassKey{.name = "factoryClassName",
                                      .help = "Brooklin's form of `type`: a Java class."};

// Under connector.<name>.

inline constexpr Key kDaemonIntervalKey{.name = "daemonThreadIntervalInSeconds",
                                        .type = KeyType::kInteger,
                                        .fallback = "300",
                                        .min = 1,
                                        .max = 2'147'483'647,
                                        .help = "Seconds between checks for hung tasks."};
inline constexpr Key kHungThresholdKey{
    .name = "nonGoodStateThresholdMs",
    .type = KeyType::kDuration,
    .fallback = "600000",
    .min = 60'000,
    .help = "A task whose step has not returned for this long is hung."};
inline constexpr Key kKillTimeoutKey{
    .name = "taskKillTimeoutMs",
    .type = KeyType::kDuration,
    .fallback = "75000",
    .min = 100,
    .help = "How long a task may take to stop before it is left behind."};
inline constexpr Key kStrategyKey{
    .name = "assignmentStrategyFactory",
    .help = "Brooklin's strategy class. Only LoadbalancingStrategyFactory changes the task count."};
inline constexpr Key kMaxTasksKey{
    .name = "strategy.maxTasks",
    .type = KeyType::kInteger,
    .fallback = "0",
    .min = -1,
    .max = kMostTasks,
    .help = "Tasks of a datastream that has no maxTasks; 0 is one for each host."};
inline constexpr Key kOverPartitioningKey{.name = "strategy.overPartitioningFactor",
                                          .type = KeyType::kInteger,
                                          .fallback = "2",
                                          .min = 1,
                                          .max = kMostTasks,
                                          .help = "Load balancing: tasks for each host."};
inline constexpr Key kTasksPerDatastreamKey{.name = "strategy.TasksPerDatastream",
                                            .type = KeyType::kInteger,
                                            .fallback = "-1",
                                            .min = -1,
                                            .max = kMostTasks,
                                            .help = "Load balancing: the fewest tasks."};

// In a datastream's metadata.

inline constexpr Key kOwnerKey{.name = "owner", .help = "Who to ask about it. Required."};
inline constexpr Key kStreamTasksKey{.name = "maxTasks",
                                     .type = KeyType::kInteger,
                                     .fallback = "0",
                                     .min = -1,
                                     .max = kMostTasks,
                                     .help = "Its number of tasks; 0 leaves it to the connector."};
inline constexpr Key kTaskPrefixKey{.name = "system.taskPrefix",
                                    .help = "The start of its tasks' names; by default its name."};
inline constexpr Key kTimeToLiveKey{.name = "system.ttl.ms",
                                    .type = KeyType::kDuration,
                                    .fallback = "0",
                                    .help = "Deletes it this long after its creation; 0 never."};

[[nodiscard]] inline Keys host_keys() {
  return {kClusterNameKey,    kDefaultTransportKey, kRetryIntervalKey,
          kConnectorNamesKey, kTransportNamesKey,   kSerdeNamesKey,
          kPluginPathKey,     kStoreMethodKey,      kLogLevelKey};
}

// What the host reads of every datastream's metadata.
[[nodiscard]] inline Keys stream_keys() {
  return {kOwnerKey, kStreamTasksKey, kTimeToLiveKey, kTaskPrefixKey, kCreatedKey};
}

// What the host reads of every connector's settings.
[[nodiscard]] inline Keys supervision_keys() {
  return {kDaemonIntervalKey, kHungThresholdKey,    kKillTimeoutKey,       kStrategyKey,
          kMaxTasksKey,       kOverPartitioningKey, kTasksPerDatastreamKey};
}

}  // namespace weir
