#include "connectors/balancer/history/cpu_fit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "connectors/balancer/history/cpu_regression.h"
#include "connectors/balancer/model/median.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kLeastWindows = 12;
constexpr std::size_t kLeastWindowsForOwnLevel = 3;

// A container can use more than it asked for, but this many times its cores is another unit.
constexpr double kMostOveruse = 4;

struct FitLimits {
  double most_error;
  double least_explained;
  double least_busy;
};
constexpr FitLimits kToTurnOn{.most_error = 0.15, .least_explained = 0.5, .least_busy = 0.3};
constexpr FitLimits kToStayOn{.most_error = 0.2, .least_explained = 0.4, .least_busy = 0.25};

std::string some_brokers(const BrokerList& ids) {
  constexpr std::size_t kNamed = 5;
  return fmt::format("broker {}{}",
                     fmt::join(std::span(ids).first(std::min(kNamed, ids.size())), ", "),
                     ids.size() > kNamed ? " and others" : "");
}

class Fitter {
 public:
  Fitter(const CpuHistory& history, Snapshot& snapshot, const FitLimits& limits)
      : history_(history),
        snapshot_(snapshot),
        limits_(limits),
        basis_(cpu_basis_of(snapshot)),
        in_fractions_(history.unit() == CpuHistory::Unit::kFractionOfBroker),
        fit_(snapshot.cpu.emplace()) {
    for (Broker& broker : snapshot.brokers) {
      broker.cpu.fixed_cores.reset();
      if (broker.alive) live_.push_back(&broker);
    }
  }

  void run() {
    add_latest_figures();
    fit_.why_off = why_unmeasured();
    if (fit_.why_off.empty()) fit_.why_off = gather_windows();
    if (fit_.why_off.empty()) fit_.why_off = fit_costs();
    if (fit_.why_off.empty()) fit_.why_off = why_no_default();
  }

 private:
  [[nodiscard]] BrokerList lacking(std::optional<double> BrokerCpu::* figure) const {
    BrokerList ids;
    for (const Broker* broker : live_) {
      if (!(broker->cpu.*figure)) ids.push_back(broker->id);
    }
    return ids;
  }

  [[nodiscard]] double cores_in_unit(const Broker& broker) const {
    return in_fractions_ ? broker.cpu.capacity_cores.value_or(1) : 1;
  }

  void add_latest_figures() {
    const bool as_one_core =
        in_fractions_ && lacking(&BrokerCpu::capacity_cores).size() == live_.size();
    for (Broker* broker : live_) {
      const CpuHistory::Latest latest = history_.latest(broker->id);
      BrokerCpu& cpu = broker->cpu;
      if (!cpu.capacity_cores) cpu.capacity_cores = as_one_core ? 1 : latest.capacity_cores;
      if (latest.used && (in_fractions_ || !cpu.used_cores))
        cpu.used_cores = *latest.used * cores_in_unit(*broker);
    }
  }

  [[nodiscard]] std::string why_no_cores() const {
    const BrokerList ids = lacking(&BrokerCpu::capacity_cores);
    return ids.empty() ? "" : fmt::format("the cores of {} are unknown", some_brokers(ids));
  }

  [[nodiscard]] std::string why_unmeasured() const {
    if (live_.size() < 2) return "a fit needs two live brokers";
    if (!basis_) return "the partitions' bytes in are unknown";
    if (const BrokerList ids = lacking(&BrokerCpu::used_cores); !ids.empty())
      return fmt::format("the CPU use of {} is unknown for the last hour", some_brokers(ids));
    return in_fractions_ ? why_no_cores() : why_not_in_cores();
  }

  [[nodiscard]] std::string why_not_in_cores() const {
    for (const Broker* broker : live_) {
      const auto& [cores, used, fixed] = broker->cpu;
      if (!cores || !used || *used <= kMostOveruse * *cores) continue;
      return fmt::format(
          "broker {} uses {:g} of its {:g} cores, so one of these is in another unit", broker->id,
          *used, *cores);
    }
    return "";
  }

  // A new broker has few windows, so the costs come from the others.
  [[nodiscard]] std::string gather_windows() {
    std::vector<std::size_t> counts;
    for (const Broker* broker : live_) {
      auto& windows = windows_.emplace_back(
          history_.steady_windows(broker->id, in_fractions_ ? std::nullopt : basis_));
      for (CpuHistory::Mean& window : windows) window.used *= cores_in_unit(*broker);
      counts.push_back(windows.size());
    }
    std::ranges::sort(counts, std::greater{});
    const std::size_t half_have = counts[std::max<std::size_t>(1, (counts.size() - 1) / 2)];
    fit_.windows = static_cast<std::int32_t>(half_have);
    if (half_have >= kLeastWindows) return "";
    return fmt::format(
        "a fit needs {} windows of 5 minutes without a move or a restart, and the metrics have {}",
        kLeastWindows, half_have);
  }

  [[nodiscard]] std::string fit_costs() {
    std::vector<std::vector<CpuHistory::Mean>> known;
    bool in_use = false;
    for (const auto& windows : windows_) {
      if (windows.size() < kLeastWindows) continue;
      known.push_back(windows);
      in_use |= std::ranges::any_of(windows, [](const auto& each) { return each.used > 0; });
    }
    if (!in_use) return "the brokers' CPU use is always 0";
    const CpuRegression found = regress_cpu(known);
    fit_.error = found.error;
    if (!(found.error <= limits_.most_error)) {
      return fmt::format(
          "traffic predicts the brokers' CPU use only to within {:.0f}%, and the limit is {:.0f}%",
          100 * found.error, 100 * limits_.most_error);
    }
    if (found.explained < limits_.least_explained) {
      return fmt::format(
          "only {:.0f}% of the brokers' CPU use is seen to follow their partitions, and it takes "
          "{:.0f}%",
          100 * found.explained, 100 * limits_.least_explained);
    }
    if (!(std::ranges::max(found.costs) <= kMaxCores)) return "the brokers have next to no traffic";
    fit_.costs = found.costs;
    fit_.traffic_level = traffic_level(found.costs);
    for (std::size_t at = 0; at < live_.size(); ++at)
      live_[at]->cpu.fixed_cores = fixed_cores(windows_[at], found);
    return "";
  }

  [[nodiscard]] std::optional<double> traffic_level(const CpuTerms& costs) const {
    double now = 0;
    for (const CpuSample& sample : cpu_samples_of(snapshot_)) now += cores_for(sample.work, costs);
    double usual = 0;
    for (const auto& windows : windows_) {
      for (const CpuHistory::Mean& window : windows)
        usual += cores_for(window.work, costs) / static_cast<double>(windows.size());
    }
    return usual > 0 ? std::optional(now / usual) : std::nullopt;
  }

  // The median, so that a nightly job on one machine moves no partitions.
  [[nodiscard]] static double fixed_cores(const std::vector<CpuHistory::Mean>& windows,
                                          const CpuRegression& found) {
    if (windows.size() < kLeastWindowsForOwnLevel) return found.base_cores;
    std::vector<double> residuals;
    residuals.reserve(windows.size());
    for (const CpuHistory::Mean& window : windows)
      residuals.push_back(window.used - cores_for(window.work, found.costs));
    return std::clamp<double>(median_of(std::move(residuals)).value_or(0), -kMaxCores, kMaxCores);
  }

  [[nodiscard]] std::string why_no_default() const {
    if (std::string why = why_no_cores(); !why.empty()) return why;
    double busiest = 0;
    for (std::size_t at = 0; at < live_.size(); ++at) {
      for (const CpuHistory::Mean& window : windows_[at])
        busiest = std::max(busiest, window.used / live_[at]->cpu.capacity_cores.value_or(1));
    }
    if (busiest > limits_.least_busy) return "";
    return fmt::format("no broker has used more than {:.0f}% of its cores",
                       100 * limits_.least_busy);
  }

  const CpuHistory& history_;
  const Snapshot& snapshot_;
  const FitLimits limits_;
  const std::optional<CpuBasis> basis_;
  const bool in_fractions_;
  CpuFit& fit_;
  std::vector<Broker*> live_;
  std::vector<std::vector<CpuHistory::Mean>> windows_;  // Of each of those, in cores.
};

}  // namespace

void fit_cpu(const CpuHistory& history, Snapshot& snapshot, bool was_on) {
  Fitter(history, snapshot, was_on ? kToStayOn : kToTurnOn).run();
}

}  // namespace weir::balancer
