#include "connectors/balancer/state/ruling.h"

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr int kDecisionVersion = 1;

std::string encode(const Ruling& ruling) {
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("version", kDecisionVersion).field("sequence", ruling.sequence);
  out.field("createdAtMs", ruling.created_at_ms).field("state", name_of(ruling.state));
  out.field("atMs", ruling.at_ms).known("why", ruling.why).known("after", ruling.after);
  out.known("healedBrokers", ruling.healed).known("displaced", ruling.displaced);
  if (const auto& hold = ruling.hold) {
    out.key("hold").open('{').field("why", hold->why).field("healedBrokers", hold->healing);
    out.field("stateLost", hold->state_lost).close('}');
  }
  return out.close('}').finish();
}

Ruling ruling_of(const Progress& run, const Publication& plan) {
  if (!run.ended()) return make_ruling(plan, PlanState::kRunning, run.label.started_at_ms);
  if (run.state == RunState::kCancelled) {
    return make_ruling(plan, PlanState::kCancelled, run.updated_at_ms);
  }
  const std::string skipped =
      fmt::format("it skipped {} of its {} entries", run.skipped, run.entries);
  return make_ruling(plan, PlanState::kDone, run.updated_at_ms, run.skipped > 0 ? skipped : "");
}

}  // namespace

Ruling make_ruling(const Publication& plan, PlanState state, std::int64_t at_ms, std::string why) {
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

std::optional<Ruling> ruling_on(const PublishedPlan& plan, const std::optional<Ruling>& stored,
                                const std::optional<Progress>& execution) {
  const Publication& publication = plan.publication;
  if (execution && executes(execution->label, plan)) return ruling_of(*execution, publication);
  if (!stored) return std::nullopt;
  if (!stored->is_about(publication)) {
    if (stored->sequence < publication.sequence ||
        stored->created_at_ms < publication.created_at_ms) {
      return std::nullopt;
    }
    return make_ruling(publication, PlanState::kVoid, stored->at_ms,
                       fmt::format("plan {} supersedes it", stored->sequence));
  }
  if (stored->state == PlanState::kRunning && execution && execution->label.id != stored->after) {
    return make_ruling(publication, PlanState::kVoid, execution->label.started_at_ms,
                       "it was started, and another execution has followed");
  }
  return stored;
}

StoredRuling::StoredRuling(std::shared_ptr<PersistedMap> store, std::string_view cluster_id,
                           std::string_view plan_topic, std::string_view balancer)
    : store_(std::move(store)),
      key_(fmt::format("ruling/{}/{}/{}", cluster_id, plan_topic, balancer)) {}

std::optional<Ruling> StoredRuling::read() const { return decode(store_->get(key_)); }

bool StoredRuling::change(
    const std::function<std::optional<Ruling>(const std::optional<Ruling>&)>& change) {
  for (;;) {
    const std::optional<Stored> stored = store_->get(key_);
    const std::optional<Ruling> next = change(decode(stored));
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

std::optional<Ruling> StoredRuling::decode(const std::optional<Stored>& stored) const {
  if (!stored) return std::nullopt;
  return read_stored(stored->value, key_, kDecisionVersion, [&](const nlohmann::json& value) {
    const auto name = value.at("state").get<std::string>();
    const auto* const state = std::ranges::find(kPlanStateNames, name);
    if (state == kPlanStateNames.end()) {
      throw std::runtime_error(fmt::format(
          "cannot read {}: this weir knows no state {}. Upgrade weir.", key_, json_quote(name)));
    }
    Ruling ruling{.sequence = value.at("sequence").get<std::int64_t>(),
                  .created_at_ms = value.at("createdAtMs").get<std::int64_t>(),
                  .state = static_cast<PlanState>(state - kPlanStateNames.begin()),
                  .at_ms = value.at("atMs").get<std::int64_t>(),
                  .why = value.value("why", ""),
                  .after = value.value("after", ""),
                  .displaced = value.value("displaced", "")};
    if (value.contains("healedBrokers")) ruling.healed = value.at("healedBrokers").get<BrokerSet>();
    if (const auto hold = value.find("hold"); hold != value.end()) {
      ruling.hold = Hold{.why = hold->at("why").get<std::string>(),
                         .healing = hold->at("healedBrokers").get<BrokerSet>(),
                         .state_lost = hold->at("stateLost").get<bool>()};
    }
    return ruling;
  });
}

}  // namespace weir::balancer
