#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/connectors/balancer/execution/simulation/world.h"

namespace weir::balancer::simulation {

using testing::ids;
using testing::kGiB;

// Six brokers with 100 GiB each. The checker watches every test, so each asserts only its own
// point.
class SimulatedCluster : public ::testing::Test {
 protected:
  SimulatedCluster() { brokers("------"); }

  // A rack for each letter; '-' is none.
  void brokers(std::string_view racks, int dirs = 1) {
    kafka.brokers.clear();
    for (int id = 1; const char rack : racks) {
      kafka.add_broker(id++, rack == '-' ? "" : std::string(1, rack), 100 * kGiB, dirs);
    }
  }

  // A new partition, and an entry for it.
  SimPartition& move(const std::string& topic, const std::vector<int>& from,
                     const std::vector<int>& to, std::int64_t size = kGiB) {
    SimPartition& partition = kafka.add_partition(topic, ids(from), size);
    const auto index = static_cast<int>(kafka.topics.at(topic).partitions.size()) - 1;
    plan.entries.push_back({topic, index, ids(to)});
    return partition;
  }

  void begin() { world.begin(world.prepare(plan, settings)); }
  void until_sent(std::size_t requests = 1) {
    ASSERT_TRUE(world.run_until([&] { return world.reassignments.size() >= requests; }));
  }
  void until_stalled() {
    ASSERT_TRUE(world.run_until([&] { return world.progress.state == RunState::kStalled; }));
  }

  SimPartition& at(const std::string& topic, int index = 0) { return *kafka.find({topic, index}); }
  SimBroker& broker(int id) { return kafka.brokers.at(BrokerId{id}); }

  [[nodiscard]] std::vector<BrokerList> lists_sent() const {
    std::vector<BrokerList> lists;
    for (const ReplicaChange& change : world.reassignments) lists.push_back(change.replicas);
    return lists;
  }
  [[nodiscard]] std::vector<std::string> notices() const {
    std::vector<std::string> texts;
    for (const Notice& notice : world.notices) texts.push_back(notice.text);
    return texts;
  }

  World world;
  SimKafka& kafka = world.kafka;
  Plan plan;
  ExecutionSettings settings;
};

}  // namespace weir::balancer::simulation
