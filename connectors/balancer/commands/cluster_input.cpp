#include "connectors/balancer/commands/cluster_input.h"

#include <fmt/format.h>

#include <optional>

#include "config/files.h"
#include "config/shell.h"
#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/cluster/metrics_reader.h"
#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

bool names_topic(const std::string& input) {
  return input.starts_with("kafka://") || input.starts_with("kafkassl://");
}

MetricsTopic metrics_topic(Invocation& invocation, const std::string& input) {
  const std::string flag = invocation.flags().spelling(kInputFlag);
  const kafka::ConnectionString where = kafka::parse_connection_string(input, flag);
  kafka::check_topic_name(where.topic, flag);
  return {kafka::Clusters(invocation.context().settings()).resolve(where), where.topic};
}

Input read_cluster(Invocation& invocation, bool for_trends = false,
                   std::optional<Snapshot> live = {}) {
  std::vector<std::string> files = invocation.flags().each(kInputFlag);
  if (const auto cluster = live ? std::nullopt : live_cluster(invocation)) {
    kafka::Admin admin(*cluster);
    LiveSnapshot taken = take_live_snapshot(admin, invocation.context().clock().epoch_ms());
    for (const std::string& warning : taken.warnings) warn(warning);
    live = std::move(taken.snapshot);
  } else if (!live && files.empty()) {
    throw InputError("no cluster is given. Name one with --bootstrap-server HOST:PORT or -i FILE.");
  }
  std::map<std::string, Measurements> topics;
  for (const std::string& input : files) {
    if (!names_topic(input)) continue;
    topics[input] =
        measure_from(metrics_topic(invocation, input), invocation.context().clock().epoch_ms(),
                     live ? live->cluster : "", for_trends);
    // The live cluster's time would hide how old the rates are.
    const Millis age{
        live ? live->taken_at_ms.value_or(0) - topics[input].snapshot.taken_at_ms.value_or(0) : 0};
    if (age > kUsualRateWindow)
      warn(fmt::format("the newest round of {} is {} old. Check what writes it.", input,
                       format_duration(age)));
  }
  std::erase_if(files, names_topic);
  Input input = read_inputs(files, std::move(live), std::move(topics));
  for (const std::string& warning : input.warnings) warn(warning);
  return input;
}

Input with_stated_facts(const Settings& flags, Input input) {
  for (const auto& warning : apply_cluster_facts(flags, input.snapshot, Basis::kWhatIf))
    warn(warning);
  return input;
}

}  // namespace

std::optional<kafka::Cluster> live_cluster(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  if (!flags.given(kKafkaAddrFlag) && !flags.given(kOverrideFlag)) return std::nullopt;
  return kafka::Clusters(invocation.context().settings()).named("default");
}

Keys cluster_input_flags() {
  return Keys{kInputFlag, kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag} +
         cluster_fact_keys();
}

Snapshot load_cluster(Invocation& invocation) {
  return with_stated_facts(invocation.flags(), read_cluster(invocation)).snapshot;
}

Input load_cluster_with_trends(Invocation& invocation) {
  return load_cluster_over(invocation, std::nullopt);
}

Input load_cluster_over(Invocation& invocation, std::optional<Snapshot> live) {
  return with_stated_facts(invocation.flags(),
                           read_cluster(invocation, /*for_trends=*/true, std::move(live)));
}

Snapshot load_cluster_for(Invocation& invocation, const StatedFacts& recorded) {
  const Settings& flags = invocation.flags();
  Snapshot snapshot = read_cluster(invocation).snapshot;
  for (const auto& [id, rack] : override_stated_facts(recorded, flags).assumed_brokers) {
    if (snapshot.find_broker(id) != nullptr) continue;
    warn(fmt::format("broker {} is only assumed, and must join the cluster before the plan runs.",
                     id));
  }
  const Basis basis = live_cluster(invocation) ? Basis::kLiveCluster : Basis::kWhatIf;
  for (const auto& warning : apply_cluster_facts(flags, snapshot, basis, recorded)) warn(warning);
  return snapshot;
}

std::vector<Pin> load_pins_file(const Settings& flags) {
  if (!flags.given(kPinsFlag)) return {};
  const std::string path = flags.text(kPinsFlag);
  if (path.empty()) flags.refuse(kPinsFlag, "give a file's name");
  const std::string source = path == "-" ? "standard input" : path;
  return parse_pins(decode_text(read_file(path), source), source);
}

std::vector<std::string> load_marks(Invocation& invocation, const Snapshot& snapshot,
                                    PlanOptions& options) {
  add_pins(options.pins, load_pins_file(invocation.flags()));
  if (!live_cluster(invocation) || invocation.flags().boolean(kIgnoreMarks)) return {};
  Context& context = invocation.context();
  const std::int64_t now_ms = context.clock().epoch_ms();
  std::vector<Mark> marks;
  try {
    const auto store = context.store("", StoreAccess::kReadOnly);
    marks = read_marks(*store, snapshot.cluster, now_ms);
    add_pins(options.pins, read_pins(*store, snapshot.cluster));
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format(
        "cannot read which brokers are marked and which topics are pinned: {}\nTo go on "
        "without the marks and pins, give --ignore-marks.",
        error.what()));
  }
  honour_marks(marks, snapshot, options);
  std::vector<std::string> lines;
  for (const Mark& mark : marks) lines.push_back(describe(mark, now_ms));
  return lines;
}

std::string apply_command_line(const Settings& flags, std::string_view arguments,
                               std::string_view command) {
  std::string text = fmt::format("weir {} {}", command, arguments);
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
