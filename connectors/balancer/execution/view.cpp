#include "connectors/balancer/execution/view.h"

#include <fmt/format.h>

namespace weir::balancer::executing {
namespace {

std::size_t place_in(const BrokerList& list, BrokerId broker) {
  return std::ranges::find(list, broker) - list.begin();
}

}  // namespace

BrokerList without(BrokerList list, const BrokerList& others) {
  erase_if(list, [&](BrokerId id) { return holds(others, id); });
  return list;
}

std::string show(const BrokerList& list) { return fmt::format("[{}]", fmt::join(list, ",")); }
std::string show(const PartitionName& name) { return fmt::format("{}-{}", name.topic, name.index); }

std::string_view dir_in(const std::vector<std::string>& dirs, const BrokerList& list,
                        BrokerId broker) {
  const std::size_t place = place_in(list, broker);
  return place < dirs.size() ? dirs[place] : std::string_view{};
}

std::optional<std::int64_t> size_on(const Partition& partition, BrokerId broker) {
  const std::size_t place = place_in(partition.replicas, broker);
  if (place >= partition.replica_size_bytes.size()) return std::nullopt;
  return partition.replica_size_bytes[place];
}

const Broker* View::broker(BrokerId id) const {
  const auto place = index.find(id);
  return place == BrokerLookup::kNone ? nullptr : &observation.snapshot.brokers[place];
}

bool View::alive(BrokerId id) const {
  const Broker* found = broker(id);
  return found != nullptr && found->alive;
}

bool View::offline(const Partition& partition, BrokerId id) const {
  return !alive(id) || partition.on_failed_disk(id);
}

std::optional<BrokerId> View::first_offline(const Partition& partition,
                                            const BrokerList& list) const {
  const auto found =
      std::ranges::find_if(list, [&](BrokerId id) { return offline(partition, id); });
  return found == list.end() ? std::nullopt : std::optional(*found);
}

std::string View::why_offline(BrokerId id) const {
  return alive(id) ? fmt::format("a disk of broker {} has failed", id)
                   : fmt::format("broker {} is down", id);
}

std::string_view View::topic_id(std::string_view topic) const {
  const auto found = observation.topic_ids.find(topic);
  return found == observation.topic_ids.end() ? std::string_view{} : found->second;
}

const FutureLog* View::future_log(const PartitionName& name, BrokerId id) const {
  for (auto [log, end] = observation.future_logs.equal_range(name); log != end; ++log) {
    if (log->second.broker == id) return &log->second;
  }
  return nullptr;
}

}  // namespace weir::balancer::executing
