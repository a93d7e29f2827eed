#include "connectors/balancer/state/published_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "config/text.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

// A balancer must be able to count on from any sequence on its topic.
constexpr std::int64_t kHighestSequence = std::int64_t{1} << 52;

std::optional<std::int64_t> epoch_of(const Record& record) {
  const auto header = std::ranges::find(record.headers, kEpochHeader, &Header::name);
  if (header == record.headers.end() || !header->value) return std::nullopt;
  return to_integer(*header->value);
}

}  // namespace

BrokerSet healed_by(const PublishedPlan& plan) {
  const PlanOptions& options = plan.plan.options;
  if (options.goals && !options.goals->empty()) return {};
  BrokerSet healed = plan.publication.healed;
  for (const BrokerLoads& broker : plan.plan.brokers) {
    if (!broker.alive && options.remove_brokers.contains(broker.id)) healed.insert(broker.id);
  }
  for (const PlanEntry& entry : plan.plan.entries) {
    if (entry.reason != "failed-disk") continue;
    for (const BrokerId id : entry.from) {
      const bool leaves = std::ranges::count(entry.replicas, id) == 0;
      if (leaves && !options.remove_brokers.contains(id)) healed.insert(id);
    }
  }
  return healed;
}

std::optional<PlanPart> read_plan_part(const Record& record) {
  if (!record.value) return std::nullopt;
  try {
    PlanFile file = parse_plan(std::string(*record.value),
                               fmt::format("offset {} of {}", record.offset, record.topic));
    if (!file.publication || file.publication->sequence > kHighestSequence) return std::nullopt;
    return PlanPart{std::move(file), epoch_of(record)};
  } catch (const InputError& error) {
    log::warning(fmt::format("skipped a record that is no plan: {}", error.what()));
    return std::nullopt;
  }
}

void PlanAssembler::add(const Record& record) {
  if (record.key != datastream_) return;
  if (std::optional<PlanPart> part = read_plan_part(record)) add(std::move(*part));
}

void PlanAssembler::add(PlanPart part) {
  if (cluster_ && part.file.plan.cluster != *cluster_) return;
  highest_sequence_ = std::max(highest_sequence_, part.file.publication->sequence);

  const std::int64_t epoch = part.epoch.value_or(highest_epoch_);
  if (epoch < highest_epoch_) return;
  highest_epoch_ = epoch;
  add_part(std::move(part.file));
}

void PlanAssembler::add_part(PlanFile part) {
  const std::int64_t sequence = part.publication->sequence;
  if (latest_ && sequence <= latest_->publication.sequence) return;
  if (part.part < 1 || part.part > part.parts) return;
  if (!parts_.empty()) {
    const PlanFile& held = parts_.begin()->second;
    if (sequence < held.publication->sequence) return;
    const bool same_plan = held.publication == part.publication && held.plan.id == part.plan.id &&
                           held.parts == part.parts;
    if (!same_plan) parts_.clear();
  }
  const std::int32_t number = part.part;
  const std::int32_t expected = part.parts;
  parts_.try_emplace(number, std::move(part));
  if (std::ssize(parts_) < expected) return;

  PlanFile first = std::move(parts_.extract(1).mapped());
  for (auto& [later, rest] : parts_) {
    std::ranges::move(rest.plan.entries, std::back_inserter(first.plan.entries));
  }
  parts_.clear();
  latest_ = std::make_shared<PublishedPlan>(
      PublishedPlan{std::move(first.plan), std::move(*first.publication)});
}

}  // namespace weir::balancer
