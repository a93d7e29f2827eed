#include "diag/overview.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "diag/json_splice.h"
#include "framework/host/json.h"

namespace weir {

void Overview::add_reply(const Member& from, const std::string& body) {
  const Json reply = parse_json(body, "the reply");
  std::map<std::string, StreamHealth> theirs;
  for (const Json& element : reply.at("elements")) {
    for (const Json& stream : element.at("status").at("datastreams")) {
      StreamHealth& health = theirs[stream.at("name")];
      health = {.healthy = stream.at("healthy"), .tasks = stream.at("tasks")};
      if (!stream.at("lag").is_null()) health.lag = stream.at("lag").get<std::int64_t>();
      if (stream.contains("lagSeconds")) {
        health.lag_time = Millis{std::llround(1000 * stream.at("lagSeconds").get<double>())};
      }
      if (!stream.at("lastError").is_null()) health.last_error = stream.at("lastError");
    }
  }
  for (const auto& [name, health] : theirs) health_[name].add(health);
  for (const TaskId& task : from.tasks) {
    if (theirs[task.datastream].tasks == 0) idle_[task.datastream] = &from;
  }
}

void Overview::add_unreachable(const Member& member, const std::string& cause) {
  const std::string error =
      fmt::format("its host {} cannot be asked: {}", assignment_.name_of(member), cause);
  for (const TaskId& task : member.tasks) {
    StreamHealth& health = health_[task.datastream];
    health.add({.healthy = false, .last_error = error});
    health.lag.reset();
  }
}

StreamHealth Overview::health_of(const Datastream& stream, bool steady) const {
  const auto found = health_.find(stream.name);
  StreamHealth health = found == health_.end() ? StreamHealth{} : found->second;
  const auto idle = idle_.find(stream.name);
  if (steady && stream.status == DatastreamStatus::kReady && idle != idle_.end()) {
    health.add({.healthy = false,
                .last_error = fmt::format("its host {} has not started it, and may be unable to "
                                          "read it from the state topic. See that host's log",
                                          assignment_.name_of(*idle->second))});
    health.lag.reset();
  }
  return health;
}

std::vector<std::string> Overview::payloads(bool for_peer) const {
  const ClusterView cluster = host_.cluster();
  const bool steady = cluster.steady && cluster.assignment.get() == &assignment_;
  // As text, since a tree of thousands of entries takes many times the memory.
  std::map<std::string, std::vector<std::string>> by_connector;
  for (const auto& entry : host_.connectors()) by_connector.try_emplace(entry.first);
  std::vector<std::pair<const Member*, std::string>> names;
  for (const Member& member : assignment_.hosts) {
    if (!for_peer) names.emplace_back(&member, assignment_.name_of(member));
  }
  for (const SharedStream& listed : host_.listing().streams) {
    const Datastream& stream = *listed;
    if (for_peer && !health_.contains(stream.name)) continue;
    const StreamHealth health = health_of(stream, steady);
    Json hosts = Json::array();
    for (const auto& [member, name] : names) {
      if (has_task_of(member->tasks, stream.name)) hosts.push_back(name);
    }
    Json entry;
    entry["name"] = stream.name;
    entry["status"] = status_name(stream.status);
    entry["healthy"] = health.healthy;
    entry["lag"] = health.lag ? Json(*health.lag) : Json();
    if (health.lag && health.lag_time) {
      entry["lagSeconds"] = std::chrono::duration<double>(*health.lag_time).count();
    }
    entry["lastError"] = health.last_error.empty() ? Json() : Json(health.last_error);
    entry["tasks"] = health.tasks;
    entry["hosts"] = std::move(hosts);
    if (const auto warnings = host_.warnings(stream); !warnings.empty())
      entry["warnings"] = warnings;
    by_connector[stream.connector_name].push_back(json_text(entry));
  }
  std::vector<std::string> payloads;
  for (const auto& [name, streams] : by_connector) {
    const auto hosted = host_.connectors().find(name);
    const Json type = hosted == host_.connectors().end() ? Json() : Json(hosted->second.type);
    payloads.push_back(splice_object({{"connector", json_text(name)},
                                      {"datastreams", splice_array(streams)},
                                      {"type", json_text(type)}}));
  }
  return payloads;
}

}  // namespace weir
