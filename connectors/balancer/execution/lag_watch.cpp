#include "connectors/balancer/execution/lag_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace weir::balancer::executing {
namespace {

using namespace std::chrono_literals;

constexpr Millis kProbeEvery = 1s;
constexpr Millis kSampleLasts = 10s;
constexpr int kSampledOnALink = 4;
constexpr int kSampledOnASide = 24;
constexpr std::size_t kEndsKept = 64;

// About a quarter of the lag at which Kafka, by default, takes a replica out of sync.
constexpr double kSevereLagSeconds = 8;

constexpr double kMildLagSeconds = 6;
constexpr double kClearlyLonger = 1.1;
constexpr double kSimilarSpeed = 0.33;

// Kafka averages a throttle over 11 s and copies in bursts. Lag that outlasts those is no burst's.
constexpr Millis kStandsAfter = 12s;

constexpr Millis kSlowRoundTrip = 50ms;
constexpr Millis kExcuseLasts = 1min;

constexpr double kLeastSuspicion = 0.1;
constexpr double kSuspicionOfALoneLink = 0.3;
constexpr double kLesserSuspicion = 0.7;  // An end under this part of the other's is spared.

double seconds_in(Instant::duration time) { return std::chrono::duration<double>(time).count(); }

std::string lag_sentence(const PartitionName& name, BrokerId follower, BrokerId leader,
                         bool in_sync, double lag) {
  const std::string replica = fmt::format("{} on broker {}", show(name), follower);
  return in_sync ? fmt::format("{} is {:.0f}s behind its leader, broker {}", replica, lag, leader)
                 : fmt::format("{} has fallen out of sync with broker {}", replica, leader);
}

}  // namespace

void LagWatch::scan(const View& view, Instant now) {
  const Snapshot& snapshot = view.observation.snapshot;
  std::erase_if(round_trips_, [&](const auto& known) { return !view.alive(known.first); });
  for (const Broker& broker : snapshot.brokers) {
    if (broker.alive) round_trips_.try_emplace(broker.id);
  }
  const bool changed = note_out_of_sync(view, now);
  if (chosen_at_ && !changed && now < *chosen_at_ + kSampleLasts) return;
  chosen_at_ = now;
  choose_sample(snapshot);
}

// Returns whether anything has changed that the sample must heed.
bool LagWatch::note_out_of_sync(const View& view, Instant now) {
  std::map<Replica, bool> found;
  bool changed = false;
  for (const Topic& topic : view.observation.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.replicas) {
        if (!partition.isr || in_sync(partition, id)) continue;
        Replica replica{{topic.name, partition.index}, id};
        const auto known = out_of_sync_.find(replica);
        const bool is_new = known == out_of_sync_.end();
        // The throttle itself holds back a moving partition's followers once they are out of sync.
        const bool own_reason = !chosen_at_ || view.offline(partition, id) || !partition.leader ||
                                partition.reassigning() || (!is_new && known->second);
        changed |= is_new ? !holds(partition.adding, id) : known->second != own_reason;
        found.emplace(std::move(replica), own_reason);
        const auto excused = excused_until_.find({partition.leader.value_or(id), id});
        if (excused != excused_until_.end() && !own_reason) excused->second = now + kExcuseLasts;
      }
    }
  }
  out_of_sync_ = std::move(found);
  std::erase_if(excused_until_, [&](const auto& link) { return link.second <= now; });
  return changed;
}

std::vector<BrokerId> LagWatch::followers_of(const PartitionName& name,
                                             const Partition& partition) const {
  std::vector<BrokerId> followers;
  for (const BrokerId id : partition.replicas) {
    if (!partition.leader || !partition.isr || id == partition.leader) continue;
    if (in_sync(partition, id) || !out_of_sync_.at({name, id})) followers.push_back(id);
  }
  return followers;
}

// Only a partition that is written to can lag, so after those in trouble come the busiest.
void LagWatch::choose_sample(const Snapshot& snapshot) {
  struct Candidate {
    std::tuple<bool, std::int64_t, std::int64_t> rank;
    const Topic* topic;
    const Partition* partition;
  };
  std::vector<Candidate> candidates;
  std::map<std::string, std::vector<std::int64_t>> sizes;
  for (const Topic& topic : snapshot.topics) {
    const std::vector<std::int64_t>& before = sizes_[topic.name];
    std::vector<std::int64_t>& own = sizes[topic.name];
    PartitionName name{topic.name};
    for (const Partition& partition : topic.partitions) {
      name.index = partition.index;
      const std::int64_t size = partition.size_bytes.value_or(0);
      const std::int64_t change = own.size() < before.size() ? size - before[own.size()] : 0;
      own.push_back(size);
      const auto known = sample_.find(name);
      const bool troubled = std::ranges::any_of(followers_of(name, partition), [&](BrokerId id) {
        return !in_sync(partition, id) ||
               (known != sample_.end() && known->second.followers.contains(id) &&
                known->second.followers.at(id).behind_since);
      });
      candidates.push_back({{troubled, std::abs(change), size}, &topic, &partition});
    }
  }
  sizes_ = std::move(sizes);
  std::ranges::stable_sort(candidates, std::greater<>{}, &Candidate::rank);

  std::map<Link, int> on_link;
  std::map<BrokerId, int> leading;
  std::map<BrokerId, int> following;
  std::map<PartitionName, Sampled> earlier = std::exchange(sample_, {});
  for (const auto& [rank, topic, partition] : candidates) {
    const PartitionName name{topic->name, partition->index};
    for (const BrokerId id : followers_of(name, *partition)) {
      const BrokerId leader = *partition->leader;
      if (std::min(leading[leader], following[id]) >= kSampledOnASide) continue;
      if (++on_link[{leader, id}] > kSampledOnALink) continue;
      ++leading[leader];
      ++following[id];
      Sampled& was = earlier[name];
      const auto [sampled, is_new] = sample_.try_emplace(name);
      if (is_new) sampled->second = {leader, {}, std::move(was.ends), was.written_at};
      Follower& follower = sampled->second.followers[id] = was.followers[id];
      follower.in_sync = in_sync(*partition, id);
    }
  }
}

std::optional<ProbeRequest> LagWatch::next_probe(Instant now) const {
  if (!chosen_at_ || now < probed_at_ + kProbeEvery) return std::nullopt;
  ProbeRequest request;
  for (const auto& [id, round_trip] : round_trips_) request.try_emplace(id);
  for (const auto& [name, sampled] : sample_) {
    request[sampled.leader].push_back(name);
    for (const auto& [id, follower] : sampled.followers) request[id].push_back(name);
  }
  return request;
}

void LagWatch::take(const Probe& probe, Instant began, Instant ended) {
  probed_at_ = ended;
  for (auto& [id, trip] : round_trips_) {
    const auto answer = probe.find(id);
    if (answer == probe.end()) {
      trip.silent_since = trip.silent_since.value_or(began);
      continue;
    }
    trip.silent_since.reset();
    trip.last = answer->second.round_trip;
    trip.usual = std::min(trip.last, trip.usual.value_or(trip.last));
    const bool slow = trip.last > *trip.usual + kSlowRoundTrip && trip.last > 2 * *trip.usual;
    trip.slow_since = slow ? trip.slow_since.value_or(began) : std::optional<Instant>();
  }
  for (auto& [name, sampled] : sample_) follow(name, sampled, probe, began);
}

void LagWatch::follow(const PartitionName& name, Sampled& sampled, const Probe& probe,
                      Instant began) {
  const auto end_on = [&](BrokerId id) -> std::optional<std::int64_t> {
    const auto answer = probe.find(id);
    if (answer == probe.end() || !answer->second.log_ends.contains(name)) return std::nullopt;
    return answer->second.log_ends.at(name);
  };
  auto& ends = sampled.ends;
  const std::optional<std::int64_t> end = end_on(sampled.leader);
  if (end && !ends.empty() && *end != ends.back().second) sampled.written_at = probed_at_;
  if (end && !ends.empty() && *end < ends.back().second) ends.clear();  // The log was cut.
  if (end) ends.emplace_back(probed_at_, *end);

  std::int64_t least = end.value_or(0);
  for (auto& [id, follower] : sampled.followers) {
    const std::optional<std::int64_t> own = end_on(id);
    if (std::exchange(follower.end, own) != own) follower.fetched_at = began;
    least = std::min(least, own.value_or(least));
    const auto next = std::ranges::find_if(ends, [&](const auto& at) { return at.second > own; });
    follower.least_lag = follower.likely_lag = 0;
    if (own && next != ends.end()) {
      follower.least_lag = std::max(0.0, seconds_in(began - next->first));
      // Before the first end that is known, the writes are taken to have been as since.
      const auto [from, to] =
          next == ends.begin() ? std::pair(*next, ends.back()) : std::pair(*(next - 1), *next);
      const auto records = static_cast<double>(to.second - from.second);
      const double each = records > 0 ? seconds_in(to.first - from.first) / records : 0;
      follower.likely_lag = follower.least_lag + each * static_cast<double>(next->second - *own);
    }
    const bool behind = follower.least_lag > 0;
    follower.behind_since =
        behind ? follower.behind_since.value_or(began) : std::optional<Instant>();
    const auto excused = excused_until_.find({sampled.leader, id});
    if (excused != excused_until_.end() && follower.least_lag >= kSevereLagSeconds) {
      excused->second = probed_at_ + kExcuseLasts;
    }
  }
  while (ends.size() > 1 && ends[1].second <= least) ends.pop_front();
  if (ends.size() > kEndsKept) ends.erase(ends.begin() + 2);
}

bool LagWatch::counts(Link link, const Follower& follower) const {
  if (!follower.behind_since || excused_until_.contains(link)) return false;
  return !always_late_.contains(link) || !follower.in_sync ||
         follower.least_lag >= kSevereLagSeconds;
}

// Where many links are full at once, the lags do not show which end is. While they are mild, the
// end is slowed that delays the run less.
std::optional<BrokerSide> LagWatch::end_with_time_to_spare(
    Link link, const Follower& follower, const std::set<BrokerSide>& copying) const {
  const BrokerSide sender{link.first, CopyDirection::kSend};
  const BrokerSide receiver{link.second, CopyDirection::kReceive};
  if (!follower.in_sync || follower.least_lag >= kMildLagSeconds) return std::nullopt;
  for (const BrokerSide side : {sender, receiver}) {
    if (!copying.contains(side) || !times_left_.contains(side)) return std::nullopt;
  }
  for (const auto& [side, other] : {std::pair(sender, receiver), std::pair(receiver, sender)}) {
    const TimeLeft& own = times_left_.at(side);
    const TimeLeft& others = times_left_.at(other);
    // One that copies far less than the other is hardly the full one.
    if (others.seconds > kClearlyLonger * own.seconds && own.speed >= kSimilarSpeed * others.speed)
      return side;
  }
  return std::nullopt;
}

// A leader that cannot send enough holds back its other followers too, and a follower that cannot
// receive enough lags behind its other leaders too. So the end whose other links lag is to blame.
std::vector<LagWatch::Laggard> LagWatch::laggards(const std::set<BrokerSide>& copying) const {
  const auto sides_of = [](Link link) {
    return std::array{BrokerSide{link.first, CopyDirection::kSend},
                      BrokerSide{link.second, CopyDirection::kReceive}};
  };
  std::map<BrokerSide, std::map<Link, double>> lags;
  std::vector<Laggard> found;
  for (const auto& [name, sampled] : sample_) {
    const bool written = sampled.written_at && probed_at_ < *sampled.written_at + kSampleLasts;
    for (const auto& [id, follower] : sampled.followers) {
      const Link link{sampled.leader, id};
      if (counts(link, follower)) found.push_back({name, link, follower, {}});
      if (!follower.end || excused_until_.contains(link)) continue;
      if (!written && !follower.behind_since) continue;
      for (const BrokerSide side : sides_of(link)) {
        double& worst = lags[side][link];
        worst = std::max(worst, follower.likely_lag);
      }
    }
  }
  // From the part of the link's lag that the side's other links have. One that keeps up says most.
  const auto suspicion = [&](BrokerSide side, Link link) {
    const std::map<Link, double>& links = lags.at(side);
    if (links.size() == 1) return kSuspicionOfALoneLink;
    double sum = -1;
    double least = 1;
    for (const auto& [other, lag] : links) {
      const double part = std::min(lag / links.at(link), 1.0);
      sum += part;
      least = std::min(least, part);
    }
    return std::max(kLeastSuspicion, (least + sum / static_cast<double>(links.size() - 1)) / 2);
  };
  for (Laggard& laggard : found) {
    if (const auto spare = end_with_time_to_spare(laggard.link, laggard.follower, copying)) {
      laggard.blamed = {*spare};
      continue;
    }
    const auto sides = sides_of(laggard.link);
    const std::array suspicions{suspicion(sides[0], laggard.link),
                                suspicion(sides[1], laggard.link)};
    for (const std::size_t end : {0, 1}) {
      if (suspicions[end] < kLesserSuspicion * suspicions[1 - end]) continue;
      // Both directions use the broker's disks.
      const BrokerSide side = copying.contains(sides[end]) ? sides[end] : sides[end].opposite();
      if (copying.contains(side)) laggard.blamed.push_back(side);
    }
  }
  return found;
}

std::map<BrokerSide, Strain> LagWatch::strains(const std::set<BrokerSide>& copying,
                                               bool by_round_trip) const {
  const auto level_since = [&](Instant since) {
    return probed_at_ >= since + kStandsAfter ? Strain::Level::kStanding : Strain::Level::kPassing;
  };
  std::map<BrokerSide, Strain> worst;
  const auto add = [&](BrokerSide side, const Strain& strain) {
    Strain& known = worst[side];
    if (std::tie(strain.level, strain.seconds) > std::tie(known.level, known.seconds)) {
      known = strain;
    }
  };
  for (const auto& [name, link, follower, blamed] : laggards(copying)) {
    const bool severe = !follower.in_sync || follower.least_lag >= kSevereLagSeconds;
    const Strain strain{
        severe ? Strain::Level::kSevere : level_since(*follower.behind_since), follower.likely_lag,
        lag_sentence(name, link.second, link.first, follower.in_sync, follower.least_lag)};
    for (const BrokerSide side : blamed) add(side, strain);
  }
  for (const BrokerSide side : copying) {
    const auto known = round_trips_.find(side.broker);
    if (!by_round_trip || known == round_trips_.end() || !known->second.slow_since) continue;
    const RoundTrip& trip = known->second;
    add(side, {level_since(*trip.slow_since), seconds_in(trip.last),
               fmt::format("broker {} takes {} ms to answer, where it took {} ms", side.broker,
                           std::chrono::ceil<Millis>(trip.last).count(),
                           std::chrono::ceil<Millis>(*trip.usual).count())});
  }
  return worst;
}

BrokerSet LagWatch::silent_brokers() const {
  BrokerSet silent;
  for (const auto& [id, trip] : round_trips_) {
    if (trip.silent_since && probed_at_ >= *trip.silent_since + kStandsAfter) silent.insert(id);
  }
  return silent;
}

// A follower that fetches, but ever later, is short of bandwidth, and copying would take more.
void LagWatch::excuse(BrokerSide side, const std::set<BrokerSide>& copying, bool all) {
  for (const auto& [name, link, follower, blamed] : laggards(copying)) {
    if (std::ranges::count(blamed, side) == 0) continue;
    const bool fetches = probed_at_ < follower.fetched_at + kStandsAfter;
    if (fetches && follower.in_sync && follower.least_lag < kSevereLagSeconds) {
      always_late_.insert(link);
    } else if (all || !fetches) {
      excused_until_[link] = probed_at_ + kExcuseLasts;
    }
  }
  const auto trip = round_trips_.find(side.broker);
  if (trip != round_trips_.end() && trip->second.slow_since) trip->second = {};
}

}  // namespace weir::balancer::executing
