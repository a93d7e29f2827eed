#include "connectors/balancer/monitor/round_trip_judge.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::balancer {
namespace {

constexpr int kTimesPeers = 3;

// How much further away than the others the only broker of a rack may be: about a continent.
// More would hide a slow broker where each of three has its own rack.
constexpr Millis kFurthestRack{80};

constexpr std::string_view kIfDistant =
    " The monitor has never seen it fast, so if it is only far away, raise "
    "monitor.slowRoundTripMs.";

// Of two in the middle the slower, so that one broker next to weir does not accuse the rest.
Millis upper_median(std::vector<Millis>& times) {
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

}  // namespace

Millis RoundTripJudge::distance_of(const BrokerTrip& trip, Millis peers) const {
  if (trip.rack.empty()) return {};
  Millis least = Millis::max();
  int members = 0;
  for (const auto& [id, known] : known_) {
    if (known.rack != trip.rack) continue;
    least = std::min(least, known.least);
    ++members;
  }
  return members > 1 || least <= peers + kFurthestRack ? least : Millis{};
}

std::optional<RoundTripJudge::Comparison> RoundTripJudge::compare(
    const BrokerTrip& trip, const std::vector<BrokerTrip>& timed, bool named) const {
  std::vector<Millis> others;
  std::vector<Millis> rack;
  for (const BrokerTrip& other : timed) {
    if (other.id == trip.id) continue;
    others.push_back(*other.time);
    if (!trip.rack.empty() && other.rack == trip.rack) rack.push_back(*other.time);
  }
  // Of two brokers, either may just be the nearer one.
  if (others.size() < (named ? 1 : 2)) return std::nullopt;

  // Peers that have become slow too do not excuse it, while any broker is still fast.
  const std::optional<Millis> before = known_.at(trip.id).peers;
  const bool outrun = kTimesPeers * std::ranges::min(others) < *trip.time;
  Comparison found{.peers = upper_median(rack.empty() ? others : rack),
                   .within_rack = !rack.empty()};
  if (named && before && outrun) found.peers = std::min(found.peers, *before);
  if (rack.empty()) found.distance = distance_of(trip, found.peers);
  return found;
}

ProbeVerdicts RoundTripJudge::judge(const TripProbe& probe, const std::set<BrokerId>& named) {
  std::vector<BrokerTrip> timed;
  for (const BrokerTrip& trip : probe.brokers) {
    // One that has never answered is more likely behind a firewall.
    if (!trip.time || (trip.timed_out && !known_.contains(trip.id))) continue;
    Known& known = known_[trip.id];
    known.rack = trip.rack;
    known.least = std::min(known.least, *trip.time);
    timed.push_back(trip);
  }

  ProbeVerdicts verdicts;
  for (const BrokerTrip& trip : timed) {
    if (*trip.time <= floor_ && !trip.timed_out) {
      verdicts[trip.id];
      continue;
    }
    const auto usual = compare(trip, timed, named.contains(trip.id));
    if (!usual) continue;
    const Millis limit = std::max(floor_, kTimesPeers * std::max(usual->peers, usual->distance));
    if (*trip.time - probe.stall > limit) {
      Known& known = known_.at(trip.id);
      known.peers = usual->peers;
      const bool may_be_distant = !usual->within_rack && known.least > limit;
      verdicts[trip.id] = fmt::format(
          "A round trip to it takes {}{}, against {} to the other brokers{}.{}",
          trip.timed_out ? "over " : "", format_duration(*trip.time), format_duration(usual->peers),
          usual->within_rack ? " of its rack" : "", may_be_distant ? kIfDistant : "");
      continue;
    }
    // Doubt must count for a broker, or only its worst probes would. But it clears none.
    const bool in_doubt = *trip.time > limit || trip.timed_out || probe.stall > floor_;
    if (!in_doubt || !named.contains(trip.id)) verdicts[trip.id];
  }
  drop_mass_suspicion(verdicts, timed.size(), named);
  return verdicts;
}

}  // namespace weir::balancer
