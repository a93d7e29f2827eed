#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/errors.h"
#include "config/text.h"
#include "diag/restli.h"
#include "diag/route_reference.h"
#include "diag/routes.h"
#include "diag/uri.h"
#include "framework/host/json.h"

namespace weir {
namespace {

// How the caller wants /diag's answers.
struct Form {
  bool all_hosts = false;
  bool as_json = false;
};

Form form_of(const Request& request) {
  const std::string query = value_of(request.parameters, "q");
  if (query != "status" && query != "allStatus") throw InputError("q must be status or allStatus.");
  const std::string format = value_of(request.parameters, "format");
  if (!format.empty() && format != "json") throw InputError("format must be json, or left out.");
  return {.all_hosts = query == "allStatus", .as_json = !format.empty()};
}

// The payloads are JSON text already and may be large, so they are not parsed again.
Response envelope(const Host& host, Form form, const std::vector<std::string>& payloads) {
  std::vector<std::string> elements;
  for (const std::string& payload : payloads) {
    elements.push_back(
        fmt::format(R"({{"succeeded":true,"status":{},"instanceName":{},"errorMessages":"{}"}})",
                    form.as_json ? payload : json_quote(payload), json_quote(host.host_name()),
                    form.all_hosts ? "{}" : ""));
  }
  return {.body = fmt::format(R"({{"elements":[{}],"paging":{{"count":10,"start":0,"links":[]}}}})",
                              fmt::join(elements, ","))};
}

// One payload for each connector, and for each that a datastream names but the host lacks.
std::vector<std::string> overview(const Host& host) {
  std::map<std::string, Json> by_connector;
  for (const auto& entry : host.connectors()) by_connector[entry.first] = Json::array();
  auto all = host.health();
  for (const Datastream& stream : host.listing().streams) {
    const StreamHealth& health = all[stream.name];
    by_connector[stream.connector_name].push_back(
        {{"name", stream.name},
         {"status", status_name(stream.status)},
         {"healthy", health.healthy},
         {"lag", health.lag ? Json(*health.lag) : Json()},
         {"lastError", health.last_error.empty() ? Json() : Json(health.last_error)},
         {"tasks", health.tasks}});
  }
  std::vector<std::string> payloads;
  for (const auto& [name, streams] : by_connector) {
    const auto hosted = host.connectors().find(name);
    const Json type = hosted == host.connectors().end() ? Json() : Json(hosted->second.type);
    payloads.push_back(json_text({{"connector", name}, {"type", type}, {"datastreams", streams}}));
  }
  return payloads;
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
  std::vector<TaskView> tasks = host.tasks(connector.name);
  if (name.empty()) {
    if (!query.per_datastream) return tasks;
    throw InputError(
        fmt::format("content: {0} needs a datastream, as in {0}?datastream=NAME.", query.name));
  }
  const Datastream stream = host.datastreams().get(name);
  if (stream.connector_name != connector.name) {
    throw HttpError(
        404, fmt::format("The datastream '{}' is not of the connector {}. Use scope={}.", name,
                         connector.name, stream.connector_name));
  }
  std::erase_if(tasks, [&](const TaskView& task) { return task.datastream != name; });
  if (tasks.empty() && query.per_datastream) {
    tasks.push_back({.datastream = name, .status = std::make_shared<TaskStatus>()});
  }
  return tasks;
}

std::string subquery(const Host& host, const Request& request, Form form) {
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
  const std::string datastream = datastream_in(request, content.erase(0, mark + 1));
  std::string payload = query->answer(tasks_for(host, connector, *query, datastream), host);
  if (!form.all_hosts || query->merge == DiagQuery::Merge::kConcatenate) return payload;
  const bool as_text = query->merge == DiagQuery::Merge::kTextByHost && !form.as_json;
  return fmt::format("{{{}:{}}}", json_quote(host.host_name()),
                     as_text ? json_quote(payload) : payload);
}

Response diag(const Host& host, const Request& request) {
  const Form form = form_of(request);
  (void)host.datastreams();  // While nothing is loaded, an answer would look like all is well.
  const Properties& given = request.parameters;
  const bool bare =
      !given.contains("type") && !given.contains("scope") && !given.contains("content");
  return envelope(host, form, bare ? overview(host) : std::vector{subquery(host, request, form)});
}

Response health(const Host& host) {
  const DatastreamStore::Listing listing = host.listing();
  std::map<std::string_view, const Datastream*> streams;
  for (const Datastream& stream : listing.streams) streams[stream.name] = &stream;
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
         {"statusCode", report.healthy ? "OK" : "ERROR"},
         {"statusMessage", report.error}});
  }
  Json reply{{"clusterName", host.cluster_name()},
             {"instanceName", host.instance_name()},
             {"connectors", Json::array()}};
  for (const auto& [name, list] : tasks) {
    reply["connectors"].push_back({{"connectorName", name}, {"tasks", list}});
  }
  if (!listing.unreadable.empty()) reply["unreadableDatastreams"] = listing.unreadable;
  return {.body = json_text(reply)};
}

}  // namespace

void add_diag_routes(std::vector<Route>& routes, const Host& host) {
  routes.push_back(
      {.method = "GET",
       .path = "/diag",
       .help = "Each datastream's health or, with type, scope and content, a connector's subquery.",
       .parameters = diag_parameters(),
       .sample_reply = kSampleStatus,
       .handle = [&host](const Request& request, const HostView&) { return diag(host, request); }});
  routes.push_back({.method = "GET",
                    .path = "/health",
                    .help = "This host's tasks, each OK or ERROR. It is 200 even when tasks fail.",
                    .sample_reply = kSampleHealth,
                    .handle = [&host](const Request&, const HostView&) { return health(host); }});
}

}  // namespace weir
