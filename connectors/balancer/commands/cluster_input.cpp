#include "connectors/balancer/commands/cluster_input.h"

#include <fmt/format.h>

#include <optional>

#include "config/shell.h"
#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/import/input.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

std::optional<kafka::Cluster> live_cluster(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  if (!flags.given(kKafkaAddrFlag) && !flags.given(kOverrideFlag)) return std::nullopt;
  return kafka::Clusters(invocation.context().settings()).named("default");
}

Snapshot read_cluster(Invocation& invocation) {
  const std::vector<std::string> files = invocation.flags().each(kInputFlag);
  std::optional<Snapshot> live;
  if (const auto cluster = live_cluster(invocation)) {
    kafka::Admin admin(*cluster);
    LiveSnapshot taken = take_live_snapshot(admin, invocation.context().clock().epoch_ms());
    for (const std::string& warning : taken.warnings) warn(warning);
    live = std::move(taken.snapshot);
  } else if (files.empty()) {
    throw InputError("no cluster is given. Name one with --bootstrap-server HOST:PORT or -i FILE.");
  }
  Input input = read_inputs(files, std::move(live));
  for (const std::string& warning : input.warnings) warn(warning);
  return std::move(input.snapshot);
}

}  // namespace

Keys cluster_input_flags() {
  return Keys{kInputFlag, kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag} +
         cluster_fact_keys();
}

Snapshot load_cluster(Invocation& invocation) {
  Snapshot snapshot = read_cluster(invocation);
  for (const auto& warning : apply_cluster_facts(invocation.flags(), snapshot, Basis::kWhatIf))
    warn(warning);
  return snapshot;
}

Snapshot load_cluster_for(Invocation& invocation, const StatedFacts& recorded) {
  const Settings& flags = invocation.flags();
  Snapshot snapshot = read_cluster(invocation);
  for (const auto& [id, rack] : override_stated_facts(recorded, flags).assumed_brokers) {
    if (snapshot.find_broker(id) != nullptr) continue;
    warn(fmt::format("broker {} is only assumed, and must join the cluster before the plan runs.",
                     id));
  }
  const Basis basis = live_cluster(invocation) ? Basis::kLiveCluster : Basis::kWhatIf;
  for (const auto& warning : apply_cluster_facts(flags, snapshot, basis, recorded)) warn(warning);
  return snapshot;
}

std::vector<std::string> load_marks(Invocation& invocation, const Snapshot& snapshot,
                                    PlanOptions& options) {
  if (!live_cluster(invocation) || invocation.flags().boolean(kIgnoreMarks)) return {};
  Context& context = invocation.context();
  const std::int64_t now_ms = context.clock().epoch_ms();
  std::vector<Mark> marks;
  try {
    const auto store = context.store("", StoreAccess::kReadOnly);
    marks = read_marks(*store, snapshot.cluster, now_ms);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("cannot read which brokers are marked as demoted or removed: {}\nTo go on "
                    "without the marks, give --ignore-marks.",
                    error.what()));
  }
  honour_marks(marks, snapshot, options);
  std::vector<std::string> lines;
  for (const Mark& mark : marks) lines.push_back(describe(mark, now_ms));
  return lines;
}

std::string apply_command_line(const Settings& flags, std::string_view arguments) {
  std::string text = fmt::format("weir apply {}", arguments);
  if (flags.given(kBootstrapServerFlag)) {
    text += " --bootstrap-server " + shell_quote(flags.text(kBootstrapServerFlag));
  } else if (!flags.given(kOverrideFlag)) {
    text += " --bootstrap-server HOST:PORT";
  }
  if (flags.given(kCommandConfigFlag)) {
    text += " --command-config " + shell_quote(flags.text(kCommandConfigFlag));
  }
  if (flags.given(kOverrideFlag)) text += " --override ...";
  return text;
}

void warn(std::string_view message) {
  fmt::print(stderr, "weir: warning: {}\n", printable(message));
}

}  // namespace weir::balancer
