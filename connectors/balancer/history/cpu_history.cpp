#include "connectors/balancer/history/cpu_history.h"

#include <algorithm>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/cpu_load.h"

namespace weir::balancer {
namespace {

constexpr std::int64_t kWindowsKept = kCpuHistory / kCpuWindow;
constexpr std::int64_t kWindowsFresh = std::chrono::hours(1) / kCpuWindow;

// Topics come and go all day on a large cluster, so a smaller change of a broker's replicas or
// leaders than this is none.
constexpr double kSmallChange = 0.05;

void add_terms(CpuTerms& sum, const CpuTerms& terms) {
  std::ranges::transform(sum, terms, sum.begin(), std::plus{});
}

bool is_catching_up(const Topic& topic, const Partition& partition, std::size_t position) {
  const bool observes =
      std::ssize(partition.replicas) - topic.observers <= static_cast<std::ptrdiff_t>(position);
  return partition.isr && !observes &&
         std::ranges::count(*partition.isr, partition.replicas[position]) == 0;
}

}  // namespace

std::vector<CpuSample> cpu_samples_of(const Snapshot& round) {
  const BrokerLookup lookup(round.brokers);
  std::vector<CpuSample> samples(round.brokers.size());
  std::vector<double> catching_up(samples.size());
  for (const Topic& topic : round.topics) {
    const TopicWork work(topic);
    for (const Partition& partition : topic.partitions) {
      const auto live = std::ranges::count_if(
          partition.replicas, [&](BrokerId id) { return round.brokers[lookup.find(id)].alive; });
      for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
        const std::uint32_t broker = lookup.find(partition.replicas[at]);
        if (!round.brokers[broker].alive) continue;
        const bool leads =
            partition.replicas[at] == partition.leader.value_or(partition.replicas.front());
        CpuSample& sample = samples[broker];
        add_terms(sample.work,
                  leads ? work.of_leader(partition, live) : TopicWork::of_follower(partition));
        sample.leaders += leads ? 1 : 0;
        sample.disturbed |= partition.reassigning();
        catching_up[broker] += is_catching_up(topic, partition, at) ? 1 : 0;
      }
    }
  }
  for (std::size_t at = 0; at < samples.size(); ++at)
    samples[at].disturbed |= catching_up[at] > kSmallChange * samples[at].work[kReplicasHeld];
  return samples;
}

std::optional<CpuBasis> cpu_basis_of(const Snapshot& snapshot) {
  CpuBasis basis;
  bool bytes_in = false;
  for (const Topic& topic : snapshot.topics) {
    basis.requests |= topic.requests_per_sec.has_value();
    for (const Partition& partition : topic.partitions) {
      bytes_in |= partition.rates[kNetworkIn].has_value();
      basis.bytes_out |= partition.rates[kNetworkOut].has_value();
    }
  }
  return bytes_in ? std::optional(basis) : std::nullopt;
}

void CpuHistory::Range::add(double count) {
  const auto value = static_cast<float>(count);
  low = high < low ? value : std::min(low, value);
  high = std::max(high, value);
}

void CpuHistory::add(BrokerId broker, std::int64_t time_ms, const CpuSample& sample) {
  advance_to(time_ms);
  const std::int64_t number = time_ms / kCpuWindow.count();
  if (number <= newest_window_ - kWindowsKept) return;
  if (!sample.used && !brokers_.contains(broker)) return;
  Measured& measured = brokers_[broker];
  if (sample.capacity_cores) measured.capacity_cores = sample.capacity_cores;
  Window& window = measured.windows[number];
  window.disturbed |= sample.disturbed;
  if (!sample.used) return;

  // A query that fails now and then must not spoil the window.
  if (sample.basis.bytes_out < window.basis.bytes_out ||
      sample.basis.requests < window.basis.requests)
    return;
  if (sample.basis != window.basis) window = {.basis = sample.basis, .disturbed = window.disturbed};
  add_terms(window.sum.work, sample.work);
  window.sum.used += *sample.used;
  window.replicas.add(sample.work[kReplicasHeld]);
  window.leaders.add(sample.leaders);
  ++window.samples;
}

void CpuHistory::add(const Snapshot& round, const BrokerList& restarted) {
  const std::optional<CpuBasis> basis = cpu_basis_of(round);
  std::vector<CpuSample> samples = cpu_samples_of(round);
  for (std::size_t at = 0; at < samples.size(); ++at) {
    const Broker& broker = round.brokers[at];
    CpuSample& sample = samples[at];
    if (broker.alive && basis) sample.used = broker.cpu.used_cores;
    sample.capacity_cores = broker.cpu.capacity_cores;
    sample.basis = basis.value_or(CpuBasis{});
    sample.disturbed |= !broker.alive || std::ranges::count(restarted, broker.id) > 0;
    add(broker.id, round.taken_at_ms.value_or(0), sample);
  }
}

void CpuHistory::advance_to(std::int64_t time_ms) {
  if (time_ms / kCpuWindow.count() <= newest_window_) return;
  newest_window_ = time_ms / kCpuWindow.count();
  for (auto& [id, measured] : brokers_) {
    auto& windows = measured.windows;
    windows.erase(windows.begin(), windows.upper_bound(newest_window_ - kWindowsKept));
  }
  std::erase_if(brokers_, [](const auto& broker) { return broker.second.windows.empty(); });
}

void CpuHistory::fill_from(const CpuHistory& other) {
  if (other.unit_ != unit_) return;
  for (const auto& [id, theirs] : other.brokers_) {
    Measured& own = brokers_[id];
    if (!own.capacity_cores) own.capacity_cores = theirs.capacity_cores;
    for (const auto& [number, window] : theirs.windows) {
      Window& kept = own.windows[number];
      if (window.samples >= kept.samples) kept = window;
    }
  }
}

CpuHistory::Latest CpuHistory::latest(BrokerId broker) const {
  const auto found = brokers_.find(broker);
  if (found == brokers_.end()) return {};
  Latest latest{.capacity_cores = found->second.capacity_cores};
  const auto& windows = found->second.windows;
  for (auto at = windows.upper_bound(newest_window_ - kWindowsFresh); at != windows.end(); ++at) {
    if (at->second.samples > 0) latest.used = at->second.sum.used / at->second.samples;
  }
  return latest;
}

bool CpuHistory::is_steady(const Window& window, const Window& before) {
  const auto holds = [&](Range Window::* counts) {
    const Range& earlier = (before.samples > 0 ? before : window).*counts;
    const double high = std::max((window.*counts).high, earlier.high);
    return high - std::min((window.*counts).low, earlier.low) <= kSmallChange * high;
  };
  return !window.disturbed && !before.disturbed && holds(&Window::replicas) &&
         holds(&Window::leaders);
}

std::vector<CpuHistory::Mean> CpuHistory::steady_windows(BrokerId broker,
                                                         std::optional<CpuBasis> basis) const {
  std::vector<Mean> means;
  const auto found = brokers_.find(broker);
  if (found == brokers_.end()) return means;
  const Window* before = nullptr;
  for (const auto& [number, window] : found->second.windows) {
    if (window.samples > 0 && window.basis == basis.value_or(window.basis) &&
        is_steady(window, before != nullptr ? *before : window)) {
      Mean& mean = means.emplace_back(window.sum);
      mean.used /= window.samples;
      for (double& amount : mean.work) amount /= window.samples;
    }
    before = &window;
  }
  return means;
}

}  // namespace weir::balancer
