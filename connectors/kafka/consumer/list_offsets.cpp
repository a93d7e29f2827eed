#include "connectors/kafka/consumer/list_offsets.h"

namespace weir::kafka {

void list_offsets(NetworkClient& client, const std::vector<TopicPartition>& partitions,
                  std::int64_t time, std::function<void(Offsets)> done) {
  constexpr Millis kLeaderTimeout{2000};
  std::map<std::int32_t, Offsets> shares;
  for (const TopicPartition& name : partitions) {
    if (const auto leader = client.leader(name)) shares[leader->broker][name] = time;
  }
  if (shares.empty()) return client.inbox().poster()([done = std::move(done)] { done({}); });

  struct Gathering {
    std::size_t brokers;
    std::function<void(Offsets)> done;
    Offsets offsets;

    void end_one() {
      if (--brokers == 0) done(std::move(offsets));
    }
  };
  const auto all = std::make_shared<Gathering>(Gathering{shares.size(), std::move(done)});
  const auto on_reply = [all](const auto& reply) {
    for (const auto& [name, result] : reply->read(wire::read_found_offsets).offsets) {
      if (result.status.ok()) all->offsets[name] = result.value;
    }
    all->end_one();
    return Millis{};
  };
  for (auto& [broker, times] : shares) {
    client.send(broker, wire::find_offsets(std::move(times)), kLeaderTimeout, on_reply,
                [all](const std::string&) { all->end_one(); });
  }
}

}  // namespace weir::kafka
