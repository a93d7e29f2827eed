#include "connectors/balancer/capacity/capacity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "connectors/balancer/capacity/forecast.h"
#include "connectors/balancer/capacity/trial.h"
#include "connectors/balancer/model/cpu_load.h"
#include "connectors/balancer/model/known_racks.h"

namespace weir::balancer {
namespace capacity {
namespace {

constexpr std::int32_t kMostBrokers = 20'000;

// A count of this many or more is found to within that fraction of it, since each try is a plan.
constexpr std::int32_t kResolution = 50;

void keep_larger(Amounts& most, const Amounts& other) {
  for (const Supply supply : kSupplies) most[supply] = std::max(most[supply], other[supply]);
}

class CountSearch {
 public:
  CountSearch(const Workload& work, Trial& trial, Loss loss)
      : work_(work), trial_(trial), loss_(loss) {}

  // From a count that is needed anyway.
  std::optional<BrokerCount> from(const BrokerCount& least) {
    too_few_ = least.brokers - 1;
    lacks_ = least.bound_by;
    while (too_few_ < kMostBrokers && is_surely_too_few(too_few_ + 1)) {
    }
    // With these, every replica could have a broker to itself.
    const auto most = static_cast<std::int32_t>(std::min<std::int64_t>(
        kMostBrokers, 2 * too_few_ + (trial_.replicas() + 1) * std::ssize(work_.racks.names())));
    // Fitting is not quite monotonic, so the first counts are each tried.
    std::int32_t enough = 0;
    for (std::int32_t tries = 0; enough == 0; ++tries) {
      if (too_few_ >= most) return std::nullopt;
      const std::int32_t step =
          too_few_ < least.brokers ? 1 : resolution() << std::max(0, tries - 5);
      if (const std::int32_t count = std::min(most, too_few_ + step); fits(count)) enough = count;
    }
    while (enough - too_few_ > resolution()) {
      if (const std::int32_t count = (too_few_ + enough) / 2; fits(count)) enough = count;
    }
    return describe(enough);
  }

 private:
  [[nodiscard]] std::int32_t resolution() const { return std::max(1, too_few_ / kResolution); }
  [[nodiscard]] std::set<Shape> shapes(std::int32_t count) const {
    return shapes_after(loss_, work_.racks.dealt(count));
  }

  bool is_too_few(std::int32_t count, auto lacks) {
    for (const Shape& shape : shapes(count)) {
      if (std::string lacking = lacks(shape); !lacking.empty()) {
        too_few_ = count;
        lacks_ = std::move(lacking);
        return true;
      }
    }
    return false;
  }
  bool is_surely_too_few(std::int32_t count) {
    return is_too_few(count, [&](const Shape& shape) { return trial_.surely_lacks(shape); });
  }
  bool fits(std::int32_t count) {
    return !is_surely_too_few(count) &&
           !is_too_few(count, [&](const Shape& shape) { return trial_.judge(shape).lacks; });
  }

  BrokerCount describe(std::int32_t brokers) {
    BrokerCount count{.brokers = brokers, .bound_by = lacks_};
    const Shape shape = work_.racks.dealt(brokers);
    for (std::size_t at = 0; at < shape.size(); ++at) {
      const std::string& rack = work_.racks.names()[at];
      if (!rack.empty()) count.by_rack[rack] = shape[at].brokers;
      const auto present = work_.full_sized.find(rack);
      const std::int32_t missing =
          shape[at].brokers - (present == work_.full_sized.end() ? 0 : present->second);
      if (missing > 0) count.missing[rack] = missing;
    }
    for (const Shape& left : shapes(brokers))
      keep_larger(count.fullest, trial_.judge(left).fullest);
    for (const Supply supply : kSupplies) {
      if (auto& amount = count.fullest[supply]) *amount /= work_.broker_size[supply].value_or(1);
    }
    return count;
  }

  const Workload& work_;
  Trial& trial_;
  const Loss loss_;
  std::int32_t too_few_ = 0;
  std::string lacks_;
};

std::optional<Amounts> size_needed(const Workload& work, Trial& trial, Loss loss,
                                   const Shape& shape) {
  Amounts size;
  for (const Shape& left : shapes_after(loss, shape)) {
    const std::optional<Amounts> fullest = trial.fullest_without_limits(left);
    if (!fullest) return std::nullopt;
    keep_larger(size, *fullest);
  }
  for (const Supply supply : kSupplies) {
    if (size[supply]) *size[supply] /= work.usable[supply];
  }
  return size;
}

// A cluster that is to survive a loss must also carry its load without one.
Sizing size_for(const Workload& work, Trial& trial, Loss loss, const Shape& shape,
                PoolCapacity& report) {
  const Sizing* whole = report.sizings.empty() ? nullptr : &report.sizings.front();
  Sizing sizing{.loss = loss, .size = size_needed(work, trial, loss, shape)};
  if (whole != nullptr && !whole->size) sizing.size.reset();
  if (whole != nullptr && whole->size && sizing.size) keep_larger(*sizing.size, *whole->size);
  if (report.no_count) return sizing;

  const auto racks = static_cast<std::int32_t>(work.racks.names().size());
  const BrokerCount least{.brokers = racks, .bound_by = racks > 1 ? "racks" : "replication-factor"};
  sizing.count =
      CountSearch(work, trial, loss).from(whole != nullptr ? whole->count.value_or(least) : least);
  if (!sizing.count) {
    report.no_count = NoCount::kNotFound;
    report.why_no_count = "no count was found for which a plan keeps within the limits";
  }
  return sizing;
}

void assess_pool(const Snapshot& snapshot, const Pool& pool, const DirSet& removed_dirs,
                 const CapacityRequest& request, PoolCapacity& report) {
  const Workload work = workload_of(snapshot, pool, removed_dirs, request, report);
  for (const Broker& broker : pool.brokers) {
    if (broker.alive) report.brokers.push_back(broker.id);
  }
  report.pins = pool.pins;
  report.broker_size = work.broker_size;
  const Shape shape = request.brokers ? work.racks.dealt(*request.brokers) : work.racks.live();
  report.sized_for_brokers = brokers_in(shape);

  Trial whole(work, Loss::kNone);
  if (report.unknown.size() == kSupplies.size()) {
    report.no_count = NoCount::kNoLimit;
    report.why_no_count = "nothing is known that limits a broker";
  } else if (report.why_no_count = whole.why_impossible(); !report.why_no_count.empty()) {
    report.no_count = NoCount::kImpossible;
  }
  for (const Loss loss : {Loss::kNone, Loss::kBroker})
    report.sizings.push_back(size_for(work, whole, loss, shape, report));
  for (const Loss loss : {Loss::kRack, Loss::kSite}) {
    if (work.racks.count_of(loss) < 2) continue;
    Trial reduced(work, loss);
    report.sizings.push_back(size_for(work, reduced, loss, shape, report));
  }
  if (work.racks.names().size() < 2)
    report.notes.emplace_back("The loss of a rack is not judged, as there are not two racks.");
}

}  // namespace
}  // namespace capacity

std::string format_amount(Supply supply, double amount) {
  if (supply == kDiskSpace) return format_size(amount);
  if (supply == kCores) return format_cores(amount);
  return supply == kReplicaPlaces ? fmt::format("{:.0f}", std::ceil(amount))
                                  : format_byte_rate(amount);
}

Capacity assess_capacity(const Snapshot& snapshot, const DiskHistory* history,
                         const CapacityRequest& request, const PlanOptions& stored) {
  using namespace capacity;
  const PlanOptions rules = with_brokers_without_dirs(stored, snapshot);
  require_all_racks_or_none(snapshot, rules.remove_brokers);
  Capacity report;
  report.cluster = snapshot.cluster;
  report.request = request;
  for (const Broker& broker : snapshot.brokers)
    report.live_brokers += broker.alive && !rules.remove_brokers.contains(broker.id) ? 1 : 0;
  const std::vector<Pool> pools = pools_of(snapshot, rules, report.notes);
  assess_pool(snapshot, pools.front(), rules.remove_dirs, request, report);
  CapacityRequest as_many_as_now = request;
  as_many_as_now.brokers.reset();
  for (const Pool& pool : std::span(pools).subspan(1))
    assess_pool(snapshot, pool, rules.remove_dirs, as_many_as_now,
                report.other_pools.emplace_back());
  if (pools.size() > 1) {
    report.notes.push_back(
        fmt::format("The pins make {} pools of brokers. This is the largest, and the others' "
                    "counts must be met "
                    "too.",
                    pools.size()));
  }
  add_forecasts(snapshot, history, report);
  return report;
}

}  // namespace weir::balancer
