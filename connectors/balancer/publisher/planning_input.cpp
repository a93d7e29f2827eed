#include "connectors/balancer/publisher/planning_input.h"

#include <algorithm>
#include <utility>

#include "connectors/balancer/cluster/common_volume.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/metrics/load_model.h"

namespace weir::balancer {
namespace {

// Bytes a second for each broker. The second is for a cluster that also carries weir's or Kafka's
// own traffic, which would outweigh so little.
constexpr double kNoise = 1024;
constexpr double kNoiseBesideOwn = 10 * 1024;

bool idle(const Snapshot& round, const std::vector<std::string>& own_topics) {
  double own = 0;
  double users = 0;
  for (const Topic& topic : round.topics) {
    const bool ours = is_housekeeping(topic.name, own_topics);
    for (const Partition& partition : topic.partitions) {
      (ours ? own : users) +=
          partition.rates[kNetworkIn].value_or(0) + partition.rates[kNetworkOut].value_or(0);
    }
  }
  const auto live = std::ranges::count(round.brokers, true, &Broker::alive);
  const double noise = own > 0 ? kNoiseBesideOwn : kNoise;
  return own + users > 0 && users < noise * static_cast<double>(live);
}

void forget_traffic(Snapshot& round) {
  if (round.cpu && round.cpu->costs) round.cpu = {.why_off = "the cluster is idle"};
  for (Topic& topic : round.topics) {
    for (Partition& partition : topic.partitions) {
      partition.rates = {};
    }
  }
}

// Use that cannot move weighs more at night than by day, and plans would follow that back and
// forth. So it keeps the weight that it has at the mean traffic.
void weigh_fixed_cpu_as_usual(Snapshot& round) {
  if (!round.cpu || !round.cpu->traffic_level) return;
  const double level = *std::exchange(round.cpu->traffic_level, std::nullopt);
  for (Broker& broker : round.brokers) {
    if (broker.cpu.fixed_cores) *broker.cpu.fixed_cores *= level;
  }
}

}  // namespace

std::shared_ptr<const Snapshot> planning_input(std::shared_ptr<const Snapshot> round,
                                               const BalancerSettings& settings,
                                               const PlanningContext& context) {
  const bool drop_traffic = !settings.policy.options.goals && idle(*round, context.own_topics);
  const auto share = context.on_one_machine ? share_of_common_volume(*round) : std::nullopt;
  const auto lost_its_rack = [&](const Broker& broker) {
    return !broker.alive && broker.rack.empty() && context.last_racks.contains(broker.id);
  };
  const bool has_cpu = round->cpu && round->cpu->costs;
  if (!drop_traffic && !share && !has_cpu && !has_cluster_facts(settings.given) &&
      std::ranges::none_of(round->brokers, lost_its_rack)) {
    return round;
  }

  auto input = std::make_shared<Snapshot>(*round);
  for (Broker& broker : input->brokers) {
    if (lost_its_rack(broker)) broker.rack = context.last_racks.at(broker.id);
  }
  if (drop_traffic) forget_traffic(*input);
  weigh_fixed_cpu_as_usual(*input);
  if (share) assume_capacity(*input, *share);
  apply_cluster_facts(settings.given, *input);
  return input;
}

}  // namespace weir::balancer
