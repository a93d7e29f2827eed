// What shows how a broker is doing: its round trip, and how far its replicas have come.
#include "connectors/kafka/admin/admin_state.h"

namespace weir::kafka {

std::map<std::int32_t, std::chrono::microseconds> Admin::round_trips(
    const std::vector<BrokerMetadata>& brokers, Millis timeout) {
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : brokers) {
    calls.push_back({{broker.host, broker.port}, wire::api_versions()});
  }
  const auto times = state_->network().time(std::move(calls), wire::after(timeout));
  std::map<std::int32_t, std::chrono::microseconds> found;
  for (std::size_t i = 0; i < brokers.size(); ++i) {
    if (const auto& time = times[i]) {
      found[brokers[i].id] = std::chrono::ceil<std::chrono::microseconds>(*time);
    }
  }
  return found;
}

std::map<std::int32_t, Offsets> Admin::log_ends(
    const std::vector<BrokerMetadata>& brokers,
    const std::map<std::int32_t, std::vector<TopicPartition>>& partitions, Millis timeout) {
  std::vector<wire::Call> calls;
  std::vector<std::int32_t> asked;
  for (const BrokerMetadata& broker : brokers) {
    const auto own = partitions.find(broker.id);
    if (own == partitions.end() || own->second.empty()) continue;
    calls.push_back({{broker.host, broker.port}, wire::list_log_ends(wire::by_topic(own->second))});
    asked.push_back(broker.id);
  }
  const auto replies = state_->network().exchange(std::move(calls), wire::after(timeout));
  std::map<std::int32_t, Offsets> ends;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    try {
      ends.emplace(asked[i], replies[i].read(wire::read_offsets));
    } catch (const std::runtime_error&) {
      continue;  // One broker's fault leaves only its own logs unknown.
    }
  }
  return ends;
}

}  // namespace weir::kafka
