#include "connectors/kafka/producer/partitioner.h"

#include <gtest/gtest.h>
#include <librdkafka/rdkafka.h>

#include <random>

namespace weir::kafka {
namespace {

TEST(Partitioners, PlaceEachKeyAsLibrdkafkaDoes) {
  const std::pair<const char*, decltype(&rd_kafka_msg_partitioner_murmur2)> kinds[]{
      {"", rd_kafka_msg_partitioner_murmur2},
      {"murmur2", rd_kafka_msg_partitioner_murmur2},
      {"consistent", rd_kafka_msg_partitioner_consistent},
      {"fnv1a", rd_kafka_msg_partitioner_fnv1a}};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string key(random() % 40, '\0');
    for (char& byte : key) byte = static_cast<char>(random());
    const auto partitions = static_cast<std::int32_t>(1 + random() % 100);
    for (const auto& [name, theirs] : kinds) {
      ASSERT_EQ(partitioner_named(name)(key, partitions),
                theirs(nullptr, key.data(), key.size(), partitions, nullptr, nullptr))
          << name << " in round " << round;
    }
  }
}

TEST(Partitioners, LeaveRecordsWithoutAKeyToTheProducerIfTheyAreRandom) {
  for (const char* name : {"", "random", "murmur2_random", "consistent_random", "fnv1a_random"}) {
    EXPECT_EQ(partitioner_named(name)(std::nullopt, 7), std::nullopt) << name;
  }
  EXPECT_EQ(partitioner_named("consistent")(std::nullopt, 7), 0);
  EXPECT_EQ(partitioner_named("random")("key", 7), std::nullopt);
}

}  // namespace
}  // namespace weir::kafka
