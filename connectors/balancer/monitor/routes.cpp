#include <fmt/format.h>

#include "connectors/balancer/cluster/stop_facts.h"
#include "connectors/balancer/monitor/monitor.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr int kNoSuchMonitor = 404;

constexpr Key kAskedBrokers{.name = "brokers",
                            .type = KeyType::kIdList,
                            .help = "The brokers or controllers to stop together."};
constexpr Key kAskedRacks{.name = "rack",
                          .type = KeyType::kList,
                          .help = "Judge all brokers of these racks or sites, with any `brokers`."};
constexpr Key kAskedDowntime{
    .name = "allowDowntime",
    .type = KeyType::kBoolean,
    .help = "Pass partitions and controllers that are too few to spare any one."};

constexpr std::string_view kSampleReport =
    R"({"datastream":"monitor","state":"current","cluster":"q1Sh-9_ISia_zwGINzRvyQ",)"
    R"("takenAtMs":1767225900000,"status":"warn","counts":{"brokers":3,"brokersDown":0,)"
    R"("topics":4,"partitions":60,"replicas":180,"unavailable":0,"underMinIsr":0,"atMinIsr":0,)"
    R"("underReplicated":0,"reassigning":0},"findings":[{"id":"slow-broker:3",)"
    R"("rule":"slow-broker","subject":"3","level":"warn","cause":"Broker 3 is slow. ...",)"
    R"("fix":"...","command":"weir plan ...","brokers":[3],"topics":[],"partitionCount":0,)"
    R"("partitions":[],"sinceMs":1767225600000}],"ignored":[],"judgedAtMs":1767225900000,)"
    R"("brokers":[{"id":3,"roundTripMs":402,"okToStop":"yes","why":""}],)"
    R"("racks":[{"rack":"c","okToStop":"yes","why":""}]})";
constexpr std::string_view kSampleVerdict =
    R"({"brokers":[1,4],"answer":"yes","blockers":[],"allowed":[],"unknowns":[],"down":[]})";

struct RequestedMonitor {
  Datastream stream;
  const MonitorConnector& connector;
};

RequestedMonitor requested_monitor(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  std::optional<Datastream> stream = host.datastream(name);
  if (!stream) {
    throw HttpError(kNoSuchMonitor,
                    fmt::format("there is no datastream {:?}. GET /datastream lists them.", name));
  }
  const auto* connector = dynamic_cast<MonitorConnector*>(host.connector(stream->connector_name));
  if (connector == nullptr) {
    throw HttpError(kNoSuchMonitor,
                    fmt::format("datastream {} is not a monitor: its connector is {}.", name,
                                stream->connector_name));
  }
  return {std::move(*stream), *connector};
}

Response get_report(const Request& request, const HostView& host) {
  const auto [stream, connector] = requested_monitor(request, host);
  if (stream.status != DatastreamStatus::kReady &&
      stream.status != DatastreamStatus::kInitializing) {
    return {.body = to_json(blind_report(MonitorState::kStopped), stream.name)};
  }
  for (const TaskView& task : host.tasks(stream.connector_name)) {
    const auto* report = dynamic_cast<const MonitorReport*>(task.status.get());
    if (task.datastream != stream.name || report == nullptr) continue;
    // A process that has just woken may get here before the task does.
    if (connector.clock().now() < report->valid_until)
      return {.body = to_json(*report, stream.name)};
    return {.body = to_json(blind_report(MonitorState::kStale), stream.name)};
  }
  return {.body = to_json(blind_report(MonitorState::kStarting), stream.name)};
}

Response get_ok_to_stop(const Request& request, const HostView& host) {
  const auto [stream, connector] = requested_monitor(request, host);
  Properties parameters = request.parameters;
  parameters.erase("datastream");
  const Settings query(parameters);
  const auto unknown = query.unknown({kAskedBrokers, kAskedRacks, kAskedDowntime});
  if (!unknown.empty()) throw InputError(unknown.front());
  BrokerSet brokers;
  for (const std::int32_t id : query.ids(kAskedBrokers)) brokers.insert(BrokerId{id});
  const std::vector<std::string> racks = query.list(kAskedRacks);
  const bool allow_downtime = query.boolean(kAskedDowntime);
  if (brokers.empty() && racks.empty()) {
    throw InputError("name what to stop. Add ?brokers=1,4 or ?rack=a.");
  }

  kafka::Admin admin(connector.deployment(stream).cluster);
  const StopFacts facts = ask_stop_facts(admin, connector.clock().epoch_ms());
  for (const std::string& rack : racks) brokers.merge(brokers_in_rack(facts.snapshot, rack));
  return {.body = to_json(StopJudge(facts).judge(brokers, allow_downtime))};
}

}  // namespace

std::vector<Route> monitor_routes() {
  return {{.method = "GET",
           .path = "/monitor/{datastream}",
           .help = "The findings of the last check, as `weir check --json` has them, and each "
                   "broker's and rack's ok-to-stop of about that time.",
           .sample_reply = kSampleReport,
           .forwarded = true,
           .handle = get_report},
          {.method = "GET",
           .path = "/monitor/{datastream}/ok-to-stop",
           .help = "Asks the cluster now whether these brokers can be stopped together. The status "
                   "is 200 whatever the `answer`, or 503 if the cluster cannot be reached.",
           .parameters = {kAskedBrokers, kAskedRacks, kAskedDowntime},
           .sample_reply = kSampleVerdict,
           .blocking = true,
           .handle = get_ok_to_stop}};
}

}  // namespace weir::balancer
