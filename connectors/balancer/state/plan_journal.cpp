#include "connectors/balancer/state/plan_journal.h"

#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr int kFormatVersion = 1;

std::string encode(const Liveness& liveness) {
  nlohmann::json down = nlohmann::json::array();
  for (const auto& [id, since_ms] : liveness.down_since_ms) {
    down.push_back({{"id", id}, {"sinceMs", since_ms}});
  }
  nlohmann::json value{{"version", kFormatVersion},
                       {"cluster", liveness.cluster.value_or("")},
                       {"live", liveness.live},
                       {"down", down}};
  for (const auto& [id, rack] : liveness.racks) {
    value["racks"].push_back({{"id", id}, {"rack", rack}});
  }
  if (liveness.changed_at_ms) value["changedAtMs"] = *liveness.changed_at_ms;
  return json_text(value);
}

}  // namespace

PlanJournal::PlanJournal(std::shared_ptr<PersistedMap> store, std::string_view host_cluster,
                         std::string datastream, std::string_view plan_topic)
    : store_(std::move(store)),
      datastream_(std::move(datastream)),
      plan_key_(fmt::format("balancer/{}/{}/{}/plan", host_cluster, datastream_, plan_topic)),
      liveness_key_(
          fmt::format("balancer/{}/{}/{}/brokers", host_cluster, datastream_, plan_topic)) {}

PlanJournal::Entry PlanJournal::read_plan() {
  const std::optional<Stored> stored = store_->get(plan_key_);
  if (!stored) {
    plan_revision_ = kAbsent;
    return {};
  }
  const std::string what = "the last plan of balancer " + datastream_;
  Entry entry{.parts =
                  read_stored(stored->value, what, kFormatVersion, [](const nlohmann::json& value) {
                    return value.at("parts").get<std::vector<std::string>>();
                  })};
  PlanAssembler assembler(datastream_);
  for (const std::string& part : entry.parts) assembler.add({.key = datastream_, .value = part});
  entry.plan = assembler.latest();
  if (!entry.plan) {
    throw std::runtime_error(fmt::format(
        "cannot read {}: its parts make no plan that this weir knows. Upgrade weir.", what));
  }
  plan_revision_ = stored->revision;
  return entry;
}

void PlanJournal::write_plan(const std::vector<std::string>& parts) {
  const std::string value = nlohmann::json{{"version", kFormatVersion}, {"parts", parts}}.dump();
  const WriteResult result = store_->put(plan_key_, value, plan_revision_);
  if (result.outcome == WriteOutcome::kLost) {
    throw RetriableError("cannot store the plan: another host has stored one since");
  }
  if (result.outcome == WriteOutcome::kUnknown) {
    throw RetriableError("cannot store the plan: " + result.cause);
  }
  plan_revision_ = result.revision;
}

Liveness PlanJournal::read_liveness() const {
  const std::optional<Stored> stored = store_->get(liveness_key_);
  return stored ? decode_liveness(stored->value) : Liveness{};
}

void PlanJournal::write_liveness(const Liveness& liveness) {
  update(*store_, liveness_key_, [&](const std::optional<std::string>& before) {
    if (before) (void)decode_liveness(*before);  // Refuses a newer version's value.
    return encode(liveness);
  });
}

Liveness PlanJournal::decode_liveness(const std::string& value) const {
  const std::string what = "the live brokers of balancer " + datastream_;
  return read_stored(value, what, kFormatVersion, [](const nlohmann::json& stored) {
    Liveness liveness{.cluster = stored.at("cluster").get<std::string>(),
                      .live = stored.at("live").get<BrokerSet>()};
    if (stored.contains("changedAtMs")) {
      liveness.changed_at_ms = stored.at("changedAtMs").get<std::int64_t>();
    }
    for (const nlohmann::json& down : stored.at("down")) {
      liveness.down_since_ms[down.at("id").get<BrokerId>()] = down.at("sinceMs");
    }
    for (const nlohmann::json& placed : stored.value("racks", nlohmann::json::array())) {
      liveness.racks[placed.at("id").get<BrokerId>()] = placed.at("rack").get<std::string>();
    }
    return liveness;
  });
}

}  // namespace weir::balancer
