#include "connectors/balancer/state/roll_journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

// The saved lists have a key of their own, since they can be large and only the runner reads them.
// Either key may be a write ahead of the other: lists are saved before any is changed, and dropped
// only once they are back.
namespace weir::balancer {
namespace {

constexpr int kRollVersion = 1;
constexpr std::string_view kRollNoun = "the rolling restart";

std::string roll_key(std::string_view cluster, std::string_view part) {
  return fmt::format("roll/{}/{}", cluster, part);
}

[[noreturn]] void refuse_roll(std::string_view fault) {
  throw std::runtime_error(
      fmt::format("cannot read {}: the stored value is damaged ({}). Check that only weir writes "
                  "to the state topic.",
                  kRollNoun, fault));
}

template <typename Enum>
Enum named_value(const auto& names, const nlohmann::json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) refuse_roll("it has the unknown word " + json_text(name));
  return static_cast<Enum>(found - names.begin());
}

OrderedJson node_json(const RollNode& node) {
  return {{"id", node.id},
          {"broker", node.broker},
          {"voter", node.voter},
          {"host", node.host},
          {"port", node.port},
          {"rack", node.rack},
          {"state", kNodeStateNames[static_cast<std::size_t>(node.state)]},
          {"runs", node.runs},
          {"runner", node.runner},
          {"problem", node.problem},
          {"token", or_null(node.token)},
          {"tokenAtMs", node.token_at_ms},
          {"left", node.left}};
}

RollNode read_node(const nlohmann::json& json) {
  const nlohmann::json& token = json.at("token");
  return {.id = json.at("id").get<BrokerId>(),
          .broker = json.at("broker"),
          .voter = json.at("voter"),
          .host = json.at("host"),
          .port = json.at("port"),
          .rack = json.at("rack"),
          .state = named_value<NodeState>(kNodeStateNames, json.at("state")),
          .runs = json.at("runs"),
          .runner = json.at("runner"),
          .problem = json.at("problem"),
          .token = token.is_null() ? std::nullopt : std::optional(token.get<std::int32_t>()),
          .token_at_ms = json.at("tokenAtMs"),
          .left = json.at("left")};
}

OrderedJson roll_json(const Roll& roll) {
  OrderedJson json{{"id", roll.id},
                   {"state", kRollStateNames[static_cast<std::size_t>(roll.state)]},
                   {"phase", kRollPhaseNames[static_cast<std::size_t>(roll.phase)]},
                   {"waiting", roll.waiting},
                   {"stop", nullptr},
                   {"warnings", roll.warnings},
                   {"startedAtMs", roll.started_at_ms},
                   {"updatedAtMs", roll.updated_at_ms},
                   {"timeoutMs", roll.settings.timeout.count()},
                   {"settleMs", roll.settings.settle.count()},
                   {"concurrency", roll.settings.concurrency},
                   {"allowDowntime", roll.settings.allow_downtime},
                   {"handedOver", roll.handed_over},
                   {"nodes", OrderedJson::array()}};
  if (roll.stop) {
    json["stop"] = {{"cause", kStopCauseNames[static_cast<std::size_t>(roll.stop->cause)]},
                    {"why", roll.stop->why}};
  }
  for (const RollNode& node : roll.nodes) json["nodes"].push_back(node_json(node));
  return json;
}

std::string roll_head(const Roll& roll) {
  OrderedJson json{{"version", kRollVersion}};
  json.update(roll_json(roll));
  return json_text(json);
}

Roll read_roll_head(const std::string& value) {
  return read_stored(value, kRollNoun, kRollVersion, [](const nlohmann::json& json) {
    Roll roll{.id = json.at("id"),
              .started_at_ms = json.at("startedAtMs"),
              .updated_at_ms = json.at("updatedAtMs"),
              .settings = {Millis{json.at("timeoutMs").get<std::int64_t>()},
                           Millis{json.at("settleMs").get<std::int64_t>()}, json.at("concurrency"),
                           json.at("allowDowntime")},
              .state = named_value<RollState>(kRollStateNames, json.at("state")),
              .phase = named_value<RollPhase>(kRollPhaseNames, json.at("phase")),
              .waiting = json.at("waiting"),
              .warnings = json.at("warnings").get<std::vector<std::string>>(),
              .handed_over = json.at("handedOver")};
    if (const nlohmann::json& stop = json.at("stop"); !stop.is_null()) {
      roll.stop = {named_value<StopCause>(kStopCauseNames, stop.at("cause")), stop.at("why")};
    }
    for (const nlohmann::json& node : json.at("nodes")) roll.nodes.push_back(read_node(node));
    if (!roll.ended() && roll.nodes_in(NodeState::kDone).size() == roll.nodes.size()) {
      refuse_roll("it has not ended, and has no broker left");
    }
    return roll;
  });
}

std::string saved_text(const Roll& roll) {
  OrderedJson partitions = OrderedJson::array();
  for (const auto& [name, list] : roll.saved) {
    partitions.push_back({{"topic", name.topic},
                          {"partition", name.index},
                          {"replicas", std::vector(list.replicas.begin(), list.replicas.end())},
                          {"leader", list.leader}});
  }
  return json_text(OrderedJson{
      {"version", kRollVersion}, {"roll", roll.id}, {"partitions", std::move(partitions)}});
}

SavedLists read_saved(const std::string& value, std::string_view roll_id) {
  return read_stored(value, kRollNoun, kRollVersion, [&](const nlohmann::json& json) {
    SavedLists saved;
    if (json.at("roll").get<std::string>() != roll_id) return saved;
    for (const nlohmann::json& each : json.at("partitions")) {
      const auto replicas = each.at("replicas").get<std::vector<BrokerId>>();
      saved[{each.at("topic"), each.at("partition")}] = {{replicas.begin(), replicas.end()},
                                                         each.at("leader").get<BrokerId>()};
    }
    return saved;
  });
}

Revision put_roll(PersistedMap& map, const std::string& key, const std::string& value,
                  Revision expected) {
  const WriteResult result = map.put(key, value, expected);
  if (result.outcome == WriteOutcome::kWon) return result.revision;
  const std::string text = fmt::format(
      "cannot store {}: {}", kRollNoun,
      result.outcome == WriteOutcome::kLost ? "another write came first." : result.cause);
  if (result.refused) throw std::runtime_error(text);
  throw RetriableError(text);
}

}  // namespace

std::optional<Roll> read_roll(const PersistedMap& map, std::string_view cluster_id) {
  const std::optional<Stored> stored = map.get(roll_key(cluster_id, "head"));
  return stored ? std::optional(read_roll_head(stored->value)) : std::nullopt;
}

std::string roll_in_the_way(const PersistedMap& map, std::string_view cluster_id,
                            std::int64_t now_ms) {
  const std::optional<Roll> roll = read_roll(map, cluster_id);
  return roll && roll->holds_plans_back(now_ms) ? describe(*roll) : "";
}

void require_no_roll(const PersistedMap& map, std::string_view cluster_id, std::int64_t now_ms) {
  const std::string why = roll_in_the_way(map, cluster_id, now_ms);
  if (!why.empty()) throw std::runtime_error(fmt::format("nothing was changed, since {}.", why));
}

void require_ended_execution(const PersistedMap& map, std::string_view cluster_id) {
  if (const auto run = read_progress(map, cluster_id); run && !run->ended()) {
    throw std::runtime_error(
        fmt::format("nothing was changed, since the execution of plan {} has not ended. See `weir "
                    "apply --status`.",
                    run->label.plan_id));
  }
}

void require_idle_cluster(const PersistedMap& map, std::string_view cluster_id) {
  if (const std::optional<Roll> roll = read_roll(map, cluster_id); roll && !roll->ended()) {
    throw std::runtime_error(fmt::format("nothing was changed, since {}.", describe(*roll)));
  }
  require_ended_execution(map, cluster_id);
}

void begin_roll(PersistedMap& map, std::string_view cluster_id, const Roll& roll) {
  map.sync();
  const std::string key = roll_key(cluster_id, "head");
  const Revision revision = map.get(key).value_or(Stored{}).revision;
  require_idle_cluster(map, cluster_id);
  put_roll(map, key, roll_head(roll), revision);
}

void ask_to_cancel_roll(PersistedMap& map, std::string_view cluster_id, std::string_view roll_id) {
  update(map, roll_key(cluster_id, "cancel"), [&](const std::optional<std::string>&) {
    return json_text(OrderedJson{{"version", kRollVersion}, {"roll", roll_id}});
  });
}

std::string to_json(const Roll& roll) { return json_text(roll_json(roll)); }

RollJournal::RollJournal(PersistedMap& map, std::string_view cluster_id, std::string roll_id)
    : map_(map), cluster_id_(cluster_id), roll_id_(std::move(roll_id)) {}

Roll RollJournal::load() {
  map_.sync();
  const std::optional<Stored> head = map_.get(roll_key(cluster_id_, "head"));
  Roll roll = head ? read_roll_head(head->value) : Roll{};
  if (roll.id != roll_id_)
    throw std::runtime_error("another roll has taken the place of this one.");
  if (!roll.ended())
    require_ended_execution(map_, cluster_id_);  // One may begin while it lies idle.
  const std::optional<Stored> saved = map_.get(roll_key(cluster_id_, "saved"));
  head_revision_ = head->revision;
  saved_revision_ = saved ? saved->revision : kAbsent;
  roll.saved = saved_ = saved ? read_saved(saved->value, roll_id_) : SavedLists{};
  return roll;
}

void RollJournal::store(const Roll& roll) {
  if (roll.saved != saved_) {
    saved_revision_ =
        put_roll(map_, roll_key(cluster_id_, "saved"), saved_text(roll), saved_revision_);
    saved_ = roll.saved;
  }
  head_revision_ = put_roll(map_, roll_key(cluster_id_, "head"), roll_head(roll), head_revision_);
}

bool RollJournal::cancel_is_asked() const {
  const std::optional<Stored> stored = map_.get(roll_key(cluster_id_, "cancel"));
  return stored &&
         read_stored(stored->value, kRollNoun, kRollVersion, [&](const nlohmann::json& json) {
           return json.at("roll").get<std::string>() == roll_id_;
         });
}

}  // namespace weir::balancer
