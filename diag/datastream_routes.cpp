#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "config/text.h"
#include "diag/restli.h"
#include "diag/route_reference.h"
#include "diag/routes.h"
#include "diag/uri.h"
#include "framework/host/datastream_json.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::int64_t kDefaultPage = 10;

const std::string& name_in(const Request& request) { return request.parameters.at("name"); }

Json body_of(const Request& request) { return parse_json(request.body, "The body"); }

std::optional<std::int64_t> count_parameter(const Request& request, std::string_view name) {
  if (!request.parameters.contains(name)) return std::nullopt;
  const auto value = to_integer(value_of(request.parameters, name));
  if (!value || *value < 0 || *value > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(fmt::format("{} must be a whole number from 0.", name));
  }
  return value;
}

Json page_link(std::string_view relation, std::int64_t start, std::int64_t count) {
  return {{"rel", relation},
          {"href", fmt::format("/datastream?start={}&count={}", start, count)},
          {"type", "application/json"}};
}

Response list(Host& host, const Request& request) {
  if (request.parameters.contains("q")) {
    throw InputError(
        "q: findGroup and other finders are not offered, since datastreams are never merged into "
        "groups. Leave q out to list them all.");
  }
  (void)host.datastreams();  // A list that is empty only because nothing is loaded would mislead.
  const std::vector<SharedStream> streams = host.listing().streams;
  const std::int64_t start = count_parameter(request, "start").value_or(0);
  const auto limit = count_parameter(request, "count");
  const std::int64_t end =
      std::min(std::ssize(streams), start + limit.value_or(std::ssize(streams)));
  Json elements = Json::array();
  for (std::int64_t at = start; at < end; ++at)
    elements.push_back(datastream_to_json(*streams[at]));

  const std::int64_t count = limit.value_or(kDefaultPage);
  Json links = Json::array();
  if (start > 0 && count > 0) {
    links.push_back(page_link("prev", std::max<std::int64_t>(0, start - count), count));
  }
  if (end - start == count && count > 0) links.push_back(page_link("next", end, count));
  return {.body = json_text({{"elements", elements},
                             {"paging", {{"count", count}, {"start", start}, {"links", links}}}})};
}

Response get(Host& host, const Request& request) {
  return {.body = json_text(datastream_to_json(host.datastreams().get(name_in(request))))};
}

Response create(Host& host, const Request& request) {
  if (request.parameters.contains("action")) {
    throw InputError("action: it needs a datastream. POST to /datastream/NAME?action=ACTION.");
  }
  const Settings parameters(request.parameters);
  DatastreamStatus status = DatastreamStatus::kInitializing;
  if (parameters.boolean(kPausedParameter)) status = DatastreamStatus::kPaused;
  if (parameters.boolean(kStoppedParameter)) status = DatastreamStatus::kStopped;
  const Datastream stream = datastream_from_json(body_of(request));
  host.datastreams().create(stream, status);
  const std::string id = percent_encode(stream.name);
  return {.status = 201,
          .headers = {{"Location", "/datastream/" + id}, {protocol_header(request, "Id"), id}}};
}

Datastream update_of(Host& host, const std::string& name, const Json& json) {
  (void)host.datastreams().get(name);  // 404 goes before 400.
  Datastream stream = datastream_from_json(json);
  if (stream.name != name) throw InputError(fmt::format("name must be '{}', as in the URL.", name));
  if (!json.contains("Status")) {
    throw InputError("Status is required. Send the whole datastream, as GET gives it.");
  }
  return stream;
}

Response update(Host& host, const Request& request) {
  host.datastreams().update({update_of(host, name_in(request), body_of(request))});
  return {};
}

Response update_batch(Host& host, const Request& request) {
  std::string ids = value_of(request.parameters, "ids");
  if (ids.starts_with("List(") && ids.ends_with(')')) ids = ids.substr(5, ids.size() - 6);
  if (ids.empty()) throw InputError("ids is required. To update one, PUT to /datastream/NAME.");
  const Json body = body_of(request);
  if (!body.contains("entities") || !body["entities"].is_object()) {
    throw InputError("entities must be a JSON object of datastreams by name.");
  }
  std::vector<Datastream> updates;
  Json results = Json::object();
  std::size_t listed_size = 0;
  bool all_listed = true;
  for (const auto& item : body["entities"].items()) {
    const std::string name =
        protocol_version(request) == 2 ? percent_decode(item.key()) : item.key();
    // A name may hold a comma, so the list is searched instead of split.
    all_listed = all_listed && ("," + ids + ",").find("," + name + ",") != std::string::npos;
    listed_size += name.size() + 1;
    updates.push_back(update_of(host, name, item.value()));
    results[item.key()] = {{"status", 200}};
  }
  if (!all_listed || listed_size != ids.size() + 1) {
    throw InputError("ids and entities must name the same datastreams.");
  }
  host.datastreams().update(updates);
  return {.body = json_text({{"results", results}, {"errors", Json::object()}})};
}

Response remove(Host& host, const Request& request) {
  host.datastreams().apply(Transition::kDelete, name_in(request));
  return {};
}

Response act(Host& host, const Request& request) {
  Datastreams& datastreams = host.datastreams();
  const std::string& name = name_in(request);
  const std::string action = value_of(request.parameters, "action");
  if (action.empty()) throw InputError("action is required, as in ?action=pause.");
  if (action == "movePartitions" || action == "getTaskAssignment") {
    throw InputError(fmt::format(
        "action: {} is not offered, since Kafka's consumer groups place the partitions. The /diag "
        "subquery `partitions` shows where they are.",
        action));
  }
  const Json body = trim(request.body).empty() ? Json::object() : body_of(request);
  if (!body.is_object()) throw InputError("The body must be a JSON object.");
  const Json force = body.value("force", Json(false));
  if (!force.is_boolean()) throw InputError("force must be true or false.");

  if (action == "pause") {
    datastreams.apply(force.get<bool>() ? Transition::kForcePause : Transition::kPause, name);
  } else if (action == "resume") {
    datastreams.apply(Transition::kResume, name);
  } else if (action == "stop") {
    datastreams.apply(force.get<bool>() ? Transition::kForceStop : Transition::kStop, name);
  } else {
    datastreams.act(name, action, json_text(body));
  }
  return {};
}

}  // namespace

void add_datastream_routes(std::vector<Route>& routes, Host& host) {
  const auto add = [&](Response (*handle)(Host&, const Request&), Route route) {
    route.blocking = route.method != "GET";
    route.handle = [&host, handle](const Request& request, const HostView&) {
      if (request.method != "GET") host.datastreams().catch_up();
      return handle(host, request);
    };
    routes.push_back(std::move(route));
  };
  add(list, {.method = "GET",
             .path = "/datastream",
             .help = "Lists datastreams by name.",
             .parameters = {kStartParameter, kCountParameter},
             .sample_reply = kSampleListing});
  add(create, {.method = "POST",
               .path = "/datastream",
               .help = "Creates a datastream, and gives its Location; 409 if the name is taken.",
               .parameters = {kStoppedParameter, kPausedParameter},
               .sample_request = kSampleNewStream,
               .status = 201});
  add(update_batch, {.method = "PUT",
                     .path = "/datastream",
                     .help = "Updates several datastreams. One that is invalid fails them all.",
                     .parameters = {kIdsParameter},
                     .sample_request = kSampleBatch,
                     .sample_reply = kSampleBatchResults});
  add(get, {.method = "GET",
            .path = "/datastream/{name}",
            .help = "Shows a datastream.",
            .sample_reply = kSampleStream});
  add(update, {.method = "PUT",
               .path = "/datastream/{name}",
               .help = "Updates a datastream. Send it whole, as GET gave it; 400 if its connector, "
                       "transport, Status or destination differs.",
               .sample_request = kSampleStream});
  add(remove, {.method = "DELETE",
               .path = "/datastream/{name}",
               .help = "Deletes a datastream. Its topics and committed offsets stay."});
  add(act,
      {.method = "POST",
       .path = "/datastream/{name}",
       .help = "Acts on a datastream; 405 in the wrong status, and 408 if a stop takes over 90 s.",
       .parameters = {kActionParameter},
       .sample_request = R"({"force": false})"});
}

}  // namespace weir
