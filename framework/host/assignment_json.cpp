#include "framework/host/assignment_json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "framework/host/host_keys.h"
#include "framework/host/json.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr int kAssignmentVersion = 1;

std::int64_t number(const Json& json, std::int64_t least, std::int64_t most) {
  const auto value = json.get<std::int64_t>();
  if (value < least || value > most) throw InputError(fmt::format("{} is out of range", value));
  return value;
}

int task_number(const Json& json, int least) {
  return static_cast<int>(number(json, least, kMostTasks));
}

Json tasks_to_json(const TaskIds& tasks) {
  Json json = Json::object();
  for (const TaskId& task : tasks) json[task.datastream].push_back(task.index);
  return json;
}

TaskIds tasks_from_json(const Json& json) {
  TaskIds tasks;
  for (const auto& [datastream, indexes] : json.get_ref<const Json::object_t&>()) {
    for (const Json& index : indexes) {
      tasks.insert(
          {datastream, static_cast<int>(number(index, 0, std::numeric_limits<int>::max()))});
    }
  }
  return tasks;
}

Json member_to_json(const Member& host) {
  Json connectors = Json::object();
  for (const auto& [name, strategy] : host.connectors) {
    connectors[name] = {{"singleton", strategy.singleton},
                        {"maxTasks", strategy.max_tasks},
                        {"loadBalancing", strategy.load_balancing},
                        {"tasksPerHost", strategy.tasks_per_host},
                        {"fewestTasks", strategy.fewest_tasks}};
  }
  return {{"instance", host.instance},
          {"machine", host.machine},
          {"url", host.url},
          {"pidSpace", host.pid_space},
          {"pid", host.pid},
          {"sinceMs", host.since_ms},
          {"connectors", std::move(connectors)},
          {"fresh", host.fresh},
          {"leaving", host.leaving},
          {"tasks", tasks_to_json(host.tasks)},
          {"ending", tasks_to_json(host.ending)}};
}

Member member_from_json(const Json& json) {
  Member host{.instance = json.at("instance"),
              .machine = json.at("machine"),
              .url = json.at("url"),
              .pid_space = json.at("pidSpace"),
              .pid = number(json.at("pid"), 0, std::numeric_limits<std::int32_t>::max()),
              .since_ms = number(json.at("sinceMs"), 0, std::numeric_limits<std::int64_t>::max()),
              .fresh = json.at("fresh"),
              .leaving = json.at("leaving"),
              .tasks = tasks_from_json(json.at("tasks")),
              .ending = tasks_from_json(json.at("ending"))};
  for (const auto& [name, strategy] : json.at("connectors").get_ref<const Json::object_t&>()) {
    host.connectors[name] = {.singleton = strategy.at("singleton"),
                             .max_tasks = task_number(strategy.at("maxTasks"), -1),
                             .load_balancing = strategy.at("loadBalancing"),
                             .tasks_per_host = task_number(strategy.at("tasksPerHost"), 1),
                             .fewest_tasks = task_number(strategy.at("fewestTasks"), -1)};
  }
  return host;
}

}  // namespace

std::string encode_assignment(const Assignment& assignment) {
  Json hosts = Json::array();
  for (const Member& host : assignment.hosts) hosts.push_back(member_to_json(host));
  return json_text({{"version", kAssignmentVersion},
                    {"leader", assignment.leader},
                    {"hosts", std::move(hosts)}});
}

std::optional<Assignment> decode_assignment(std::string_view text) {
  try {
    const Json json = parse_json(text, "the value");
    if (number(json.at("version"), 1, std::numeric_limits<int>::max()) > kAssignmentVersion) {
      return std::nullopt;
    }
    Assignment assignment{.leader = json.at("leader")};
    std::set<std::string> instances;
    TaskIds tasks;
    for (const Json& entry : json.at("hosts")) {
      const Member& host = assignment.hosts.emplace_back(member_from_json(entry));
      const std::size_t expected = tasks.size() + host.tasks.size();
      tasks.insert(host.tasks.begin(), host.tasks.end());
      if (!instances.insert(host.instance).second || tasks.size() != expected) {
        throw InputError("it has a host or a task twice");
      }
    }
    return assignment;
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

}  // namespace weir
