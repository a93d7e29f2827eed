#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/monitor/probe_verdicts.h"
#include "weir/kafka/metadata.h"

namespace weir::balancer {

// The ISRs of some topics, and where each replica's log ends. One that did not say is left out.
struct ReplicationProbe {
  kafka::Metadata metadata;
  std::map<std::int32_t, std::map<kafka::TopicPartition, std::int64_t>> ends;  // By broker.
};

// The topics to probe: all, or on a large cluster the widest ones, with some on every broker.
[[nodiscard]] std::vector<std::string> topics_to_watch(const kafka::Metadata& metadata);

// Finds followers that are behind their leaders, and blames the broker that most of these pairs
// have in common. A follower is behind if it lacks records that its leader had at the probe before,
// or if it has left the ISR. One that was never seen there is new, and may take its time.
class ReplicationJudge {
 public:
  // Nothing counts between a broker that is `starting` and another.
  [[nodiscard]] ProbeVerdicts judge(const ReplicationProbe& probe, const std::set<BrokerId>& named,
                                    const std::set<BrokerId>& starting);

  // Where the next probe finds this broker out of an ISR, it has left, as an earlier monitor saw.
  void assume_left(BrokerId broker) { assumed_left_.insert(broker); }

 private:
  struct Seen {
    kafka::PartitionMetadata partition;
    std::int64_t leader_end = -1;
    std::vector<std::int32_t> left_isr;
  };
  struct Round;

  [[nodiscard]] Seen follow(Round& round, const kafka::TopicPartition& name,
                            const kafka::PartitionMetadata& partition) const;

  std::map<kafka::TopicPartition, Seen> seen_;
  std::set<BrokerId> assumed_left_;
};

}  // namespace weir::balancer
