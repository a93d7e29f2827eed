#include "connectors/balancer/planner/score.h"

namespace weir::balancer::planning {
namespace {

// Among brokers in band, the emptiest is the best taker. This is how much that counts.
constexpr double kRoomAppeal = 0.2;

}  // namespace

Score::Score(const Problem& problem, const Placement& placement)
    : problem_(problem),
      placement_(placement),
      nodes_(problem.nodes.size()),
      to_take_(problem.nodes.size()),
      to_give_(problem.nodes.size()) {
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
  weighs_leadership_ = weights[kLeaders] + weights[kNetworkOut] + weights[kTopicLeaders] > 0;
  weighs_topics_ = weights[kTopicReplicas] + weights[kTopicLeaders] > 0;
  for (TopicSpread& spread : topics_) spread.clear_boosts();
  for (Node node = 0; node < problem_.node_count(); ++node) {
    nodes_[node].boost.fill(1);
    reweigh(node);
  }
}

void Score::boost(Node node, Measure measure, double factor) {
  nodes_[node].boost[measure] *= factor;
  reweigh(node);
}

void Score::level_to(const std::vector<Loads>& loads) {
  bands_ = bands_of(problem_, loads, problem_.options.tolerance);
  stale_ = &loads != &placement_.loads();
  plain_ = {};
  outside_ = {};
  for (Node node = 0; node < problem_.node_count(); ++node) {
    nodes_[node].plain = {};
    for (const Measure measure : measures_) {
      nodes_[node].unweighted[measure] = Penalty(bands_[node][measure], problem_.unit[measure]);
    }
    reweigh(node);
  }
}

void Score::reweigh(Node node) {
  NodeScore& score = nodes_[node];
  for (const Measure measure : measures_) {
    score.weighted[measure] =
        score.unweighted[measure].times(weights_[measure] * score.boost[measure]);
    if (flat_) score.weighted[measure] = score.weighted[measure].without_square();
  }
  rescore(node);
}

void Score::rescore(Node node) {
  NodeScore& score = nodes_[node];
  score.total = 0;
  for (const Measure measure : measures_) {
    const double load = placement_.loads()[node][measure];
    const double plain = score.unweighted[measure].at(load);
    plain_[measure] += plain - score.plain[measure];
    outside_[measure] += (plain > 0) - (score.plain[measure] > 0);
    score.plain[measure] = plain;
    if (weights_[measure] == 0) {
      score.now[measure] = to_take_[node][measure] = to_give_[node][measure] = 0;
      continue;
    }
    score.total += score.now[measure] = score.weighted[measure].at(load);

    const Band& band = bands_[node][measure];
    const double unit = problem_.unit[measure];
    const double room = band.scale > 0 && measure != kFill
                            ? kRoomAppeal * (band.share - load) / (band.high - band.share + unit)
                            : 0;
    to_take_[node][measure] = static_cast<float>(gain(node, measure, unit) + room);
    to_give_[node][measure] = static_cast<float>(gain(node, measure, -unit) - room);
  }
}

void Score::follow(const Step& step, Node old_leader) {
  if (step.from != kNone) rescore(step.from);
  if (step.to != kNone) rescore(step.to);
  if (step.leader != old_leader) {
    if (old_leader != step.from) rescore(old_leader);
    if (step.leader != step.to) rescore(step.leader);
    stale_ |= problem_.nodes[old_leader].leads != problem_.nodes[step.leader].leads;
  }
  if (step.from != step.to) {
    stale_ = stale_ || step.from == kNone || step.to == kNone ||
             problem_.nodes[step.from].pool != problem_.nodes[step.to].pool ||
             placement_.size_on(step.part, step.from) != placement_.size_on(step.part, step.to);
  }
  for (TopicSpread& spread : topics_) {
    const std::int32_t topic = problem_.parts[step.part].topic;
    if (spread.measure() == kTopicLeaders) {
      spread.shift(topic, old_leader, step.leader);
    } else {
      spread.shift(topic, step.from, step.to);
    }
  }
}

double Score::plain(Measure measure) const {
  if (outside(measure) == 0) return 0;
  for (const TopicSpread& spread : topics_) {
    if (spread.measure() == measure) return spread.penalty();
  }
  return plain_[measure];
}

std::int64_t Score::outside(Measure measure) const {
  if (measure < outside_.size()) return outside_[measure];
  for (const TopicSpread& spread : topics_) {
    if (spread.measure() == measure) return spread.outside();
  }
  return 0;
}

double Score::leader_gain(Part part, Node leader) const {
  const Node old = placement_.layout().leader[part];
  if (old == leader || !weighs_leadership_) return 0;
  const PartInfo& info = problem_.parts[part];
  const double sent = info.sent_by_leader(replica_count(placement_.layout().nodes_of(info)));
  return gain(old, kLeaders, -1) + gain(old, kNetworkOut, -sent) + gain(leader, kLeaders, +1) +
         gain(leader, kNetworkOut, sent);
}

double Score::topic_gain(const Step& step) const {
  double sum = 0;
  for (const TopicSpread& spread : topics_) {
    const double weight = weights_[spread.measure()];
    if (weight == 0) continue;
    const std::int32_t topic = problem_.parts[step.part].topic;
    sum += weight * (spread.measure() == kTopicLeaders
                         ? spread.gain(topic, placement_.layout().leader[step.part], step.leader)
                         : spread.gain(topic, step.from, step.to));
  }
  return sum;
}

double Score::gain(const Step& step) const {
  const auto data_gain = [&](Node node, double sign) {
    if (node == kNone) return 0.0;
    const double bytes = sign * placement_.size_on(step.part, node);
    return gain(node, kFill, bytes) + gain(node, kDisk, bytes) + gain(node, kReplicas, sign) +
           gain(node, kNetworkIn, sign * problem_.parts[step.part].bytes_in);
  };
  return data_gain(step.from, -1) + data_gain(step.to, +1) + leader_gain(step.part, step.leader) +
         topic_gain(step);
}

}  // namespace weir::balancer::planning
