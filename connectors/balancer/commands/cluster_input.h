#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/import/input.h"
#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/command.h"

namespace weir::balancer {

inline constexpr Key kInputFlag{
    .name = "input",
    .placeholder = "[ID=]FILE",
    .letter = 'i',
    .repeatable = true,
    .help =
        "A snapshot, saved output of Kafka's tools, broker ID's metrics, or a metrics topic as "
        "kafka://HOST:PORT/TOPIC. All are merged."};

inline constexpr Key kPinsFlag{
    .name = "pins",
    .placeholder = "FILE",
    .help = "Pins as `weir pin list --json` prints them, beside those of a live cluster."};

// --bootstrap-server, for the commands that also take topicmappr's name for it.
inline constexpr Key kKafkaAddrFlag = [] {
  Key key = kBootstrapServerFlag;
  key.alias = "kafkaAddr";
  return key;
}();

// --input, --bootstrap-server, --command-config, --override, --rack and --capacity.
[[nodiscard]] Keys cluster_input_flags();

// The one that those flags name, if any.
[[nodiscard]] std::optional<kafka::Cluster> live_cluster(Invocation& invocation);

// The cluster that those flags describe, normalized. Warnings go to standard error.
[[nodiscard]] Snapshot load_cluster(Invocation& invocation);

// The same, with the history of its sizes if an input has rounds of metrics.
[[nodiscard]] Input load_cluster_with_trends(Invocation& invocation);

// As the last, for a caller that has read any live cluster itself.
[[nodiscard]] Input load_cluster_over(Invocation& invocation, std::optional<Snapshot> live);

// The same for checking a plan, whose facts hold where the flags give none.
[[nodiscard]] Snapshot load_cluster_for(Invocation& invocation, const StatedFacts& recorded);

// Those of --pins.
[[nodiscard]] std::vector<Pin> load_pins_file(const Settings& flags);

// Adds a live cluster's marks and pins, and those of --pins, to the options. Returns a line for
// each mark.
[[nodiscard]] std::vector<std::string> load_marks(Invocation& invocation, const Snapshot& snapshot,
                                                  PlanOptions& options);

// `weir apply ARGUMENTS` for the cluster of these flags, to paste into a shell. The values of
// --override are left out, as they may hold secrets.
[[nodiscard]] std::string apply_command_line(const Settings& flags, std::string_view arguments,
                                             std::string_view command = "apply");

// One line on standard error.
void warn(std::string_view message);

}  // namespace weir::balancer
