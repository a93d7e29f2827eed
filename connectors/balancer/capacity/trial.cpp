#include "connectors/balancer/capacity/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "connectors/balancer/model/cpu_load.h"
#include "connectors/balancer/planner/planner.h"

namespace weir::balancer::capacity {
namespace {

constexpr double kRounding = 1 + 1e-6;  // A load that is exactly at its limit fits.

// A plan levels as closely as the limits need, within these.
constexpr double kLeastTolerance = 0.005;
constexpr double kMostTolerance = 0.02;

// The planner tries each broker for a replica that must move, which is slow for a large cluster.
constexpr std::int64_t kPlacedOneByOne = 6'000;

Amounts amounts_of(const Load& load) {
  return {load.disk_bytes, load.rates[kNetworkIn], load.rates[kNetworkOut], load.cpu_cores,
          load.replicas};
}

std::string name_of(Supply supply) { return std::string(name_of(kSupplyGoals[supply])); }

}  // namespace

Trial::Trial(const Workload& work, Loss loss)
    : work_(work), cluster_{.topics = work.topics, .cpu = work.cpu} {
  const CpuTerms costs = work.cpu ? work.cpu->costs.value_or(CpuTerms{}) : CpuTerms{};
  const std::size_t places = work.racks.count_of(loss);
  std::vector<std::pair<Partition*, Figures>> all;
  for (Topic& topic : cluster_.topics) {
    const TopicWork topic_work(topic);
    for (Partition& partition : topic.partitions) {
      std::size_t factor = partition.replicas.size();
      if (loss == Loss::kRack || loss == Loss::kSite)
        factor = std::min(factor, (places - 1) * ((factor + places - 1) / places));
      partition.replicas.resize(factor);
      for (std::int32_t at = 0; at < std::ssize(partition.replicas); ++at)
        partition.replicas[at] = BrokerId{at};

      const auto size = static_cast<double>(partition.size_bytes.value_or(0));
      const CpuTerms leads = topic_work.of_leader(partition, factor);
      const double in = leads[kLeaderBytesIn];
      const Figures leader{size, in, leads[kBytesSent], cores_for(leads, costs), 1};
      count_partition(topic, partition, leader,
                      {size, in, 0, cores_for(TopicWork::of_follower(partition), costs), 1});
      all.emplace_back(&partition, leader);
    }
  }
  find_small(all);
}

void Trial::find_small(const std::vector<std::pair<Partition*, Figures>>& all) {
  if (replicas_ <= kPlacedOneByOne) return;
  Figures totals{};
  for (const auto& [factor, each] : by_factor_) {
    for (const Supply supply : kSupplies) totals[supply] += each.of_leaders[supply];
  }
  std::vector<std::pair<double, Partition*>> by_weight;
  by_weight.reserve(all.size());
  for (const auto& [partition, figures] : all) {
    double weight = 0;
    for (const Supply supply : kSupplies) {
      if (totals[supply] > 0) weight += figures[supply] / totals[supply];
    }
    by_weight.emplace_back(weight, partition);
  }
  std::ranges::stable_sort(by_weight, std::greater{}, [](const auto& each) { return each.first; });
  std::int64_t replicas = 0;
  for (const auto& [weight, partition] : by_weight) {
    replicas += std::ssize(partition->replicas);
    if (replicas > kPlacedOneByOne) small_.push_back(partition);
  }
}

void Trial::count_partition(const Topic& topic, const Partition& partition, const Figures& leader,
                            const Figures& follower) {
  const auto factor = static_cast<std::int32_t>(partition.replicas.size());
  widest_ = std::max(widest_, factor);
  replicas_ += factor;
  Totals& totals = by_factor_[factor];
  for (const Supply supply : kSupplies) {
    totals.of_leaders[supply] += leader[supply];
    totals.of_followers[supply] += follower[supply];
    const double most = std::max(leader[supply], factor > 1 ? follower[supply] : 0);
    if (most > largest_[supply].amount)
      largest_[supply] = {most, fmt::format("{}-{}", topic.name, partition.index)};
  }
}

std::string Trial::why_impossible() const {
  for (const Supply supply : kSupplies) {
    const std::optional<double> limit = work_.limit(supply);
    if (!limit) continue;
    const bool on_one_disk = supply == kDiskSpace && work_.disks.size() > 1;
    double room = *limit - work_.per_broker[supply];
    if (on_one_disk) room = std::min(room, *limit * std::ranges::max(work_.disks));
    if (largest_[supply].amount <= room * kRounding) continue;
    if (room <= 0) {
      return fmt::format("a broker without any partition has {} of {} in use, and the limit is {}",
                         format_amount(supply, work_.per_broker[supply]), name_of(supply),
                         format_amount(supply, *limit));
    }
    return fmt::format(
        "partition {} alone needs {} of {}, and {} has room for {}. Spread its topic over more "
        "partitions, or use larger brokers",
        largest_[supply].partition, format_amount(supply, largest_[supply].amount), name_of(supply),
        on_one_disk ? "a log directory" : "a broker", format_amount(supply, room));
  }
  return "";
}

// The mean, or the smallest rack's part of the partitions that have a replica in every rack.
double Trial::least_on_fullest(const Shape& shape, Supply supply) const {
  double total = 0;
  double in_every_rack = 0;
  for (const auto& [factor, totals] : by_factor_) {
    total += totals.of_leaders[supply] + (factor - 1) * totals.of_followers[supply];
    if (factor >= std::ssize(shape) && shape.front().site == 0)
      in_every_rack += std::min(totals.of_followers[supply], totals.of_leaders[supply]);
  }
  const double count = brokers_in(shape);
  return work_.per_broker[supply] + work_.hidden[supply] / count +
         std::max({total / count, in_every_rack / shape.back().brokers, largest_[supply].amount});
}

double Trial::pressure(const Shape& shape, Supply supply) const {
  const std::optional<double> limit = work_.limit(supply);
  return limit ? least_on_fullest(shape, supply) / *limit : 0;
}

std::vector<Supply> Trial::tightest_first(const Shape& shape) const {
  std::vector<Supply> supplies;
  std::ranges::copy_if(kSupplies, std::back_inserter(supplies),
                       [&](Supply supply) { return work_.measured[supply]; });
  std::ranges::stable_sort(supplies, std::greater{},
                           [&](Supply supply) { return pressure(shape, supply); });
  return supplies;
}

std::string Trial::surely_lacks(const Shape& shape) const {
  if (brokers_in(shape) < widest_) return "replication-factor";
  const Supply tightest = tightest_first(shape).front();
  return pressure(shape, tightest) > kRounding ? name_of(tightest) : "";
}

const Verdict& Trial::judge(const Shape& shape) {
  const auto [entry, is_new] = verdicts_.try_emplace(shape, Verdict{.lacks = surely_lacks(shape)});
  Verdict& verdict = entry->second;
  if (!is_new || !verdict.lacks.empty()) return verdict;
  std::vector<Supply> limited = tightest_first(shape);
  std::erase_if(limited, [&](Supply supply) { return !work_.limit(supply); });
  const double headroom = 1 / std::max(0.5, pressure(shape, limited.front())) - 1;
  verdict = plan_onto(shape, limited, std::clamp(headroom, kLeastTolerance, kMostTolerance), true);
  for (const Supply supply : limited) {
    if (verdict.lacks.empty() && verdict.fullest[supply] > *work_.limit(supply) * kRounding)
      verdict.lacks = name_of(supply);
  }
  return verdict;
}

std::optional<Amounts> Trial::fullest_without_limits(const Shape& shape) {
  if (brokers_in(shape) < widest_) return std::nullopt;
  return plan_onto(shape, tightest_first(shape), kMostTolerance, false).fullest;
}

// Without free space, the planner counts logs and hidden bytes as what is used.
Broker Trial::proposed_broker(std::int32_t count, bool limited) const {
  Broker broker{
      .hidden_replicas = std::llround(std::ceil(work_.hidden[kReplicaPlaces] / count)),
      .hidden_bytes = std::llround(work_.per_broker[kDiskSpace] + work_.hidden[kDiskSpace] / count),
      .cpu = {.fixed_cores = work_.per_broker[kCores]}};
  if (!limited || !work_.limit(kDiskSpace)) return broker;
  const std::int64_t bytes = std::llround(work_.broker_size[kDiskSpace].value_or(0));
  broker.capacity_bytes = bytes;
  for (std::size_t disk = 0; work_.disks.size() > 1 && disk < work_.disks.size(); ++disk) {
    broker.log_dirs.push_back(
        {.path = fmt::format("/{:06}", disk),
         .capacity_bytes = std::llround(static_cast<double>(bytes) * work_.disks[disk]),
         .shared_by = 1});
  }
  return broker;
}

// Over the racks, and in turn within each. The planner levels what that leaves uneven.
void Trial::deal_small_partitions(const Shape& shape) {
  const bool racks_have_room =
      std::ranges::min(shape, {}, &RackOfBrokers::brokers).brokers >= widest_;
  std::vector<std::int32_t> first{widest_};
  for (const RackOfBrokers& rack : shape) first.push_back(first.back() + rack.brokers);
  std::vector<std::int32_t> next(shape.size());
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): equal input, equal answer.
  for (Partition* partition : small_) {
    std::size_t rack = random() % shape.size();
    for (std::int32_t at = 0; at < std::ssize(partition->replicas); ++at) {
      rack = (rack + 1) % shape.size();
      next[rack] = (next[rack] + 1) % shape[rack].brokers;
      partition->replicas[at] = BrokerId{racks_have_room ? first[rack] + next[rack] : at};
    }
  }
}

// The present placement plays no part, so a broker never needs room for a replica that it is about
// to lose.
Verdict Trial::plan_onto(const Shape& shape, const std::vector<Supply>& supplies, double tolerance,
                         bool limited) {
  PlanOptions options{
      .goals = std::vector<Goal>{}, .tolerance = tolerance, .max_disk = work_.usable[kDiskSpace]};
  for (const Supply supply : supplies) options.goals->push_back(kSupplyGoals[supply]);
  cluster_.brokers.clear();
  const auto add = [&](Broker broker, const std::string& rack) {
    broker.id = BrokerId{static_cast<std::int32_t>(cluster_.brokers.size())};
    if (shape.size() > 1) broker.rack = rack;
    return cluster_.brokers.emplace_back(std::move(broker)).id;
  };
  for (std::int32_t at = 0; at < widest_; ++at) options.remove_brokers.insert(add({}, "start"));
  const Broker proposed = proposed_broker(brokers_in(shape), limited);
  for (std::size_t rack = 0; rack < shape.size(); ++rack) {
    const auto [site, brokers] = shape[rack];
    const std::string name = site > 0 ? fmt::format("/{}/{}", site, rack) : std::to_string(rack);
    for (std::int32_t at = 0; at < brokers; ++at) add(proposed, name);
  }
  deal_small_partitions(shape);

  const Plan plan = make_plan(cluster_, options);
  Verdict verdict;
  for (const BrokerLoads& broker : plan.brokers) {
    if (options.remove_brokers.contains(broker.id)) {
      if (broker.after.replicas > 0) verdict.lacks = name_of(kDiskSpace);  // Only it is a rule.
      continue;
    }
    for (const Supply supply : supplies)
      verdict.fullest[supply] = std::max(verdict.fullest[supply], amounts_of(broker.after)[supply]);
  }
  if (std::ranges::count(plan.unmet, "rack", &Unmet::goal) > 0) verdict.lacks = name_of(kDiskSpace);
  return verdict;
}

}  // namespace weir::balancer::capacity
