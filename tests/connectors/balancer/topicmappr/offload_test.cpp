#include "connectors/balancer/topicmappr/offload.h"

#include <gmock/gmock.h>

namespace weir::balancer::topicmappr {
namespace {

using testing::ElementsAre;

constexpr BrokerId kFull{1};
constexpr BrokerId kPeer{2};
constexpr BrokerId kEmpty{3};
constexpr BrokerId kRoomy{4};

Snapshot cluster() {
  Snapshot snapshot{.brokers = {{.id = kFull, .free_bytes = 100},
                                {.id = kPeer, .free_bytes = 500},
                                {.id = kEmpty, .free_bytes = 1000},
                                {.id = kRoomy, .free_bytes = 900}},
                    .topics = {{.name = "t"}}};
  snapshot.topics[0].partitions.push_back({.replicas = {kFull, kPeer}, .size_bytes = 300});
  return snapshot;
}

Options all_brokers() { return {.topics = {"t"}, .all_live = true, .storage_threshold = 0.2}; }

TEST(Offload, ARemovedBrokerReceivesNothingAndCountsOnlyIfListed) {
  const Snapshot snapshot = cluster();
  Options options = all_brokers();
  EXPECT_THAT(plan_offload(snapshot, options).lists[0], ElementsAre(kEmpty, kPeer));

  options.rules.remove_brokers = {kEmpty};
  EXPECT_THAT(plan_offload(snapshot, options).lists[0], ElementsAre(kRoomy, kPeer));
  EXPECT_EQ(plan_offload(snapshot, options).pool.mean, 500);

  options.brokers = {kEmpty};
  EXPECT_THAT(plan_offload(snapshot, options).lists[0], ElementsAre(kRoomy, kPeer));
  EXPECT_EQ(plan_offload(snapshot, options).pool.mean, 625);
}

TEST(Offload, ADemotedBrokerReceivesButDoesNotLead) {
  const Snapshot snapshot = cluster();
  Options options = all_brokers();
  options.rules.demote_brokers = {kEmpty};
  EXPECT_THAT(plan_offload(snapshot, options).lists[0], ElementsAre(kPeer, kEmpty));
}

}  // namespace
}  // namespace weir::balancer::topicmappr
