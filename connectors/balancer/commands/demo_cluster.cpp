#include "connectors/balancer/commands/demo_cluster.h"

#include <array>
#include <random>

namespace weir::balancer {
namespace {

constexpr std::int64_t kGiB = std::int64_t{1} << 30;
constexpr int kZones = 3;
constexpr int kOldBrokers = 6;
constexpr int kSampleBrokers = 9;

struct TopicShape {
  std::string_view name;
  int partitions;
  int mean_gib;
  int retention_hours;
  int consumers;
  int brokers;  // How many there were when it was made.
};

constexpr std::array<TopicShape, 12> kSampleTopics{{
    {"orders", 48, 22, 168, 4, kOldBrokers},
    {"payments", 24, 14, 336, 3, kOldBrokers},
    {"clickstream", 96, 31, 24, 2, kOldBrokers},
    {"inventory.changes", 36, 6, 168, 3, kOldBrokers},
    {"shipments", 18, 9, 168, 2, kOldBrokers},
    {"audit-log", 12, 58, 720, 1, kOldBrokers},
    {"notifications", 24, 2, 24, 1, kOldBrokers},
    {"customers.cdc", 12, 11, 336, 5, kOldBrokers},
    {"app-logs", 72, 18, 12, 1, kSampleBrokers},
    {"search-queries", 36, 8, 48, 2, kSampleBrokers},
    {"recommendations", 27, 12, 72, 2, kSampleBrokers},
    {"fraud-signals", 18, 4, 72, 3, kSampleBrokers},
}};

// Keys are never even. The engine's output is the same everywhere; a distribution's is not.
double skew(std::minstd_rand& random) {
  const double uniform = static_cast<double>(random() % 1000) / 1000;
  return 0.6 + 1.2 * uniform * uniform;
}

// As Kafka places them: leaders in turn, and a follower in each other zone.
BrokerList place(int turn, int brokers, std::minstd_rand& random) {
  const int leader = turn % brokers;
  BrokerList replicas{BrokerId{1 + leader}};
  for (int step = 1; step < kZones; ++step) {
    const int row = static_cast<int>(random() % static_cast<unsigned>(brokers / kZones));
    replicas.push_back(BrokerId{1 + row * kZones + (leader + step) % kZones});
  }
  return replicas;
}

Topic make_topic(const TopicShape& shape, std::minstd_rand& random) {
  Topic topic{.name = std::string(shape.name), .min_isr = 2};
  const int first_turn = static_cast<int>(random() % kSampleBrokers);
  for (int index = 0; index < shape.partitions; ++index) {
    const auto size =
        static_cast<std::int64_t>(skew(random) * static_cast<double>(shape.mean_gib * kGiB));
    const std::int64_t rate = size / (std::int64_t{3600} * shape.retention_hours);
    const BrokerList replicas = place(first_turn + index, shape.brokers, random);
    topic.partitions.push_back({.index = index,
                                .leader = replicas.front(),
                                .replicas = replicas,
                                .isr = replicas,
                                .size_bytes = size,
                                .rates = {rate, rate * shape.consumers}});
  }
  return topic;
}

}  // namespace

Snapshot demo_cluster() {
  Snapshot cluster{.cluster = "sample-shop"};
  for (int i = 0; i < kSampleBrokers; ++i) {
    cluster.brokers.push_back(
        {.id = BrokerId{1 + i}, .rack = std::string("zone-") + "abc"[i % kZones]});
  }
  std::minstd_rand random;
  for (const TopicShape& shape : kSampleTopics) cluster.topics.push_back(make_topic(shape, random));
  normalize(cluster);
  assume_capacity(cluster, 4096 * kGiB);
  return cluster;
}

}  // namespace weir::balancer
