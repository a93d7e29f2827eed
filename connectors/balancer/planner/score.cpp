#include "connectors/balancer/planner/score.h"

namespace weir::balancer::planning {
namespace {

// Among brokers in band, the emptiest is the best destination. This is how much that counts.
constexpr double kRoomWeight = 0.2;

}  // namespace

Score::Score(const Problem& problem, const Placement& placement)
    : problem_(problem),
      placement_(placement),
      brokers_(problem.brokers.size()),
      to_take_(problem.brokers.size()),
      to_give_(problem.brokers.size()) {
  for (const Measure measure : kBrokerMeasures) {
    if (problem.wants(measure)) measures_.push_back(measure);
  }
  level_to(placement.loads());
}

void Score::track_topics() {
  for (const Measure measure : {kTopicReplicas, kTopicLeaders}) {
    if (problem_.wants(measure)) topics_.emplace_back(problem_, placement_.layout(), measure);
  }
}

void Score::weigh(const PerMeasure<double>& weights, bool flat) {
  flat_ = flat;
  weights_ = weights;
  weighs_leadership_ = weights[kTopicLeaders] + weights[kLargeTopics] > 0;
  for (const Measure measure : kLeaderMeasures) weighs_leadership_ |= weights[measure] > 0;
  weighs_topics_ = weights[kTopicReplicas] + weights[kTopicLeaders] > 0;
  for (TopicSpread& spread : topics_) spread.clear_boosts();
  for (const BrokerIndex broker : problem_.brokers.indexes()) {
    brokers_[broker].boost.fill(1);
    reweigh(broker);
  }
}

void Score::boost(BrokerIndex broker, Measure measure, double factor) {
  brokers_[broker].boost[measure] *= factor;
  reweigh(broker);
}

void Score::level_to(const ByBroker<Loads>& loads) {
  bands_ = bands_of(problem_, loads, problem_.options.tolerance);
  stale_ = &loads != &placement_.loads();
  plain_ = {};
  outside_ = {};
  for (const BrokerIndex broker : problem_.brokers.indexes()) {
    brokers_[broker].plain = {};
    for (const Measure measure : measures_) {
      brokers_[broker].unweighted[measure] =
          Penalty(bands_[broker][measure], problem_.unit[measure]);
    }
    reweigh(broker);
  }
}

void Score::reweigh(BrokerIndex broker) {
  BrokerScore& score = brokers_[broker];
  for (const Measure measure : measures_) {
    score.weighted[measure] =
        score.unweighted[measure].times(weights_[measure] * score.boost[measure]);
    if (flat_) score.weighted[measure] = score.weighted[measure].without_square();
  }
  rescore(broker);
}

void Score::rescore(BrokerIndex broker) {
  BrokerScore& score = brokers_[broker];
  score.total = 0;
  for (const Measure measure : measures_) {
    const double load = placement_.loads()[broker][measure];
    const double plain = score.unweighted[measure].at(load);
    plain_[measure] += plain - score.plain[measure];
    outside_[measure] += (plain > 0) - (score.plain[measure] > 0);
    score.plain[measure] = plain;
    if (weights_[measure] == 0) {
      score.now[measure] = to_take_[broker][measure] = to_give_[broker][measure] = 0;
      continue;
    }
    score.total += score.now[measure] = score.weighted[measure].at(load);

    const Band& band = bands_[broker][measure];
    const double unit = problem_.unit[measure];
    const double room = band.scale > 0 && measure != kDiskLimit
                            ? kRoomWeight * (band.share - load) / (band.high - band.share + unit)
                            : 0;
    to_take_[broker][measure] = static_cast<float>(gain(broker, measure, unit) + room);
    to_give_[broker][measure] = static_cast<float>(gain(broker, measure, -unit) - room);
  }
}

void Score::follow(const Step& step, BrokerIndex old_leader) {
  if (step.from != kNone) rescore(step.from);
  if (step.to != kNone) rescore(step.to);
  if (step.leader != old_leader) {
    if (old_leader != step.from) rescore(old_leader);
    if (step.leader != step.to) rescore(step.leader);
    stale_ |= problem_.brokers[old_leader].leads != problem_.brokers[step.leader].leads;
  }
  if (step.from != step.to) {
    stale_ =
        stale_ || step.from == kNone || step.to == kNone ||
        problem_.brokers[step.from].pool != problem_.brokers[step.to].pool ||
        placement_.size_on(step.partition, step.from) !=
            placement_.size_on(step.partition, step.to) ||
        (problem_.has_cpu && problem_.brokers[step.from].leads != problem_.brokers[step.to].leads);
  }
  if (problem_.has_pins && !stale_) {
    const auto crosses = [&](BrokerIndex from, BrokerIndex to) {
      return from != to && problem_.brokers[from].pin_set != problem_.brokers[to].pin_set;
    };
    stale_ = crosses(step.from, step.to) || crosses(old_leader, step.leader);
  }
  for (TopicSpread& spread : topics_) {
    const TopicIndex topic = problem_.partitions[step.partition].topic;
    if (spread.measure() == kTopicLeaders) {
      spread.shift(topic, old_leader, step.leader);
    } else {
      spread.shift(topic, step.from, step.to);
    }
  }
}

double Score::plain(Measure measure) const {
  if (outside(measure) == 0) return 0;
  if (measure == kLargeTopics) return placement_.piled();
  for (const TopicSpread& spread : topics_) {
    if (spread.measure() == measure) return spread.penalty();
  }
  return plain_[measure];
}

std::int64_t Score::outside(Measure measure) const {
  if (measure < outside_.size()) return outside_[measure];
  if (measure == kLargeTopics) return placement_.piled();
  for (const TopicSpread& spread : topics_) {
    if (spread.measure() == measure) return spread.outside();
  }
  return 0;
}

double Score::leader_gain(const Step& step) const {
  const BrokerIndex old = placement_.layout().leader[step.partition];
  const bool elects = old != step.leader;
  const bool weighs_cpu = weights_[kCpu] > 0;  // Followers carry some of it.
  if (!weighs_leadership_ || !(elects || weighs_cpu)) return 0;
  const PartitionInfo& info = problem_.partitions[step.partition];
  const int replicas = replica_count(placement_.layout().brokers_of(info));
  double sum = 0;
  // Penalties are not linear, so each broker's change is taken as a whole.
  const auto add_gain = [&](BrokerIndex broker, double leaders) {
    sum += gain(broker, kLeaders, leaders);
    for (const Measure measure : kLeaderResources) {
      double added = leaders * info.leader_load(measure, replicas);
      if (measure == kCpu) {
        if (!weighs_cpu) continue;
        added += ((broker == step.to) - (broker == step.from)) * info.follower_load(measure);
      }
      sum += gain(broker, measure, added);
    }
  };
  if (elects) {
    add_gain(old, -1);
    add_gain(step.leader, +1);
  }
  if (weighs_cpu) {
    for (const BrokerIndex broker : {step.from, step.to}) {
      if (broker != kNone && !(elects && (broker == old || broker == step.leader)))
        add_gain(broker, 0);
    }
  }
  return sum;
}

double Score::topic_gain(const Step& step) const {
  double sum = 0;
  for (const TopicSpread& spread : topics_) {
    const double weight = weights_[spread.measure()];
    if (weight == 0) continue;
    const TopicIndex topic = problem_.partitions[step.partition].topic;
    sum +=
        weight * (spread.measure() == kTopicLeaders
                      ? spread.gain(topic, placement_.layout().leader[step.partition], step.leader)
                      : spread.gain(topic, step.from, step.to));
  }
  return sum;
}

double Score::gain(const Step& step) const {
  const auto data_gain = [&](BrokerIndex broker, double sign) {
    if (broker == kNone) return 0.0;
    const double bytes = sign * placement_.size_on(step.partition, broker);
    double sum = gain(broker, kDiskLimit, bytes) + gain(broker, kDisk, bytes) +
                 gain(broker, kReplicas, sign);
    for (const Measure measure : kDataResources) {
      sum +=
          gain(broker, measure, sign * problem_.partitions[step.partition].follower_load(measure));
    }
    return sum;
  };
  return data_gain(step.from, -1) + data_gain(step.to, +1) + leader_gain(step) + topic_gain(step);
}

}  // namespace weir::balancer::planning
