#include <algorithm>
#include <nlohmann/json.hpp>

#include "diag/peers.h"
#include "diag/restli.h"
#include "diag/routes.h"
#include "framework/host/json.h"

namespace weir {
namespace {

Json tasks_of(const Member& member, const std::vector<SharedStream>& streams) {
  Json tasks = Json::array();
  for (const TaskId& task : member.tasks) {
    const auto stream = std::ranges::lower_bound(streams, task.datastream, {}, &Datastream::name);
    if (stream == streams.end() || (*stream)->name != task.datastream) continue;
    tasks.push_back({{"name", task_name(**stream, task.index)},
                     {"datastream", task.datastream},
                     {"connector", (*stream)->connector_name}});
  }
  return tasks;
}

// What a host says of itself.
std::string own_error(const std::string& body) {
  const Json reply = parse_json(body, "the reply");
  for (const Json& host : reply.at("hosts")) {
    if (host.at("self") == true && host.at("error").is_string()) return host.at("error");
  }
  return "";
}

}  // namespace

Response hosts_reply(const Host& host, const Request& /*request*/, const Peers* peers) {
  (void)host.datastreams();  // While nothing is loaded, an empty list would mislead.
  const ClusterView cluster = host.cluster();
  Assignment assignment = *cluster.assignment;
  Properties answered{{host.instance_name(), cluster.trouble}};
  Properties unreachable;
  if (peers != nullptr) {
    unreachable = peers->ask_all(assignment, "", {.method = "GET", .path = std::string(kHostsPath)},
                                 [&](const Member& from, const std::string& body) {
                                   std::string error = own_error(body);
                                   answered[from.instance] = std::move(error);
                                 });
  }
  if (assignment.find(host.instance_name()) == nullptr) {
    assignment.hosts.push_back(host.self());
    if (cluster.trouble.empty()) answered[host.instance_name()] = "it has yet to join the cluster";
  }

  const std::vector<SharedStream> streams = host.listing().streams;
  Json hosts = Json::array();
  for (const Member& member : assignment.hosts) {
    const bool live = answered.contains(member.instance);
    const std::string error = value_of(live ? answered : unreachable, member.instance);
    hosts.push_back({{"name", assignment.name_of(member)},
                     {"instance", member.instance},
                     {"url", member.url},
                     {"self", member.instance == host.instance_name()},
                     {"leader", member.instance == assignment.leader},
                     {"live", live || !error.empty() ? Json(live) : Json()},
                     {"leaving", member.leaving},
                     {"error", error.empty() ? Json() : Json(error)},
                     {"tasks", tasks_of(member, streams)}});
  }
  return {.body = json_text({{"cluster", host.cluster_name()}, {"hosts", std::move(hosts)}})};
}

void add_hosts_route(std::vector<Route>& routes, const Host& host) {
  routes.push_back(
      {.method = "GET",
       .path = kHostsPath,
       .help = "The cluster's hosts: which leads, whether each answers now, and its tasks.",
       .sample_reply =
           R"({"cluster":"weir","hosts":[{"name":"weir-1","instance":"weir-1-0123456789",)"
           R"("url":"https://weir-1:32311","self":true,"leader":true,"live":true,"leaving":false,)"
           R"("error":null,"tasks":[{"name":"orders_0","datastream":"orders","connector":"mirror"}]}]})",
       .handle = [&host](const Request& request, const HostView&) {
         return hosts_reply(host, request, nullptr);
       }});
}

}  // namespace weir
