#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "diag/diag_merge.h"
#include "diag/json_splice.h"
#include "diag/overview.h"
#include "diag/peers.h"
#include "diag/restli.h"
#include "diag/route_reference.h"
#include "diag/routes.h"
#include "diag/uri.h"
#include "framework/host/json.h"
#include "weir/errors.h"

namespace weir {
namespace {

// How the caller wants /diag's answers.
struct ReplyFormat {
  bool all_hosts = false;
  bool as_json = false;
};

ReplyFormat reply_format_of(const Request& request) {
  const std::string query = value_of(request.parameters, "q");
  if (query != "status" && query != "allStatus") throw InputError("q must be status or allStatus.");
  const std::string format = value_of(request.parameters, "format");
  if (!format.empty() && format != "json") throw InputError("format must be json, or left out.");
  return {.all_hosts = query == "allStatus", .as_json = !format.empty()};
}

struct Answers {
  std::vector<std::string> payloads;  // One for each element of the reply.
  Properties failures;                // Why a host has not answered, by instance.
};

Response envelope(const Host& host, const Assignment& assignment, ReplyFormat form,
                  const Answers& answers) {
  std::vector<std::string> failures;
  for (const auto& [instance, cause] : answers.failures) {
    failures.push_back(fmt::format("{}={}", assignment.name_of(*assignment.find(instance)), cause));
  }
  const bool whole = failures.empty();
  const std::string errors =
      whole && !form.all_hosts ? "" : fmt::format("{{{}}}", fmt::join(failures, ", "));
  const std::string name = host.host_name();
  std::vector<std::string> elements;
  for (const std::string& payload : answers.payloads) {
    elements.push_back(splice_object({{"succeeded", json_text(whole)},
                                      {"status", form.as_json ? payload : json_text(payload)},
                                      {"instanceName", json_text(name)},
                                      {"errorMessages", json_text(errors)}}));
  }
  const Json paging{{"count", 10}, {"start", 0}, {"links", Json::array()}};
  return {.body =
              splice_object({{"elements", splice_array(elements)}, {"paging", json_text(paging)}})};
}

// Under q=status too it covers all hosts, since one host's share says little of a datastream.
Answers overview(const Host& host, const Assignment& assignment, const Peers* peers,
                 bool for_peer) {
  Overview overview(host, assignment);
  Properties failures;
  if (peers != nullptr) {
    const Request question{.method = "GET",
                           .path = std::string(kDiagPath),
                           .parameters = {{"q", "status"}, {"format", "json"}}};
    failures = peers->ask_all(
        assignment, "", question,
        [&](const Member& from, const std::string& body) { overview.add_reply(from, body); });
  }
  for (const auto& [instance, cause] : failures)
    overview.add_unreachable(*assignment.find(instance), cause);
  return {overview.payloads(for_peer), std::move(failures)};
}

const HostedConnector& connector_in(const Host& host, const Request& request) {
  if (to_lower(value_of(request.parameters, "type")) != "connector") {
    throw InputError("type must be connector.");
  }
  const std::string scope = value_of(request.parameters, "scope");
  const auto found = host.connectors().find(scope);
  if (found != host.connectors().end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : host.connectors()) names.push_back(entry.first);
  throw InputError("scope: " + no_such("connector", scope, names));
}

// The datastream that the subquery's parameters name, or else the request's own.
std::string datastream_in(const Request& request, std::string_view subquery_parameters) {
  for (const auto& pair : split_list(subquery_parameters, '&')) {
    const std::size_t equals = pair.find('=');
    const std::string name = to_lower(pair.substr(0, equals));
    if (equals != std::string::npos && (name == "datastream" || name == "datastreamname")) {
      return percent_decode(pair.substr(equals + 1));
    }
  }
  const std::string name = value_of(request.parameters, "datastream");
  return name.empty() ? value_of(request.parameters, "datastreamName") : name;
}

std::vector<TaskView> tasks_for(const Host& host, const HostedConnector& connector,
                                const DiagQuery& query, const std::string& name) {
  if (name.empty()) {
    if (!query.per_datastream) return host.tasks(connector.name);
    throw InputError(
        fmt::format("content: {0} needs a datastream, as in {0}?datastream=NAME.", query.name));
  }
  const Datastream stream = host.datastreams().get(name);
  if (stream.connector_name != connector.name) {
    throw HttpError(
        404, fmt::format("The datastream '{}' is not of the connector {}. Use scope={}.", name,
                         connector.name, stream.connector_name));
  }
  std::vector<TaskView> tasks;
  for (TaskReport& report : host.reports(name)) {
    if (report.connector == connector.name) tasks.push_back(std::move(report.view));
  }
  if (tasks.empty() && query.per_datastream) {
    tasks.push_back({.datastream = name, .status = std::make_shared<TaskStatus>()});
  }
  return tasks;
}

struct Subquery {
  const HostedConnector& connector;
  const DiagQuery& query;
  std::string datastream;
};

Subquery subquery_in(const Host& host, const Request& request) {
  const HostedConnector& connector = connector_in(host, request);
  std::string content = value_of(request.parameters, "content");
  if (content.starts_with('/')) content.erase(0, 1);
  const std::size_t mark = std::min(content.find('?'), content.size());
  const std::string name = to_lower(content.substr(0, mark));
  const auto query =
      std::find_if(connector.queries.begin(), connector.queries.end(),
                   [&](const DiagQuery& each) { return to_lower(each.name) == name; });
  if (query == connector.queries.end()) {
    throw InputError("content: " + no_such("subquery", name, names_of(connector.queries)));
  }
  return {connector, *query, datastream_in(request, content.erase(0, mark + 1))};
}

// The host to pass a q=status to, when it is about a datastream of which this one has nothing.
const Member* forwarding_target(const Host& host, const Assignment& assignment,
                                const Subquery& asked) {
  if (!asked.query.per_datastream && !asked.connector.strategy.singleton) return nullptr;
  const Member* self = assignment.find(host.instance_name());
  if (self != nullptr && has_task_of(self->tasks, asked.datastream)) return nullptr;
  return assignment.runner(asked.datastream);
}

Answers from_all_hosts(const Assignment& assignment, const Peers* peers, Request request,
                       const Subquery& asked, HostPayloads payloads) {
  const bool as_json = reply_format_of(request).as_json;
  Properties failures;
  if (peers != nullptr) {
    request.parameters["q"] = "status";
    request.parameters.erase("format");
    failures = peers->ask_all(assignment, asked.connector.name, request,
                              [&](const Member& from, const std::string& body) {
                                std::string payload =
                                    parse_json(body, "the reply").at("elements").at(0).at("status");
                                payloads.emplace_back(assignment.name_of(from), std::move(payload));
                              });
  }
  std::ranges::sort(payloads);
  return {{merge_payloads(asked.query.merge, payloads, as_json)}, std::move(failures)};
}

Response health(const Host& host) {
  const DatastreamIndex::Listing listing = host.listing();
  std::map<std::string_view, const Datastream*> streams;
  for (const SharedStream& stream : listing.streams) streams[stream->name] = stream.get();
  const std::string lost = host.state_loss();
  std::map<std::string, Json> tasks;
  for (const TaskReport& report : host.reports()) {
    const auto stream = streams.find(report.view.datastream);
    if (stream == streams.end()) continue;
    const TaskStatus& status = *report.view.status;
    tasks[report.connector].push_back(
        {{"name", report.view.task_name},
         {"datastreams", report.view.datastream},
         {"source", stream->second->source.connection_string},
         {"destination", stream->second->destination.connection_string},
         {"partitions", fmt::format("[{}]", fmt::join(status.partitions, ", "))},
         {"sourceCheckpoint", status.checkpoint.empty() ? "{}" : status.checkpoint},
         {"statusCode", report.healthy && lost.empty() ? "OK" : "ERROR"},
         {"statusMessage", lost.empty() ? report.error : lost}});
  }
  Json reply{{"clusterName", host.cluster_name()},
             {"instanceName", host.instance_name()},
             {"connectors", Json::array()}};
  for (const auto& [name, list] : tasks) {
    reply["connectors"].push_back({{"connectorName", name}, {"tasks", list}});
  }
  if (!lost.empty()) reply["stateError"] = lost;
  if (!listing.unreadable.empty()) reply["unreadableDatastreams"] = listing.unreadable;
  return {.body = json_text(reply)};
}

}  // namespace

Response diag_reply(const Host& host, const Request& request, const Peers* peers) {
  const ReplyFormat form = reply_format_of(request);
  Datastreams& loaded = host.datastreams();  // Until then, an answer would look like all is well.
  if (peers != nullptr) loaded.catch_up();
  const auto shared = host.cluster().assignment;
  const Assignment& assignment = *shared;
  const Properties& given = request.parameters;
  if (!given.contains("type") && !given.contains("scope") && !given.contains("content")) {
    const bool for_peer = request.headers.contains(kInstanceHeader);
    return envelope(host, assignment, form, overview(host, assignment, peers, for_peer));
  }
  const Subquery asked = subquery_in(host, request);
  const std::vector<TaskView> tasks =
      tasks_for(host, asked.connector, asked.query, asked.datastream);
  if (peers != nullptr && !form.all_hosts) {
    const Member* runner = forwarding_target(host, assignment, asked);
    if (runner != nullptr) return peers->forward(assignment, *runner, request);
  }
  std::string own = asked.query.answer(tasks, host);
  if (!form.all_hosts) return envelope(host, assignment, form, {.payloads = {std::move(own)}});
  return envelope(
      host, assignment, form,
      from_all_hosts(assignment, peers, request, asked, {{host.host_name(), std::move(own)}}));
}

void add_diag_routes(std::vector<Route>& routes, const Host& host) {
  routes.push_back(
      {.method = "GET",
       .path = kDiagPath,
       .help = "Each datastream's health or, with type, scope and content, a connector's subquery.",
       .parameters = diag_parameters(),
       .sample_reply = kSampleStatus,
       .handle = [&host](const Request& request, const HostView&) {
         return diag_reply(host, request, nullptr);
       }});
  routes.push_back({.method = "GET",
                    .path = "/health",
                    .help = "This host's tasks, each OK or ERROR. It is 200 even when tasks fail.",
                    .sample_reply = kSampleHealth,
                    .handle = [&host](const Request&, const HostView&) { return health(host); }});
}

}  // namespace weir
