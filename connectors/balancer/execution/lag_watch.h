#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/progress.h"
#include "connectors/balancer/execution/times_left.h"
#include "connectors/balancer/execution/view.h"
#include "weir/clock.h"

namespace weir::balancer::executing {

// How the rest of a broker's work fares while it copies.
struct Strain {
  enum class Level {
    kPassing,   // Only a reason not to speed up.
    kStanding,  // It is small, but does not go.
    kSevere,    // A replica is out of sync, or soon will be.
  };
  Level level{};
  double seconds = 0;  // Of the worst lag. What counts is whether they grow.
  std::string cause;
};

// Finds the brokers that copying overloads, from a sample of their replicas and their round trips.
//
// A follower is behind if it lacks what its leader had at an earlier probe, so no burst of writes
// looks like lag. Replicas that are out of sync for a reason of their own never count: those that
// were so at first, that arrive, or whose broker or disk has been down since they were in sync.
class LagWatch {
 public:
  void scan(const View& view, Instant now);  // Which must be of every partition.

  [[nodiscard]] std::optional<ProbeRequest> next_probe(Instant now) const;
  void take(const Probe& probe, Instant began, Instant ended);

  void set_times_left(TimesLeft times) { times_left_ = std::move(times); }

  // Of those sides that copy.
  [[nodiscard]] std::map<BrokerSide, Strain> strains(const std::set<BrokerSide>& copying,
                                                     bool by_round_trip) const;
  [[nodiscard]] BrokerSet silent_brokers() const;

  // For a side that has all but stopped copying, to no avail. It stops counting whatever the
  // copying cannot have caused, or with `all` everything that lags there now.
  void excuse(BrokerSide side, const std::set<BrokerSide>& copying, bool all);

 private:
  using Link = std::pair<BrokerId, BrokerId>;  // A leader and a follower.
  using Replica = std::pair<PartitionName, BrokerId>;

  struct Follower {
    bool in_sync = true;
    std::optional<std::int64_t> end;
    Instant fetched_at;
    std::optional<Instant> behind_since;
    double least_lag = 0;   // Seconds, for certain.
    double likely_lag = 0;  // If the writes between two probes were even.
  };
  struct Sampled {
    BrokerId leader{};
    std::map<BrokerId, Follower> followers;
    std::deque<std::pair<Instant, std::int64_t>> ends;  // Back to what the last follower has.
    std::optional<Instant> written_at;
  };
  struct RoundTrip {
    std::optional<std::chrono::microseconds> usual;
    std::chrono::microseconds last{};
    std::optional<Instant> slow_since;
    std::optional<Instant> silent_since;
  };
  struct Laggard {
    const PartitionName& partition;
    Link link;
    const Follower& follower;
    std::vector<BrokerSide> blamed;
  };

  [[nodiscard]] bool note_out_of_sync(const View& view, Instant now);
  [[nodiscard]] std::vector<BrokerId> followers_of(const PartitionName& name,
                                                   const Partition& partition) const;
  void choose_sample(const Snapshot& snapshot);
  void follow(const PartitionName& name, Sampled& sampled, const Probe& probe, Instant began);
  [[nodiscard]] bool counts(Link link, const Follower& follower) const;
  [[nodiscard]] std::optional<BrokerSide> end_with_time_to_spare(
      Link link, const Follower& follower, const std::set<BrokerSide>& copying) const;
  [[nodiscard]] std::vector<Laggard> laggards(const std::set<BrokerSide>& copying) const;

  std::map<Replica, bool> out_of_sync_;  // Whether it has a reason of its own.
  std::map<Link, Instant> excused_until_;
  std::set<Link> always_late_;
  TimesLeft times_left_;
  std::map<std::string, std::vector<std::int64_t>> sizes_;  // When the sample was chosen.
  std::map<PartitionName, Sampled> sample_;
  std::map<BrokerId, RoundTrip> round_trips_;  // Of the live brokers.
  std::optional<Instant> chosen_at_;
  Instant probed_at_;
};

}  // namespace weir::balancer::executing
