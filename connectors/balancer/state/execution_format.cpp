#include "connectors/balancer/state/execution_format.h"

#include <algorithm>

#include "connectors/balancer/execution/throttle_values.h"
#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using Json = nlohmann::json;
using executing::refuse_damaged;

constexpr std::string_view kWhat = "the cluster's execution";
constexpr std::array<std::string_view, 3> kOutcomeNames{"done", "skipped", "cancelled"};
constexpr std::array<std::string_view, 3> kMarkNames{"demoted", "removed", "dir-removed"};

std::string versioned(Json json, int version = 1) {
  json["version"] = version;
  return json_text(json);
}

// What is empty or false is left out, as most is.
template <typename T>
void put(Json& json, const char* key, const T& value) {
  if (value != T{}) json[key] = value;
}
template <typename T>
void put(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <typename T>
void take(const Json& json, const char* key, T& value) {
  if (json.contains(key)) json.at(key).get_to(value);
}
template <typename T>
void take(const Json& json, const char* key, std::optional<T>& value) {
  if (json.contains(key) && !json.at(key).is_null()) value = json.at(key).get<T>();
}

void take_pins(const Json& json, const char* key, std::vector<Pin>& pins) {
  try {
    if (json.contains(key)) pins = parse_pins(json_text(json.at(key)), key);
  } catch (const InputError& error) {
    refuse_damaged(error.what());
  }
}

std::size_t place_among(const auto& names, const Json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) refuse_damaged("it has the unknown word " + json_text(name));
  return found - names.begin();
}

std::string_view key_among(const auto& keys, const Json& setting) {
  return keys[place_among(keys, setting.at("key"))];
}

Json label_json(const ExecutionLabel& label) {
  Json json{{"id", label.id},
            {"planId", label.plan_id},
            {"cluster", label.cluster},
            {"startedAtMs", label.started_at_ms},
            {"rollback", label.rollback}};
  put(json, "datastream", label.datastream);
  put(json, "sequence", label.sequence);
  return json;
}

ExecutionLabel label_from(const Json& json) {
  ExecutionLabel label{json.at("id"), json.at("planId"), json.at("cluster"), json.at("startedAtMs"),
                       json.at("rollback")};
  take(json, "datastream", label.datastream);
  take(json, "sequence", label.sequence);
  return label;
}

constexpr std::array<std::pair<const char*, std::int64_t Progress::*>, 10> kFigures{{
    {"updatedAtMs", &Progress::updated_at_ms},
    {"throttleBytesPerSec", &Progress::throttle},
    {"entries", &Progress::entries},
    {"waiting", &Progress::waiting},
    {"moving", &Progress::moving},
    {"done", &Progress::done},
    {"skipped", &Progress::skipped},
    {"cancelled", &Progress::cancelled},
    {"bytesTotal", &Progress::bytes_total},
    {"bytesCopied", &Progress::bytes_copied},
}};

Json progress_json(const Progress& progress) {
  Json json = label_json(progress.label);
  json["state"] = name_of(progress.state);
  for (const auto& [key, figure] : kFigures) json[key] = progress.*figure;
  json["timeLeftMs"] = progress.time_left_ms ? Json(*progress.time_left_ms) : Json();
  put(json, "windowClosed", progress.window_closed);
  json["stalls"] = progress.stalls;
  json["warnings"] = progress.warnings;
  json["throttlesLeft"] = progress.throttles_left;
  put(json, "autoThrottle", progress.auto_throttle);
  for (const BrokerRate& rate : progress.rates) {
    json["rates"].push_back({{"broker", rate.side.broker},
                             {"direction", name_of(rate.side.direction)},
                             {"bytesPerSec", rate.copy},
                             {"writesBytesPerSec", rate.writes},
                             {"backedOff", rate.backed_off},
                             {"why", rate.why}});
  }
  return json;
}

Progress progress_from(const Json& json) {
  Progress progress{label_from(json), RunState(place_among(kRunStateNames, json.at("state")))};
  for (const auto& [key, figure] : kFigures) progress.*figure = json.at(key);
  take(json, "timeLeftMs", progress.time_left_ms);
  take(json, "windowClosed", progress.window_closed);
  take(json, "stalls", progress.stalls);
  take(json, "warnings", progress.warnings);
  take(json, "throttlesLeft", progress.throttles_left);
  take(json, "autoThrottle", progress.auto_throttle);
  for (const Json& rate : json.value("rates", Json::array())) {
    const auto direction = CopyDirection(place_among(kDirectionNames, rate.at("direction")));
    progress.rates.push_back({{rate.at("broker"), direction},
                              rate.at("bytesPerSec"),
                              rate.at("writesBytesPerSec"),
                              rate.at("backedOff"),
                              rate.at("why")});
    if (progress.rates.back().writes < 0) refuse_damaged("a rate is negative");
  }
  return progress;
}

Json outcomes_json(std::span<const EntryOutcome> outcomes) {
  Json list = Json::array();
  for (const EntryOutcome& outcome : outcomes) {
    Json& json = list.emplace_back();
    json["entry"] = outcome.entry;
    json["outcome"] = kOutcomeNames.at(static_cast<std::size_t>(outcome.kind));
    put(json, "why", outcome.why);
    put(json, "left", outcome.left);
  }
  return list;
}

std::vector<EntryOutcome> outcomes_from(const Json& list) {
  std::vector<EntryOutcome> outcomes;
  for (const Json& json : list) {
    EntryOutcome& outcome = outcomes.emplace_back(EntryOutcome{
        json.at("entry"), EntryOutcome::Kind(place_among(kOutcomeNames, json.at("outcome")))});
    take(json, "why", outcome.why);
    take(json, "left", outcome.left);
  }
  return outcomes;
}

Json move_json(std::uint32_t entry, const Move& move) {
  Json json = Json::object();
  json["entry"] = entry;
  json["at"] = move.at;
  put(json, "changed", move.changed);
  put(json, "undo", move.undo);
  put(json, "why", move.why);
  if (!move.step) return json;
  Json& step = json["step"] = Json::object();
  put(step, "to", move.step->to);
  put(step, "broker", move.step->broker);
  put(step, "dir", move.step->dir);
  put(step, "restoring", move.step->restoring);
  put(step, "sent", move.step->sent);
  put(step, "instead", move.step->instead);
  return json;
}

Move move_from(const Json& json) {
  Move move{json.at("at")};
  take(json, "changed", move.changed);
  take(json, "undo", move.undo);
  take(json, "why", move.why);
  if (move.at.empty()) refuse_damaged("a move has no replicas");
  if (!json.contains("step")) return move;
  const Json& stored = json.at("step");
  MoveStep& step = move.step.emplace();
  take(stored, "to", step.to);
  take(stored, "broker", step.broker);
  take(stored, "dir", step.dir);
  take(stored, "restoring", step.restoring);
  take(stored, "sent", step.sent);
  take(stored, "instead", step.instead);
  if (step.to.empty() && !step.broker) refuse_damaged("a step has no target");
  return move;
}

Json throttles_json(const HeldThrottles& held) {
  Json list = Json::array();
  for (const auto& [key, rate] : held.rates) {
    Json& json = list.emplace_back();
    json["broker"] = key.first;
    json["key"] = key.second;
    put(json, "earlier", rate.earlier);
    json["written"] = rate.written;
  }
  for (const auto& [key, replicas] : held.lists) {
    Json& json = list.emplace_back();
    json["topic"] = key.first;
    json["topicId"] = replicas.topic_id;
    json["key"] = key.second;
    put(json, "earlier", replicas.earlier);
    json["added"] = replicas.added;
  }
  return list;
}

HeldThrottles throttles_from(const Json& list) {
  HeldThrottles held;
  for (const Json& json : list) {
    if (json.contains("broker")) {
      HeldRate& rate =
          held.rates[{json.at("broker").get<BrokerId>(), key_among(kBrokerThrottleKeys, json)}];
      take(json, "earlier", rate.earlier);
      json.at("written").get_to(rate.written);
    } else {
      HeldList& replicas =
          held.lists[{json.at("topic").get<std::string>(), key_among(kTopicThrottleKeys, json)}];
      json.at("topicId").get_to(replicas.topic_id);
      take(json, "earlier", replicas.earlier);
      json.at("added").get_to(replicas.added);
    }
  }
  return held;
}

Json lost_json(const LostThrottles& lost) {
  Json list = Json::array();
  for (const auto& [key, rate] : lost.rates) {
    list.push_back({{"broker", key.first}, {"key", key.second}, {"value", rate}});
    if (lost.earlier_rates.contains(key)) list.back()["earlier"] = lost.earlier_rates.at(key);
  }
  for (const auto& [key, items] : lost.items) {
    list.push_back({{"topic", key.first}, {"key", key.second}, {"items", items}});
  }
  return list;
}

LostThrottles lost_from(const Json& list) {
  LostThrottles lost;
  for (const Json& json : list) {
    if (json.contains("broker")) {
      const std::string_view key = key_among(kBrokerThrottleKeys, json);
      const std::pair where{json.at("broker").get<BrokerId>(), key};
      json.at("value").get_to(lost.rates[where]);
      if (json.contains("earlier")) json.at("earlier").get_to(lost.earlier_rates[where]);
    } else {
      const std::string_view key = key_among(kTopicThrottleKeys, json);
      json.at("items").get_to(lost.items[{json.at("topic").get<std::string>(), key}]);
    }
  }
  return lost;
}

Json stated_json(const StatedFacts& stated) {
  Json json = Json::object();
  put(json, "racks", stated.racks);
  put(json, "capacityBytes", stated.capacity_bytes);
  put(json, "assumedBrokers", stated.assumed_brokers);
  return json;
}

StatedFacts stated_from(const Json& json) {
  StatedFacts stated;
  take(json, "racks", stated.racks);
  take(json, "capacityBytes", stated.capacity_bytes);
  take(json, "assumedBrokers", stated.assumed_brokers);
  if (stated.capacity_bytes.value_or(1) <= 0) refuse_damaged("its capacity is not positive");
  return stated;
}

// The marks of directories have a list of their own, which an older weir passes over.
void put_known_marks(Json& json, const std::vector<Mark>& marks) {
  json["knownMarks"] = Json::array();
  for (const Mark& mark : marks) {
    Json& list = json[mark.dir.empty() ? "knownMarks" : "knownDirMarks"];
    list.push_back({{"id", mark.broker},
                    {"mark", kMarkNames.at(static_cast<std::size_t>(mark.kind))},
                    {"sinceMs", mark.since_ms}});
    put(list.back(), "untilMs", mark.until_ms);
    put(list.back(), "dir", mark.dir);
  }
}

void add_marks_from(const Json& list, std::vector<Mark>& marks) {
  for (const Json& json : list) {
    marks.push_back(
        {json.at("id"), MarkKind(place_among(kMarkNames, json.at("mark"))), json.at("sinceMs")});
    take(json, "untilMs", marks.back().until_ms);
    take(json, "dir", marks.back().dir);
  }
}

void put_dirs(Json& json, const char* key, const DirSet& dirs) {
  for (const BrokerDir& dir : dirs) json[key].push_back({{"id", dir.broker}, {"dir", dir.path}});
}

DirSet dirs_from(const Json& json, const char* key) {
  DirSet dirs;
  for (const Json& dir : json.value(key, Json::array())) dirs.insert({dir.at("id"), dir.at("dir")});
  return dirs;
}

ExecutionEntry entry_from(const Json& json) {
  ExecutionEntry entry{{json.at("topic"), json.at("partition")}, json.at("from"), json.at("to")};
  take(json, "fromDirs", entry.from_dirs);
  take(json, "toDirs", entry.to_dirs);
  take(json, "bytes", entry.bytes);
  if (entry.from.empty() || entry.to.empty()) refuse_damaged("an entry has no replicas");
  return entry;
}

}  // namespace

std::string to_json(const Progress& progress) { return json_text(progress_json(progress)); }

namespace executing {

void refuse_damaged(std::string_view cause) {
  throw std::runtime_error(fmt::format(
      "cannot read {}: the stored value is damaged ({}). Check that only weir writes to the state "
      "topic.",
      kWhat, cause));
}

std::string write_plan(const ExecutionPlan& plan) {
  Json json = label_json(plan.label);
  json["throttleBytesPerSec"] = plan.settings.throttle;
  put(json, "autoThrottle", plan.settings.auto_throttle);
  json["concurrency"] = plan.settings.concurrency;
  json["ignoreMinIsr"] = plan.settings.ignore_min_isr;
  json["stallAfterMs"] = plan.settings.stall_after.count();
  json["maxDisk"] = plan.max_disk;
  json["removeBrokers"] = plan.remove_brokers;
  json["demoteBrokers"] = plan.demote_brokers;
  json["goneBrokers"] = plan.gone_brokers;
  json["toBrokers"] = plan.to_brokers;
  json["topicIds"] = plan.topic_ids;
  put(json, "emptiedBrokers", plan.emptied_brokers);
  if (plan.stated != StatedFacts{}) json["stated"] = stated_json(plan.stated);
  if (plan.known_marks) put_known_marks(json, *plan.known_marks);
  put_dirs(json, "removeDirs", plan.remove_dirs);
  put_dirs(json, "goneDirs", plan.gone_dirs);
  if (!plan.pins.empty()) json["pins"] = Json::parse(to_json(plan.pins));
  if (!plan.ignored_pins.empty()) json["ignoredPins"] = Json::parse(to_json(plan.ignored_pins));
  Json& entries = json["entries"] = Json::array();
  for (const ExecutionEntry& entry : plan.entries) {
    Json& stored = entries.emplace_back();
    stored["topic"] = entry.partition.topic;
    stored["partition"] = entry.partition.index;
    stored["from"] = entry.from;
    stored["to"] = entry.to;
    put(stored, "fromDirs", entry.from_dirs);
    put(stored, "toDirs", entry.to_dirs);
    put(stored, "bytes", entry.bytes);
  }
  return versioned(std::move(json));
}

ExecutionPlan read_plan(const std::string& value) {
  return read_stored(value, kWhat, kJournalVersion, [](const Json& json) {
    ExecutionPlan plan{
        label_from(json),
        {json.at("throttleBytesPerSec"), json.at("concurrency"), json.at("ignoreMinIsr"),
         Millis(json.at("stallAfterMs").get<std::int64_t>())},
        json.at("maxDisk")};
    take(json, "autoThrottle", plan.settings.auto_throttle);
    take(json, "removeBrokers", plan.remove_brokers);
    take(json, "demoteBrokers", plan.demote_brokers);
    take(json, "goneBrokers", plan.gone_brokers);
    take(json, "toBrokers", plan.to_brokers);
    take(json, "topicIds", plan.topic_ids);
    take(json, "emptiedBrokers", plan.emptied_brokers);
    if (json.contains("stated")) plan.stated = stated_from(json.at("stated"));
    if (json.contains("knownMarks")) {
      add_marks_from(json.at("knownMarks"), plan.known_marks.emplace());
      add_marks_from(json.value("knownDirMarks", Json::array()), *plan.known_marks);
    }
    plan.remove_dirs = dirs_from(json, "removeDirs");
    plan.gone_dirs = dirs_from(json, "goneDirs");
    take_pins(json, "pins", plan.pins);
    take_pins(json, "ignoredPins", plan.ignored_pins);
    for (const Json& entry : json.at("entries")) plan.entries.push_back(entry_from(entry));
    return plan;
  });
}

std::string write_head(const Progress& progress, const ExecutionState& state, std::size_t pages,
                       std::span<const EntryOutcome> outcomes) {
  Json json = Json::object();
  json["progress"] = progress_json(progress);
  put(json, "cancelling", state.cancelling);
  put(json, "handedOver", state.handed_over);
  Json& moves = json["moves"] = Json::array();
  for (const auto& [entry, move] : state.moves) moves.push_back(move_json(entry, move));
  json["throttles"] = throttles_json(state.throttles);
  if (!state.lost.empty()) json["lostThrottles"] = lost_json(state.lost);
  put(json, "removedLostThrottles", state.removed_lost);
  json["pages"] = pages;
  json["outcomes"] = outcomes_json(outcomes);
  const bool computed = std::ranges::any_of(state.throttles.rates, [](const auto& rate) {
    return std::ranges::any_of(rate.second.written, is_computed_rate);
  });
  return versioned(std::move(json),
                   computed || (progress.auto_throttle && !progress.ended()) ? 2 : 1);
}

Head read_head(const std::string& value) {
  return read_stored(value, kWhat, kJournalVersion, [](const Json& json) {
    Head head{progress_from(json.at("progress")),
              {.throttles = throttles_from(json.at("throttles"))},
              json.at("pages"),
              outcomes_from(json.at("outcomes"))};
    take(json, "cancelling", head.state.cancelling);
    take(json, "handedOver", head.state.handed_over);
    take(json, "removedLostThrottles", head.state.removed_lost);
    if (json.contains("lostThrottles")) head.state.lost = lost_from(json.at("lostThrottles"));
    for (const Json& move : json.at("moves")) {
      head.state.moves[move.at("entry").get<std::uint32_t>()] = move_from(move);
    }
    if (head.progress.throttle <= 0) refuse_damaged("its throttle is not positive");
    return head;
  });
}

std::string write_page(std::span<const EntryOutcome> outcomes) {
  return versioned({{"outcomes", outcomes_json(outcomes)}});
}

std::vector<EntryOutcome> read_page(const std::string& value) {
  return read_stored(value, kWhat, kJournalVersion,
                     [](const Json& json) { return outcomes_from(json.at("outcomes")); });
}

std::string write_requests(const StoredRequests& stored) {
  Json json{{"id", stored.execution}, {"cancel", stored.requests.cancel}};
  put(json, stored.requests.auto_throttle ? "ceilingBytesPerSec" : "throttleBytesPerSec",
      stored.requests.throttle);
  put(json, "ignoreMinIsr", stored.requests.ignore_min_isr);
  put(json, "leaveRunning", stored.requests.leave_running);
  put(json, "windowClosed", stored.requests.window_closed);
  if (stored.requests.stated) json["stated"] = stated_json(*stored.requests.stated);
  return versioned(std::move(json));
}

StoredRequests read_requests(const std::string& value) {
  return read_stored(value, kWhat, kJournalVersion, [](const Json& json) {
    StoredRequests stored{json.at("id"), {json.at("cancel")}};
    stored.requests.auto_throttle = json.contains("ceilingBytesPerSec");
    take(json, stored.requests.auto_throttle ? "ceilingBytesPerSec" : "throttleBytesPerSec",
         stored.requests.throttle);
    take(json, "ignoreMinIsr", stored.requests.ignore_min_isr);
    take(json, "leaveRunning", stored.requests.leave_running);
    take(json, "windowClosed", stored.requests.window_closed);
    if (json.contains("stated")) stored.requests.stated = stated_from(json.at("stated"));
    if (stored.requests.throttle.value_or(1) <= 0) refuse_damaged("its throttle is not positive");
    return stored;
  });
}

}  // namespace executing
}  // namespace weir::balancer
