#include "connectors/balancer/publisher/state.h"

#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

OrderedJson plan_summary(const PublishedPlan& last) {
  return {{"sequence", last.publication.sequence},
          {"id", last.plan.id},
          {"createdAtMs", last.publication.created_at_ms},
          {"moves", last.plan.moves},
          {"bytesMoved", last.plan.bytes_moved}};
}

void add_outage(const Outage& outage, OrderedJson& out) {
  OrderedJson& down = out["downBrokers"] = OrderedJson::array();
  for (const DownBroker& broker : outage.brokers) {
    down.push_back({{"id", broker.id},
                    {"failedDisk", broker.failed_disk},
                    {"sinceMs", broker.since_ms},
                    {"replicas", broker.replicas},
                    {"healsAtMs", or_null(broker.heals_at_ms)}});
  }
  out["offlinePartitions"] = outage.offline_partitions;
}

void add_model(const LoadModelStatus& model, OrderedJson& out) {
  if (!model.waiting_for.empty()) out["nextRoundNeeds"] = model.waiting_for;
  out["brokersWithoutData"] = model.brokers_without_data;
  out["completeRounds"] = model.complete_rounds;
  out["samples"] = model.samples;
  out["unknownSeries"] = model.unknown_series;
  out["fencedRecords"] = model.fenced_records;
  out["undecodableRecords"] = model.undecodable_records;
  if (!model.last_decode_error.empty()) out["lastDecodeError"] = model.last_decode_error;
}

}  // namespace

std::string BalancerState::waiting_for() const {
  const auto& [phase, why] = publisher_status.decision;
  const bool about_metrics = phase == Phase::kNoMetrics || phase == Phase::kStale;
  std::string text = why;
  if (about_metrics && !model.waiting_for.empty()) text += "; waiting for " + model.waiting_for;
  if (!model.dropping.empty()) text += "; " + model.dropping;
  return text;
}

std::string to_json(const BalancerState& state, std::string_view datastream) {
  const PublisherStatus& publisher_status = state.publisher_status;
  OrderedJson out{{"datastream", datastream},
                  {"state", name_of(publisher_status.decision.phase)},
                  {"healthy", state.healthy},
                  {"waitingFor", state.waiting_for()}};
  if (const auto& round = state.round) {
    out["round"] = {{"cluster", round->cluster}, {"takenAtMs", or_null(round->taken_at_ms)}};
    if (const auto& cpu = round->cpu) {
      out["cpu"] = {
          {"on", cpu->is_on()}, {"windows", cpu->windows}, {"error", or_null(cpu->error)}};
      if (!cpu->is_on()) out["cpu"]["whyOff"] = cpu->why_off;
    }
  }
  if (publisher_status.round_ms) out["judgedRoundMs"] = *publisher_status.round_ms;
  add_outage(publisher_status.outage, out);
  add_model(state.model, out);
  if (publisher_status.plan) out["plan"] = plan_summary(*publisher_status.plan);
  out["marks"] = mark_list_json(publisher_status.marks);
  out["pins"] = OrderedJson::parse(to_json(publisher_status.pins)).at("pins");
  if (const auto& without = publisher_status.without_transactions) {
    out["transactional"] = without->empty();
    if (!without->empty()) out["fencing"] = "only the lease is checked before sending: " + *without;
  }
  return json_text(out);
}

}  // namespace weir::balancer
