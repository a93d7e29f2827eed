#include "connectors/balancer/state/plan_decision.h"

#include <algorithm>

#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr int kDecisionVersion = 1;

std::string encode(const PlanDecision& decision) {
  OrderedJson value{{"version", kDecisionVersion},
                    {"sequence", decision.sequence},
                    {"createdAtMs", decision.created_at_ms},
                    {"state", name_of(decision.state)},
                    {"atMs", decision.at_ms}};
  if (!decision.why.empty()) value["why"] = decision.why;
  if (!decision.after.empty()) value["after"] = decision.after;
  if (decision.healed) value["healedBrokers"] = *decision.healed;
  if (!decision.displaced.empty()) value["displaced"] = decision.displaced;
  if (const auto& hold = decision.hold) {
    value["hold"] = {
        {"why", hold->why}, {"healedBrokers", hold->healing}, {"stateLost", hold->state_lost}};
  }
  for (const UnaskedRun& run : decision.unasked) {
    value["unasked"].push_back(
        {{"sequence", run.sequence}, {"atMs", run.at_ms}, {"bytes", run.bytes}});
  }
  return json_text(value);
}

PlanDecision decision_of(const Progress& run, const Publication& plan) {
  if (!run.ended()) return make_decision(plan, PlanState::kRunning, run.label.started_at_ms);
  if (run.state == RunState::kCancelled) {
    return make_decision(plan, PlanState::kCancelled, run.updated_at_ms,
                         run.window_closed ? "executor.window closed before its end" : "");
  }
  const std::string skipped =
      fmt::format("it skipped {} of its {} entries", run.skipped, run.entries);
  return make_decision(plan, PlanState::kDone, run.updated_at_ms, run.skipped > 0 ? skipped : "");
}

}  // namespace

PlanDecision make_decision(const Publication& plan, PlanState state, std::int64_t at_ms,
                           std::string why) {
  return {.sequence = plan.sequence,
          .created_at_ms = plan.created_at_ms,
          .state = state,
          .at_ms = at_ms,
          .why = std::move(why)};
}

bool executes(const ExecutionLabel& label, const PublishedPlan& plan) {
  if (label.rollback || label.plan_id != plan.plan.id) return false;

  // A later plan with the same changes has the same id.
  if (label.datastream.empty()) return label.started_at_ms >= plan.publication.created_at_ms;
  return label.datastream == plan.publication.datastream &&
         label.sequence == plan.publication.sequence;
}

std::optional<PlanDecision> decision_on(const PublishedPlan& plan,
                                        const std::optional<PlanDecision>& stored,
                                        const std::optional<Progress>& execution) {
  const Publication& publication = plan.publication;
  if (execution && executes(execution->label, plan)) return decision_of(*execution, publication);
  if (!stored) return std::nullopt;
  if (!stored->is_about(publication)) {
    if (stored->sequence < publication.sequence ||
        stored->created_at_ms < publication.created_at_ms) {
      return std::nullopt;
    }
    return make_decision(publication, PlanState::kVoid, stored->at_ms,
                         fmt::format("plan {} supersedes it", stored->sequence));
  }
  if (stored->state == PlanState::kRunning && execution && execution->label.id != stored->after) {
    return make_decision(publication, PlanState::kVoid, execution->label.started_at_ms,
                         "it was started, and another execution has followed");
  }
  return stored;
}

StoredDecision::StoredDecision(std::shared_ptr<PersistedMap> store, std::string_view cluster_id,
                               std::string_view plan_topic, std::string_view balancer)
    : store_(std::move(store)),
      key_(fmt::format("ruling/{}/{}/{}", cluster_id, plan_topic, balancer)) {}

std::optional<PlanDecision> StoredDecision::read() const { return decode(store_->get(key_)); }

bool StoredDecision::change(
    const std::function<std::optional<PlanDecision>(const std::optional<PlanDecision>&)>& change) {
  for (;;) {
    const std::optional<Stored> stored = store_->get(key_);
    const std::optional<PlanDecision> next = change(decode(stored));
    if (!next) return false;
    const WriteResult result =
        store_->put(key_, encode(*next), stored ? stored->revision : kAbsent);
    if (result.outcome == WriteOutcome::kWon) return true;
    if (result.outcome == WriteOutcome::kUnknown) {
      throw RetriableError(fmt::format("cannot tell whether plan {} is stored as {}: {}",
                                       next->sequence, name_of(next->state), result.cause));
    }
  }
}

std::optional<PlanDecision> StoredDecision::decode(const std::optional<Stored>& stored) const {
  if (!stored) return std::nullopt;
  return read_stored(stored->value, key_, kDecisionVersion, [&](const nlohmann::json& value) {
    const auto name = value.at("state").get<std::string>();
    const auto* const state = std::ranges::find(kPlanStateNames, name);
    if (state == kPlanStateNames.end()) {
      throw std::runtime_error(
          fmt::format("cannot read {}: this weir knows no state {:?}. Upgrade weir.", key_, name));
    }
    PlanDecision decision{.sequence = value.at("sequence").get<std::int64_t>(),
                          .created_at_ms = value.at("createdAtMs").get<std::int64_t>(),
                          .state = static_cast<PlanState>(state - kPlanStateNames.begin()),
                          .at_ms = value.at("atMs").get<std::int64_t>(),
                          .why = value.value("why", ""),
                          .after = value.value("after", ""),
                          .displaced = value.value("displaced", "")};
    if (value.contains("healedBrokers"))
      decision.healed = value.at("healedBrokers").get<BrokerSet>();
    if (const auto hold = value.find("hold"); hold != value.end()) {
      decision.hold = Hold{.why = hold->at("why").get<std::string>(),
                           .healing = hold->at("healedBrokers").get<BrokerSet>(),
                           .state_lost = hold->at("stateLost").get<bool>()};
    }
    for (const nlohmann::json& run : value.value("unasked", nlohmann::json::array())) {
      decision.unasked.push_back({run.at("sequence"), run.at("atMs"), run.at("bytes")});
    }
    return decision;
  });
}

}  // namespace weir::balancer
