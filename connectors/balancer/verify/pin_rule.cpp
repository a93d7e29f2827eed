#include "connectors/balancer/verify/pin_rule.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::balancer {

PinRule::PinRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options)
    : snapshot_(snapshot),
      index_(index),
      options_(options),
      pins_(options.pins, snapshot.brokers),
      anywhere_(snapshot, index, options) {}

const RackRule& PinRule::racks_of(std::string_view topic) const {
  const Allowance* allowed = pins_.find(topic);
  if (allowed == nullptr) return anywhere_;
  return narrowed_.try_emplace(allowed, snapshot_, index_, options_, allowed).first->second;
}

bool PinRule::is_among(const std::vector<bool>& brokers, BrokerId id) const {
  const auto position = index_.find(id);
  return position == BrokerLookup::kNone || brokers[position];
}

bool PinRule::stays_up(const Partition& partition, BrokerId id) const {
  const auto position = index_.find(id);
  return position != BrokerLookup::kNone && snapshot_.brokers[position].alive &&
         !partition.on_failed_disk(id) && !options_.remove_brokers.contains(id);
}

std::string PinRule::check_first(const Allowance& allowed, const Partition& partition,
                                 const BrokerList& replicas) const {
  if (is_among(allowed.leads, replicas.front())) return {};
  for (const BrokerId id : replicas) {
    if (!is_among(allowed.leads, id) || !stays_up(partition, id)) continue;
    if (options_.demote_brokers.contains(id)) continue;
    return fmt::format("broker {} is first, although broker {} could lead and {}", replicas.front(),
                       id, allowed.why);
  }
  return {};
}

bool PinRule::gives_up_leader_racks(const Allowance& allowed, const Partition& partition,
                                    const BrokerList& after) const {
  const auto is_there = [&](BrokerId id) { return is_among(allowed.leads, id); };
  const BrokerList& before = partition.replicas;
  if (std::ranges::none_of(before, is_there) || std::ranges::any_of(after, is_there)) return false;
  return std::ranges::any_of(snapshot_.brokers, [&](const Broker& broker) {
    const bool could_have_it = options_.to_brokers.empty() ||
                               options_.to_brokers.contains(broker.id) ||
                               std::ranges::count(before, broker.id) > 0;
    return could_have_it && is_there(broker.id) && stays_up(partition, broker.id);
  });
}

std::string PinRule::check_change(std::string_view topic, const Partition& partition,
                                  const BrokerList& after) const {
  const Allowance* allowed = pins_.find(topic);
  if (allowed == nullptr) return {};
  const BrokerList& before = partition.replicas;
  for (const BrokerId id : after) {
    if (is_among(allowed->holds, id) || std::ranges::count(before, id) > 0) continue;
    return fmt::format("broker {} gets a replica, although {}", id, allowed->why);
  }
  if (!allowed->pins_leaders) return {};
  if (gives_up_leader_racks(*allowed, partition, after)) {
    return fmt::format("no replica would be left that may lead, as {}", allowed->why);
  }
  return after.front() == before.front() ? "" : check_first(*allowed, partition, after);
}

std::string PinRule::check_list(std::string_view topic, const Partition& partition,
                                const BrokerList& replicas) const {
  const Allowance* allowed = pins_.find(topic);
  if (allowed == nullptr || replicas.empty()) return {};
  for (const BrokerId id : replicas) {
    if (is_among(allowed->holds, id) || std::ranges::count(partition.removing, id) > 0) continue;
    return fmt::format("keeps a replica on broker {}, although {}", id, allowed->why);
  }
  if (!allowed->pins_leaders || is_among(allowed->leads, replicas.front())) return {};
  return fmt::format("broker {} is first, although {}", replicas.front(), allowed->why);
}

}  // namespace weir::balancer
