#include "tests/connectors/balancer/planner/pinned_clusters.h"

namespace weir::balancer::testing {
namespace {

Pin random_pin(SeededRandom& rng, const Snapshot& snapshot) {
  const auto any_broker = [&]() -> const Broker& {
    return snapshot.brokers[rng.between(0, static_cast<int>(snapshot.brokers.size()) - 1)];
  };
  const auto any_place = [&] {
    const std::string& rack = any_broker().rack;
    if (rack.starts_with('/') && rng.one_in(2)) return rack.substr(0, 2);
    return rack.empty() ? std::string("a") : rack;
  };
  const std::vector<std::string> topics{"t", "t1", "t2", "t[23]|last", "t.*"};
  Pin pin{.topic = topics[rng.between(0, 4)]};
  const int kind = rng.between(0, any_broker().rack.empty() ? 1 : 4);
  for (int count = rng.between(2, 7); kind <= 1 && count > 0; --count)
    pin.brokers.insert(any_broker().id);
  for (int count = rng.between(1, 3); kind == 2 && count > 0; --count)
    pin.racks.insert(any_place());
  for (int count = rng.between(1, 2); (kind > 2 || rng.one_in(8)) && count > 0; --count)
    pin.leader_racks.insert(pin.racks.empty() ? any_place() : *pin.racks.begin());
  pin.dedicated = kind <= 2 && rng.one_in(4);
  return pin;
}

}  // namespace

void put_in_sites(Snapshot& snapshot, const std::vector<std::string>& places) {
  for (std::size_t at = 0; at < places.size(); ++at) {
    snapshot.brokers.at(at).rack = {'/', places[at][0], '/', places[at][1]};
  }
}

Case with_pins_or_sites(Case given, std::uint64_t seed) {
  SeededRandom rng(seed * 31);
  const bool has_sites = rng.one_in(2);
  const int last_site = rng.between(1, 2);
  for (Broker& broker : given.snapshot.brokers) {
    if (!has_sites || (!broker.alive && broker.rack.empty())) continue;
    broker.rack = {'/', "ABC"[rng.between(0, last_site)], '/', "abc"[rng.between(0, 2)]};
  }
  for (int count = rng.between(has_sites ? 0 : 1, 2); count > 0; --count)
    given.options.pins.push_back(random_pin(rng, given.snapshot));
  return given;
}

}  // namespace weir::balancer::testing
