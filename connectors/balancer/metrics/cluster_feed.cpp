#include "connectors/balancer/metrics/cluster_feed.h"

#include "connectors/balancer/history/cpu_fit.h"

namespace weir::balancer {

void ClusterFeed::add_cpu_history(const CpuHistory& earlier) {
  cpu_history_.fill_from(earlier);
  if (snapshot_) set_snapshot(*snapshot_);
}

void ClusterFeed::set_snapshot(Snapshot snapshot) {
  const auto measured = [](const Broker& broker) { return broker.cpu.used_cores.has_value(); };
  if (!cpu_history_.empty() || std::ranges::any_of(snapshot.brokers, measured))
    fit_cpu(cpu_history_, snapshot, cpu_was_on_);
  cpu_was_on_ = snapshot.cpu && snapshot.cpu->is_on();
  snapshot_ = std::make_shared<const Snapshot>(std::move(snapshot));
}

}  // namespace weir::balancer
