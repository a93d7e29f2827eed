#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/publisher/balancer.h"
#include "connectors/balancer/reports/resilience_report.h"
#include "connectors/balancer/state/pins.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;
constexpr int kCannotBeKept = 409;
constexpr Millis kFirstRoundTimeout = 5s;

constexpr Key kAction{.name = "action",
                      .type = KeyType::kChoice,
                      .choices = "demote,remove,restore",
                      .help = "What to do with the broker."};
constexpr Key kPinnedTopic{.name = "topic", .help = "A topic's name, or a whole-name pattern."};
constexpr Key kDir{.name = "dir",
                   .placeholder = "PATH",
                   .help = "Remove or restore only this log directory of the broker."};

constexpr std::string_view kSamplePlan = R"({"version": 1,
  "partitions": [{"topic": "orders", "partition": 0, "replicas": [4, 2, 3], "from": [1, 2, 3],
                  "bytes": 70000000000, "reason": "disk"}],
  "plan": {"formatVersion": 1, "id": "9f2c41d07ab35e88", "cluster": "prod", "datastream": "prod",
           "sequence": 3, "createdAtMs": 1767225600000, "moves": 1, "leaderChanges": 1,
           "bytesMoved": 70000000000, "bytesLowerBound": 66500000000, "unmet": []}})";
constexpr std::string_view kSampleSnapshot = R"({"version": 1, "cluster": "prod",
  "takenAtMs": 1767225600000,
  "brokers": [{"id": 1, "rack": "a", "alive": true, "capacityBytes": 4000000000000,
               "freeBytes": 900000000000}],
  "topics": [{"name": "orders", "minIsr": 1,
              "partitions": [{"partition": 0, "replicas": [1], "sizeBytes": 70000000000}]}]})";
constexpr std::string_view kSampleResilience =
    R"({"scenarios":[{"failure":"site","site":"a","available":"some","noDataLoss":true,)"
    R"("quorum":"unknown","stopsCommits":false,"unwritable":[{"topic":"orders","partitions":[0]}],)"
    R"("canLoseData":[]}],"notes":["This assumes acks=all and no forced recovery."]})";
constexpr std::string_view kSampleMarks =
    R"([{"id": 4, "mark": "demoted", "sinceMs": 1767225600000, "untilMs": 1767232800000}])";
constexpr std::string_view kSamplePins =
    R"({"version": 1, "pins": [{"topic": "orders", "brokers": [1, 2, 3]}]})";

// The balancer that a request names.
struct Target {
  Deployment deployment;
  std::shared_ptr<const BalancerState> state;  // Null unless it runs on this host.

  [[noreturn]] void lacks(std::string_view what) const {
    throw HttpError(kNotFound,
                    fmt::format("balancer {} has no {} yet: {}", deployment.name(), what,
                                state ? state->waiting_for() : "it is not running on this host"));
  }

  [[nodiscard]] const Snapshot* round() const { return state ? state->round.get() : nullptr; }

  [[nodiscard]] std::optional<std::string> cluster_id() const {
    if (round() != nullptr) return round()->cluster;
    if (!deployment.settings.cluster.empty()) return deployment.settings.cluster;
    return deployment.open_journal().read_liveness().cluster;
  }
};

Target target_of(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  const std::optional<Datastream> stream = host.datastream(name);
  if (!stream) {
    throw HttpError(kNotFound,
                    fmt::format("there is no datastream {:?}. GET /datastream lists them.", name));
  }
  auto* connector = dynamic_cast<BalancerConnector*>(host.connector(stream->connector_name));
  if (connector == nullptr) {
    throw HttpError(kNotFound, fmt::format("datastream {} is not a balancer: its connector is {}.",
                                           name, stream->connector_name));
  }
  Target target{.deployment = connector->deployment(*stream)};
  for (const TaskView& task : host.tasks(stream->connector_name)) {
    if (task.datastream == name) target.state = BalancerConnector::state_of(task);
  }
  return target;
}

// A script may mark a broker straight after it has deployed the balancer, whose first round is then
// a moment away.
std::pair<Target, std::string> target_and_cluster(const Request& request, const HostView& host) {
  for (Millis waited{};; waited += 100ms) {
    Target target = target_of(request, host);
    if (auto cluster = target.cluster_id()) return {std::move(target), std::move(*cluster)};
    if (waited >= kFirstRoundTimeout) {
      target.lacks("cluster to keep marks for (set balancer.cluster to name it)");
    }
    std::this_thread::sleep_for(100ms);
  }
}

Response get_plan(const Request& request, const HostView& host) {
  const Target target = target_of(request, host);
  const bool knows =
      target.state && (target.state->publisher_status.plan ||
                       target.state->publisher_status.decision.phase != Phase::kStarting);
  const auto last = knows ? target.state->publisher_status.plan
                          : target.deployment.open_journal().read_plan().plan;
  if (!last) target.lacks("plan");
  return {.body = to_json(last->plan, last->publication)};
}

Response get_snapshot(const Request& request, const HostView& host) {
  const Target target = target_of(request, host);
  if (target.round() == nullptr) target.lacks("snapshot");
  return {.body = to_json(*target.round())};
}

Response get_resilience(const Request& request, const HostView& host) {
  const Target target = target_of(request, host);
  if (target.round() == nullptr || target.round()->topics.empty()) {
    target.lacks("partitions to judge");
  }
  const std::vector<Pin>& pins = target.state->publisher_status.pins;
  return {.body = to_json(assess(*target.round(), {}, pins), /*with_partitions=*/true)};
}

std::shared_ptr<PersistedMap> store_to_read(const Target& target, const std::string& cluster) {
  auto store = target.deployment.managed_cluster(cluster).store;
  try {
    store->sync();
  } catch (const RetriableError& error) {
    // Once the state topic is deleted, this host's copy of the marks and pins is the only one.
    log::warning(fmt::format("{}: answering with the marks and pins last read: {}",
                             target.deployment.name(), error.what()));
  }
  return store;
}

Response get_brokers(const Request& request, const HostView& host) {
  const auto [target, cluster] = target_and_cluster(request, host);
  const auto store = store_to_read(target, cluster);
  return {.body =
              to_json(read_marks(*store, cluster, target.deployment.context.clock().epoch_ms()))};
}

Response get_pins(const Request& request, const HostView& host) {
  const auto [target, cluster] = target_and_cluster(request, host);
  return {.body = to_json(read_pins(*store_to_read(target, cluster), cluster))};
}

Response change_pin(const Request& request, const HostView& host) {
  const bool drops = request.method == "DELETE";
  Properties given = request.parameters;
  given.erase("datastream");
  const Settings parameters(given);
  const auto unknown = parameters.unknown(Keys{kPinnedTopic} + (drops ? Keys{} : pin_keys()));
  if (!unknown.empty()) throw InputError(fmt::format("{}", fmt::join(unknown, " ")));
  const std::string topic = parameters.text(kPinnedTopic);
  if (topic.empty()) parameters.refuse(kPinnedTopic, "add ?topic=NAME, or a pattern");
  const std::vector<Pin> pins =
      drops ? std::vector<Pin>{} : std::vector{pin_from(topic, parameters)};

  const auto [target, cluster] = target_and_cluster(request, host);
  const auto store = target.deployment.managed_cluster(cluster).store;
  store->sync();
  const std::string refusal =
      drops ? drop_pins(*store, cluster, {topic}) : set_pins(*store, cluster, pins, target.round());
  if (!refusal.empty()) throw HttpError(drops ? kNotFound : kCannotBeKept, refusal);
  return {.body = to_json(read_pins(*store, cluster))};
}

Settings marking_parameters(Properties parameters) {
  parameters.erase("datastream");
  parameters.erase("id");
  const Settings settings(parameters);
  if (!settings.given(kAction)) settings.refuse(kAction, "add ?action=demote, remove or restore");
  const bool restoring = settings.text(kAction) == "restore";
  const auto unknown =
      settings.unknown(Keys{kAction, kDir} + (restoring ? Keys{} : mark_lifetime_keys()));
  if (!unknown.empty()) throw InputError(fmt::format("{}", fmt::join(unknown, " ")));
  if (settings.given(kDir) && (settings.text(kDir).empty() || settings.text(kAction) == "demote")) {
    settings.refuse(kDir, "give a directory's path, with the action remove or restore");
  }
  return settings;
}

Response post_broker(const Request& request, const HostView& host) {
  const BrokerId id = parse_marked_broker(request.parameters.at("id"));
  const Settings parameters = marking_parameters(request.parameters);
  const std::string action = parameters.text(kAction);
  const std::optional<Millis> lifetime = read_mark_lifetime(parameters);
  const auto [target, cluster] = target_and_cluster(request, host);
  if (action != "restore" && target.round() != nullptr &&
      target.round()->find_broker(id) == nullptr) {
    throw HttpError(kNotFound,
                    fmt::format("the metrics of cluster {} show no broker {}. `weir broker {} {}` "
                                "marks one that is not there.",
                                cluster, id, action, id));
  }
  BrokerSet brokers;
  DirSet dirs;
  if (!parameters.given(kDir)) {
    brokers = {id};
  } else {
    dirs = {parse_broker_dir(fmt::format("{}:{}", id, parameters.text(kDir)))};
    if (action == "remove" && target.round() != nullptr) {
      const std::string why = why_unknown(*dirs.begin(), *target.round());
      if (!why.empty()) throw HttpError(kNotFound, why + ".");
    }
  }

  const auto store = target.deployment.managed_cluster(cluster).store;
  const std::int64_t now_ms = target.deployment.context.clock().epoch_ms();
  store->sync();
  if (action == "restore") {
    restore_brokers(*store, cluster, brokers, now_ms, dirs);
  } else if (action == "remove") {
    mark_removed(*store, cluster, brokers, dirs, lifetime, now_ms);
  } else {
    mark_brokers(*store, cluster, brokers, MarkKind::kDemoted, lifetime, now_ms);
  }
  return {.body = to_json(read_marks(*store, cluster, now_ms))};
}

}  // namespace

// All of them block: a large plan or snapshot takes a while to write out.
std::vector<Route> balancer_routes() {
  return {{.method = "GET",
           .path = "/balancer/{datastream}/plan",
           .help = "The latest plan, whole; 404 with the reason before there is one.",
           .sample_reply = kSamplePlan,
           .blocking = true,
           .forwarded = true,
           .handle = get_plan},
          {.method = "GET",
           .path = "/balancer/{datastream}/snapshot",
           .help = "The cluster as the latest complete round of metrics shows it.",
           .sample_reply = kSampleSnapshot,
           .blocking = true,
           .forwarded = true,
           .handle = get_snapshot},
          {.method = "GET",
           .path = "/balancer/{datastream}/resilience",
           .help = "What survives each failure in that snapshot, as `weir resilience --json` says.",
           .sample_reply = kSampleResilience,
           .blocking = true,
           .forwarded = true,
           .handle = get_resilience},
          {.method = "GET",
           .path = "/balancer/{datastream}/brokers",
           .help = "The demoted and removed brokers; as last read, if the state topic cannot be.",
           .sample_reply = kSampleMarks,
           .blocking = true,
           .forwarded = true,
           .handle = get_brokers},
          {.method = "POST",
           .path = "/balancer/{datastream}/brokers/{id}",
           .help = "Marks a broker, or clears its marks; 404 for one that the metrics do not show.",
           .parameters = Keys{kAction, kDir} + mark_lifetime_keys(),
           .sample_reply = kSampleMarks,
           .blocking = true,
           .forwarded = true,
           .handle = post_broker},
          {.method = "GET",
           .path = "/balancer/{datastream}/pins",
           .help = "The cluster's pins; as last read, if the state topic cannot be.",
           .sample_reply = kSamplePins,
           .blocking = true,
           .forwarded = true,
           .handle = get_pins},
          {.method = "POST",
           .path = "/balancer/{datastream}/pins",
           .help = "Sets the pin of a name or pattern; 409 if the cluster could not keep it.",
           .parameters = Keys{kPinnedTopic} + pin_keys(),
           .sample_reply = kSamplePins,
           .blocking = true,
           .forwarded = true,
           .handle = change_pin},
          {.method = "DELETE",
           .path = "/balancer/{datastream}/pins",
           .help = "Drops the pin of a name or pattern; 404 if it has none.",
           .parameters = {kPinnedTopic},
           .sample_reply = kSamplePins,
           .blocking = true,
           .forwarded = true,
           .handle = change_pin}};
}

}  // namespace weir::balancer
