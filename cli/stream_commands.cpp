#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "cli/commands.h"
#include "cli/host_client.h"
#include "cli/stream_files.h"
#include "cli/table.h"
#include "config/masking.h"
#include "config/shell.h"
#include "config/text.h"
#include "diag/uri.h"
#include "framework/host/datastream_json.h"
#include "framework/host/life_cycle.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr Key kStoppedFlag{.name = "stopped",
                           .type = KeyType::kBoolean,
                           .help = "Create new datastreams stopped, to be resumed later."};
constexpr Key kForceFlag{
    .name = "force",
    .type = KeyType::kBoolean,
    .help = "Mark a STOPPING datastream STOPPED without waiting for its tasks."};
constexpr Key kPartitionFlag{
    .name = "partition", .placeholder = "TOPIC-N", .help = "The source partition."};
constexpr Key kToFlag{.name = "to",
                      .type = KeyType::kInteger,
                      .placeholder = "OFFSET",
                      .help = "The offset of the next record to read."};

constexpr std::size_t kAny = std::numeric_limits<std::size_t>::max();
// Longer than a host takes to find that Kafka does not answer.
constexpr Millis kSetUpWait{13'000};
constexpr Millis kPoll{50};

using enum DatastreamStatus;

HostClient client_of(const Invocation& invocation) { return HostClient(invocation.flags()); }

bool is_stopped(DatastreamStatus status) { return status == kStopping || status == kStopped; }

// The elements of an allStatus reply, with a warning if they lack some host's part.
const Json& elements_of(const Json& reply) {
  static std::string warned;
  const Json& elements = reply.at("elements");
  if (elements.empty() || elements[0].at("succeeded") == true) return elements;
  const std::string silent = cell(elements[0].at("errorMessages"));
  if (std::exchange(warned, silent) != silent) {
    fmt::print(stderr, "weir: not every host has answered: {}\n", silent);
  }
  return elements;
}

// Each datastream's entry in /diag, with its connector, by name.
std::map<std::string, Json> health_of(HostClient& host) {
  std::map<std::string, Json> streams;
  const Json reply = host.ask("GET", "/diag?q=allStatus&format=json");
  for (const Json& element : elements_of(reply)) {
    for (Json stream : element.at("status").at("datastreams")) {
      stream["connector"] = element.at("status").at("connector");
      streams[stream.at("name")] = stream;
    }
  }
  return streams;
}

std::string create_one(HostClient& host, const Datastream& stream, bool stopped) {
  const char* held = stopped || is_stopped(stream.status) ? "stopped"
                     : stream.status == kPaused           ? "paused"
                                                          : nullptr;
  host.ask("POST", held != nullptr ? fmt::format("/datastream?{}=true", held) : "/datastream",
           json_text(datastream_to_json(stream)));
  return held != nullptr ? fmt::format("created, {}", held) : "created";
}

// Pauses or stops a datastream whose file says so, and returns the word for it.
std::string hold(HostClient& host, const std::string& path, DatastreamStatus now,
                 DatastreamStatus wanted) {
  const bool runs = now == kReady || now == kInitializing;
  const bool stop = is_stopped(wanted) && (runs || now == kPaused);
  if (runs && (stop || wanted == kPaused)) {
    host.ask("POST", path + "?action=pause", json_text({{"force", true}}));
    if (!stop) return "paused";
  }
  if (stop) host.ask("POST", path + "?action=stop");
  return stop ? "stopped" : "";
}

// Says whether it was updated or unchanged.
std::string update_one(HostClient& host, const std::string& path, Datastream stream,
                       Datastream before) {
  stream.status = before.status;
  if (stream.destination.connection_string.empty()) {
    stream.destination.connection_string = before.destination.connection_string;
  }
  host.ask("PUT", path, json_text(datastream_to_json(stream)));
  const Datastream now = datastream_from_json(host.ask("GET", path));
  before.status = now.status;
  return now == before ? "unchanged" : "updated";
}

// Creates or updates one datastream, and says what it did.
std::string apply_one(HostClient& host, const Datastream& stream, bool stopped) {
  if (stream.status == kDeleting) return "skipped, since it is DELETING";
  const std::string path = path_of(stream.name);
  const Response found = host.send("GET", path);
  if (found.status == 404) return create_one(host, stream, stopped);
  Datastream before = datastream_from_json(host.accept(found));
  // First, so that it never runs with the file's settings.
  const std::string held = hold(host, path, before.status, stream.status);
  if (!held.empty()) {
    before = datastream_from_json(host.ask("GET", path));
    try {
      return update_one(host, path, stream, before) == "updated" ? "updated, " + held : held;
    } catch (const InputError& error) {
      throw InputError(fmt::format("it is {}, but not updated: {}", held, error.what()));
    }
  }
  std::string outcome = update_one(host, path, stream, before);
  // A file that was saved earlier must not undo a person's pause.
  const bool waits = before.status == kPaused || is_stopped(before.status);
  if (stream.status == kReady && waits && !stopped) {
    fmt::print(stderr, "weir: {} stays {} until `weir stream resume {}`.\n", stream.name,
               status_name(before.status), shell_operand(stream.name));
  }
  return outcome;
}

void print_warnings(const std::string& name, const Json& health) {
  if (!health.contains("warnings")) return;
  for (const Json& warning : health["warnings"]) {
    fmt::print(stderr, "weir: {}: {}\n", printable(name), cell(warning));
  }
}

// So that a script's next command finds them READY, and a person learns why one is not.
void await_set_up(HostClient& host, const std::vector<FiledStream>& streams) {
  const Instant deadline = system_clock().now() + kSetUpWait;
  auto health = health_of(host);
  for (const FiledStream& filed : streams) {
    const std::string& name = filed.stream.name;
    const auto initializing = [&] { return health[name]["status"] == "INITIALIZING"; };
    while (initializing() && health[name]["lastError"].is_null() &&
           system_clock().now() < deadline) {
      std::this_thread::sleep_for(kPoll);
      health = health_of(host);
    }
    print_warnings(name, health[name]);
    if (!initializing()) continue;
    const Json& cause = health[name]["lastError"];
    fmt::print(stderr, "weir: {} is still INITIALIZING, and the host keeps trying{}\n", name,
               cause.is_null() ? "." : ": " + cell(cause));
  }
}

ExitStatus apply(Invocation& invocation) {
  const std::vector<FiledStream> streams = read_stream_files(invocation.arguments());
  HostClient host = client_of(invocation);
  ExitStatus status = ExitStatus::kDone;
  for (const auto& [file, stream] : streams) {
    try {
      fmt::print("{}: {}\n", stream.name,
                 apply_one(host, stream, invocation.flags().boolean(kStoppedFlag)));
    } catch (const InputError& error) {
      fmt::print(stderr, "weir: {}: {}: {}\n", printable(file), json_text(stream.name),
                 error.what());
      status = ExitStatus::kBadInput;
    }
  }
  await_set_up(host, streams);
  return status;
}

std::string time_behind(const Json& stream) {
  if (!stream.contains("lagSeconds")) return "-";
  return fmt::format("{:.0f}s", stream["lagSeconds"].get<double>());
}

ExitStatus list(Invocation& invocation) {
  HostClient host = client_of(invocation);
  Json all = Json::array();
  Table table{{"NAME", "CONNECTOR", "STATUS", "HEALTHY", "TASKS", "LAG", "BEHIND", "LAST ERROR"}};
  for (const auto& [name, stream] : health_of(host)) {
    all.push_back(stream);
    table.push_back({printable(name), cell(stream.at("connector")), cell(stream.at("status")),
                     stream.at("healthy") == true ? "yes" : "no", cell(stream.at("tasks")),
                     cell(stream.at("lag")), time_behind(stream), cell(stream.at("lastError"))});
  }
  if (invocation.flags().boolean(kJsonFlag)) {
    fmt::print("{}\n", json_text(all, 2));
  } else {
    print_table(table);
    for (const Json& stream : all) print_warnings(stream.at("name"), stream);
  }
  const Json health = host.ask("GET", "/health");
  if (health.contains("stateError")) fmt::print(stderr, "weir: {}\n", cell(health["stateError"]));
  for (const Json& cause : health.value("unreadableDatastreams", Json())) {
    fmt::print(stderr, "weir: {}\n", cell(cause));
  }
  return ExitStatus::kDone;
}

ExitStatus show(Invocation& invocation) {
  const Json stream = client_of(invocation).ask("GET", path_of(invocation.arguments().front()));
  fmt::print("{}\n", json_text(stream, 2));
  return ExitStatus::kDone;
}

// Pauses, resumes, stops or deletes each named datastream. One that is there already is no error.
ExitStatus change_each(Invocation& invocation, const std::string& action, std::string_view goal,
                       std::string_view outcome) {
  HostClient host = client_of(invocation);
  std::vector<bool> there;
  for (const auto& name : invocation.arguments()) {  // A mistyped name changes nothing.
    there.push_back(host.ask("GET", path_of(name)).at("Status") == goal);
  }
  const Json body{{"force", invocation.flags().boolean(kForceFlag)}};
  for (std::size_t at = 0; at < there.size(); ++at) {
    const std::string& name = invocation.arguments()[at];
    if (!there[at] && action == "delete") host.ask("DELETE", path_of(name));
    if (!there[at] && action != "delete") {
      host.ask("POST", path_of(name) + "?action=" + action, json_text(body));
    }
    fmt::print("{}: {}\n", name,
               there[at] ? fmt::format("{} already", goal) : std::string(outcome));
  }
  return ExitStatus::kDone;
}

// One entry for each partition that the stream's tasks read.
Json offsets_of(HostClient& host, const Datastream& stream) {
  const auto query = [&](std::string_view subquery) {
    const std::string target = fmt::format(
        "/diag?q=allStatus&format=json&type=connector&scope={}&content={}&datastream={}",
        percent_encode(stream.connector_name), subquery, percent_encode(stream.name));
    const Response reply = host.send("GET", target);
    if (reply.status == 400) {
      throw InputError(fmt::format("{} has no offsets: the connector {} consumes no topic.",
                                   stream.name, stream.connector_name));
    }
    return Json(elements_of(host.accept(reply)).at(0).at("status"));
  };
  std::map<std::pair<std::string, std::int64_t>, Json> rows;
  for (const Json& task : query("consumer_offsets")) {
    for (const auto& [field, column] :
         {std::pair{"consumedOffsets", "consumed"}, std::pair{"committedOffsets", "committed"}}) {
      for (const auto& topic : task.at(field).items()) {
        for (const auto& partition : topic.value().items()) {
          rows[{topic.key(), std::stoll(partition.key())}][column] = partition.value();
        }
      }
    }
  }
  for (const Json& positions : query("position")) {
    for (const Json& position : positions) {
      const Json& key = position.at("key");
      const Json& value = position.at("value");
      Json& row = rows[{key.at("topic"), key.at("partition")}];
      row["end"] = value.at("brokerOffset");
      if (row["end"].is_null() || value.at("consumerOffset").is_null()) continue;
      row["lag"] = std::max<std::int64_t>(
          0, row["end"].get<std::int64_t>() - value.at("consumerOffset").get<std::int64_t>());
    }
  }
  Json all = Json::array();
  for (auto& [key, row] : rows) {
    all.push_back({{"topic", key.first},
                   {"partition", key.second},
                   {"consumed", row["consumed"]},
                   {"committed", row["committed"]},
                   {"end", row["end"]},
                   {"lag", row["lag"]}});
  }
  return all;
}

ExitStatus offsets(Invocation& invocation) {
  HostClient host = client_of(invocation);
  const Datastream stream =
      datastream_from_json(host.ask("GET", path_of(invocation.arguments().front())));
  Json rows = offsets_of(host, stream);
  if (stream.status != DatastreamStatus::kReady) {
    rows = host.ask("GET", path_of(stream.name) + "/offsets");
    for (Json& row : rows) row["consumed"] = nullptr;
  }
  if (invocation.flags().boolean(kJsonFlag)) {
    fmt::print("{}\n", json_text(rows, 2));
    return ExitStatus::kDone;
  }
  Table table{{"PARTITION", "LAST READ", "COMMITTED", "END", "LAG"}};
  for (const Json& row : rows) {
    table.push_back({cell(row["topic"]) + "-" + cell(row["partition"]), cell(row["consumed"]),
                     cell(row["committed"]), cell(row["end"]), cell(row["lag"])});
  }
  print_table(table);
  if (stream.metadata.contains("mirror.groups")) {
    const Json groups = host.ask("GET", path_of(stream.name) + "/groups");
    print_groups(groups.at("groups"));
    if (groups.at("following") == false && !groups.at("groups").empty()) {
      fmt::print("These groups do not follow now, since {}. This is how they were last stored.\n",
                 groups.at("promotedMs").is_null() ? "the datastream is not copying"
                                                   : "the destination has taken over");
    }
  }
  return ExitStatus::kDone;
}

ExitStatus reset_offsets(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  if (!flags.given(kPartitionFlag) || !flags.given(kToFlag)) {
    throw InputError("stream reset-offsets needs --partition TOPIC-N and --to OFFSET.");
  }
  const std::string& name = invocation.arguments().front();
  const Json body{{"partition", flags.text(kPartitionFlag)}, {"offset", flags.integer(kToFlag)}};
  client_of(invocation).ask("POST", path_of(name) + "?action=resetOffsets", json_text(body));
  fmt::print("{}: {} goes on from offset {}\n", name, printable(flags.text(kPartitionFlag)),
             flags.integer(kToFlag));
  return ExitStatus::kDone;
}

ExitStatus accept_loss(Invocation& invocation) {
  const std::string& name = invocation.arguments().front();
  client_of(invocation).ask("POST", path_of(name) + "?action=acceptLoss", "{}");
  fmt::print("{}: the losses found so far are accepted\n", name);
  return ExitStatus::kDone;
}

auto changer(const char* action, const char* goal, const char* outcome) {
  return [=](Invocation& invocation) { return change_each(invocation, action, goal, outcome); };
}

}  // namespace

void add_stream_commands(Registry& registry) {
  const auto add = [&](std::string_view name, std::string_view arguments, std::string_view summary,
                       std::string_view example, const Keys& flags, decltype(Command::run) run) {
    const std::size_t fewest = arguments.empty() ? 0 : 1;
    registry.add_command({.name = name,
                          .arguments = arguments,
                          .min_arguments = fewest,
                          .max_arguments = arguments.ends_with("...") ? kAny : fewest,
                          .summary = summary,
                          .example = example,
                          .flags = flags + host_client_flags(),
                          .run = std::move(run)});
  };
  add("stream apply", "FILE...", "Create or update datastreams from JSON files.",
      "weir stream apply orders-mirror.json", {kStoppedFlag}, apply);
  add("stream list", "", "List datastreams with their health and lag.", "weir stream list",
      {kJsonFlag}, list);
  add("stream show", "NAME", "Print a datastream as JSON, which `stream apply` takes back.",
      "weir stream show orders-mirror", {kJsonFlag}, show);
  add("stream pause", "NAME...", "Pause datastreams.", "weir stream pause orders-mirror", {},
      changer("pause", "PAUSED", "paused"));
  add("stream resume", "NAME...", "Resume paused or stopped datastreams.",
      "weir stream resume orders-mirror", {}, changer("resume", "READY", "resumed"));
  add("stream stop", "NAME...", "Stop datastreams, and wait until their tasks have committed.",
      "weir stream stop orders-mirror", {kForceFlag}, changer("stop", "STOPPED", "stopped"));
  add("stream delete", "NAME...", "Delete datastreams. Their topics and offsets stay.",
      "weir stream delete orders-mirror", {}, changer("delete", "DELETING", "deleted"));
  add("stream offsets", "NAME", "Show how far a datastream has read and committed.",
      "weir stream offsets orders-mirror", {kJsonFlag}, offsets);
  add("stream reset-offsets", "NAME", "Move a partition to another offset, as past a bad record.",
      "weir stream reset-offsets orders-mirror --partition orders-3 --to 1042",
      {kPartitionFlag, kToFlag}, reset_offsets);
  add("stream accept-loss", "NAME", "Accept lost records, so that a datastream is healthy again.",
      "weir stream accept-loss orders-mirror", {}, accept_loss);
}

}  // namespace weir
