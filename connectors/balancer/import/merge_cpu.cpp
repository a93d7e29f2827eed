// CPU figures belong together with the fit that they come from, so one input gives them all.
#include <algorithm>
#include <tuple>

#include "connectors/balancer/history/cpu_fit.h"
#include "connectors/balancer/import/merge.h"
#include "connectors/balancer/model/find_sorted.h"

namespace weir::balancer::input {
namespace {

// A capacity file's entry for the broker, or else its default one.
std::optional<double> declared_cores(std::span<const Facts> inputs, BrokerId broker) {
  for (const BrokerId id : {broker, kAnyBroker}) {
    for (const Facts& facts : inputs) {
      const auto entry = std::ranges::find(facts.capacities, id, &Broker::id);
      if (entry != facts.capacities.end() && entry->cpu.capacity_cores)
        return entry->cpu.capacity_cores;
    }
  }
  return std::nullopt;
}

void fit_with_declared_cores(std::span<const Facts> inputs, const CpuHistory& history,
                             Snapshot& snapshot) {
  const auto declared = [&](const Broker& broker) { return declared_cores(inputs, broker.id); };
  if (std::ranges::none_of(snapshot.brokers,
                           [&](const Broker& b) { return declared(b).has_value(); }))
    return;
  for (Broker& broker : snapshot.brokers) {
    if (history.unit() == CpuHistory::Unit::kFractionOfBroker || !broker.cpu.capacity_cores)
      broker.cpu.capacity_cores = declared(broker);
  }
  fit_cpu(history, snapshot);
}

}  // namespace

void merge_cpu(std::span<const Facts> inputs, Snapshot& snapshot) {
  const auto measures = [](const BrokerFact& said) { return said.broker.cpu != BrokerCpu{}; };
  const auto asks = [](const TopicFact& said) { return said.requests_per_sec.has_value(); };
  const Facts& best = *std::ranges::max_element(inputs, {}, [&](const Facts& facts) {
    return std::tuple(facts.cpu && facts.cpu->costs, facts.cpu.has_value(),
                      std::ranges::any_of(facts.brokers, measures),
                      std::ranges::any_of(facts.topics, asks), facts.taken_at_ms);
  });
  snapshot.cpu = best.cpu;
  for (const BrokerFact& said : best.brokers) {
    if (Broker* broker = find_sorted(snapshot.brokers, &Broker::id, said.broker.id))
      broker->cpu = said.broker.cpu;
  }
  for (const TopicFact& said : best.topics) {
    if (Topic* topic = find_sorted(snapshot.topics, &Topic::name, said.name))
      topic->requests_per_sec = said.requests_per_sec;
  }
  if (best.cpu_history) fit_with_declared_cores(inputs, *best.cpu_history, snapshot);
}

}  // namespace weir::balancer::input
