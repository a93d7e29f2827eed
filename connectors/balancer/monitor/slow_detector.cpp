#include "connectors/balancer/monitor/slow_detector.h"

#include <algorithm>
#include <array>
#include <utility>

namespace weir::balancer {
namespace {

constexpr int kIntervalsInPeriod = 12;
constexpr int kPeriodsKept = 5;
constexpr int kPeriodsToName = 4;
constexpr int kPeriodsToClear = 2;
constexpr int kProbesToClear = 6;
constexpr int kPeriodsOfStart = 10;

struct ProbeTally {
  int probes = 0;
  int slow = 0;

  // A third is enough, so that a broker that keeps pausing counts too.
  [[nodiscard]] bool mostly_slow() const { return slow >= 2 && 3 * slow >= probes; }
};

}  // namespace

void SlowDetector::Signal::add(const std::string& verdict, Instant now, Millis period) {
  slow_at.emplace_back(now, !verdict.empty());
  while (now - slow_at.front().first >= kPeriodsKept * period) slow_at.pop_front();
  std::array<ProbeTally, kPeriodsKept> periods{};  // The newest first.
  ProbeTally recent;
  for (const auto& [at, slow] : slow_at) {
    const auto age = std::max<std::int64_t>((now - at) / period, 0);
    ++periods.at(age).probes;
    periods.at(age).slow += slow ? 1 : 0;
    if (age >= kPeriodsToClear) continue;
    ++recent.probes;
    recent.slow += slow ? 1 : 0;
  }
  if (!verdict.empty()) {
    const bool lasting = std::ranges::count_if(periods, &ProbeTally::mostly_slow) >= kPeriodsToName;
    if (lasting || !evidence.empty()) evidence = verdict;
  } else if (!evidence.empty() && recent.probes >= kProbesToClear &&
             10 * recent.slow < recent.probes) {
    *this = {};
  }
}

SlowDetector::SlowDetector(Millis interval, Millis slow_round_trip)
    : period_(kIntervalsInPeriod * interval), round_trips_(slow_round_trip) {}

void SlowDetector::restore(const std::vector<SlowBroker>& brokers) {
  for (const SlowBroker& slow : brokers) {
    Watched& broker = brokers_[slow.id];
    broker.since_ms = slow.since_ms;
    if (broker.round_trip.evidence.empty()) broker.round_trip.evidence = slow.round_trip;
    if (broker.replication.evidence.empty()) broker.replication.evidence = slow.replication;
    if (!slow.replication.empty()) replication_.assume_left(slow.id);
  }
}

void SlowDetector::note_presence(const TripProbe& probe, Instant now) {
  std::set<BrokerId> present;
  for (const BrokerTrip& trip : probe.brokers) {
    if (trip.time) present.insert(trip.id);
    // One that is new, or was down when the monitor began, has just started too.
    if (!std::exchange(brokers_[trip.id].listed, true) && probed_) brokers_[trip.id].start(now);
  }
  probed_ = true;
  for (auto& [id, broker] : brokers_) {
    if (present.contains(id)) {
      if (broker.away_since) broker.start(now);
      broker.away_since.reset();
      broker.probes_away = 0;
      continue;
    }
    broker.away_since = broker.away_since.value_or(now);
    // It is down, which is another finding.
    if (++broker.probes_away >= kProbesToClear &&
        now - *broker.away_since >= kPeriodsToClear * period_) {
      broker = {.away_since = broker.away_since};
    }
  }
}

bool SlowDetector::starting(const Watched& broker, Instant now) const {
  return broker.away_since ||
         (broker.started_at && now - *broker.started_at < kPeriodsOfStart * period_);
}

std::set<BrokerId> SlowDetector::named_by(Signal Watched::* signal) const {
  std::set<BrokerId> named;
  for (const auto& [id, broker] : brokers_) {
    if (!(broker.*signal).evidence.empty()) named.insert(id);
  }
  return named;
}

void SlowDetector::apply(const ProbeVerdicts& verdicts, Signal Watched::* signal, Instant now,
                         std::int64_t epoch_ms) {
  for (const auto& [id, verdict] : verdicts) {
    Watched& broker = brokers_[id];
    if (!broker.named()) broker.since_ms = epoch_ms;
    (broker.*signal).add(verdict, now, period_);
  }
}

void SlowDetector::add(const TripProbe& probe, Instant now, std::int64_t epoch_ms) {
  note_presence(probe, now);
  ProbeVerdicts verdicts = round_trips_.judge(probe, named_by(&Watched::round_trip));
  std::erase_if(verdicts, [&](const auto& verdict) {
    const Watched& broker = brokers_.at(verdict.first);
    return !verdict.second.empty() && broker.catching_up && starting(broker, now);
  });
  apply(verdicts, &Watched::round_trip, now, epoch_ms);
}

void SlowDetector::add(const ReplicationProbe& probe, Instant now, std::int64_t epoch_ms) {
  std::set<std::int32_t> out_of_sync;
  for (const auto& topic : probe.metadata.topics) {
    for (const auto& partition : topic.partitions) {
      for (const std::int32_t id : partition.replicas) {
        if (std::ranges::count(partition.isr, id) == 0) out_of_sync.insert(id);
      }
    }
  }
  // After a gap, a broker that is out of sync may have been restarted unseen.
  const bool gap = now - std::exchange(last_replication_probe_, now).value_or(now) > period_;
  std::set<BrokerId> excused;
  for (auto& [id, broker] : brokers_) {
    if (gap && !broker.named() && out_of_sync.contains(format_as(id))) broker.start(now);
    if (!out_of_sync.contains(format_as(id))) broker.catching_up = false;
    // One that is named has had its chance, and shows its recovery as any other does.
    if (starting(broker, now) && broker.replication.evidence.empty()) excused.insert(id);
  }
  apply(replication_.judge(probe, named_by(&Watched::replication), excused), &Watched::replication,
        now, epoch_ms);
}

std::vector<SlowBroker> SlowDetector::slow_brokers() const {
  std::vector<SlowBroker> slow;
  for (const auto& [id, broker] : brokers_) {
    if (!broker.named()) continue;
    slow.push_back({.id = id,
                    .since_ms = broker.since_ms,
                    .round_trip = broker.round_trip.evidence,
                    .replication = broker.replication.evidence});
  }
  return slow;
}

}  // namespace weir::balancer
