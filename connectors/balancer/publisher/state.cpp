#include "connectors/balancer/publisher/state.h"

#include "connectors/balancer/formats/json_writer.h"

namespace weir::balancer {
namespace {

void write_newest_round(json::Writer& out, const Snapshot& round) {
  out.key("round").open('{').field("cluster", round.cluster);
  out.field("takenAtMs", round.taken_at_ms).close('}');
}

void write_plan(json::Writer& out, const PublishedPlan& last) {
  out.key("plan").open('{').field("sequence", last.publication.sequence).field("id", last.plan.id);
  out.field("createdAtMs", last.publication.created_at_ms).field("moves", last.plan.moves);
  out.field("bytesMoved", last.plan.bytes_moved).close('}');
}

void write_outage(json::Writer& out, const Outage& outage) {
  out.key("downBrokers").open('[');
  for (const DownBroker& broker : outage.brokers) {
    out.open('{').field("id", broker.id).field("failedDisk", broker.failed_disk);
    out.field("sinceMs", broker.since_ms);
    out.field("replicas", broker.replicas).field("healsAtMs", broker.heals_at_ms).close('}');
  }
  out.close(']').field("offlinePartitions", outage.offline_partitions);
}

void write_model(json::Writer& out, const LoadModelStatus& model) {
  out.known("nextRoundNeeds", model.waiting_for);
  out.field("brokersWithoutData", model.brokers_without_data);
  out.field("completeRounds", model.complete_rounds).field("samples", model.samples);
  out.field("unknownSeries", model.unknown_series).field("fencedRecords", model.fenced_records);
  out.field("undecodableRecords", model.undecodable_records);
  out.known("lastDecodeError", model.last_decode_error);
}

}  // namespace

std::string BalancerState::waiting_for() const {
  const auto& [phase, why] = outlook.decision;
  const bool about_metrics = phase == Phase::kNoMetrics || phase == Phase::kStale;
  std::string text = why;
  if (about_metrics && !model.waiting_for.empty()) text += "; waiting for " + model.waiting_for;
  if (!model.dropping.empty()) text += "; " + model.dropping;
  return text;
}

std::string to_json(const BalancerState& state, std::string_view datastream) {
  const Outlook& outlook = state.outlook;
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("datastream", datastream).field("state", name_of(outlook.decision.phase));
  out.field("healthy", state.healthy).field("waitingFor", state.waiting_for());
  if (state.round) write_newest_round(out, *state.round);
  out.known("judgedRoundMs", outlook.round_ms);
  write_outage(out, outlook.outage);
  write_model(out, state.model);
  if (outlook.plan) write_plan(out, *outlook.plan);
  out.key("marks").raw(to_json(outlook.marks));
  if (const auto& without = outlook.without_transactions) {
    out.field("transactional", without->empty());
    if (!without->empty())
      out.field("fencing", "only the lease is checked before sending: " + *without);
  }
  return out.close('}').finish();
}

}  // namespace weir::balancer
