#include "connectors/kafka/mirror/cancellable_map.h"

#include <gmock/gmock.h>

#include <future>

#include "weir/errors.h"

namespace weir::kafka {
namespace {

std::shared_ptr<PersistedMap> open_cancellably(MapStore::Open open, std::stop_token stop = {}) {
  return cancellable_content(
      std::make_shared<MapStore>(std::move(open), [](const std::function<void()>& job) { job(); }),
      "test", std::move(stop));
}

TEST(CancellableMap, AStopEndsTheWaitForATopicThatDoesNotOpen) {
  std::stop_source stop;
  std::promise<void> answer;
  const auto hangs = [stop, answered = answer.get_future().share()]() mutable {
    stop.request_stop();
    answered.wait();
    return std::shared_ptr(make_memory_map());
  };
  EXPECT_THROW((void)open_cancellably(hangs, stop.get_token()), RetriableError);
  answer.set_value();
}

TEST(CancellableMap, WritesUntilTheStop) {
  std::stop_source stop;
  const auto map = open_cancellably(make_memory_map, stop.get_token());
  EXPECT_EQ(map->put("key", "value", kAbsent).outcome, WriteOutcome::kWon);
  EXPECT_EQ(map->put("key", "other", kAbsent).outcome, WriteOutcome::kLost);
  map->sync();
  stop.request_stop();
  EXPECT_THROW((void)map->put("late", "value", kAbsent), RetriableError);
  EXPECT_THROW(map->sync(), RetriableError);
  EXPECT_THAT(map->scan(""), testing::ElementsAre(testing::Key("key")));
}

TEST(CancellableMap, TellsAFailureThatMayPassFromARefusal) {
  using Opened = std::shared_ptr<PersistedMap>;
  EXPECT_THROW((void)open_cancellably([]() -> Opened { throw RetriableError("away"); }),
               RetriableError);
  try {
    (void)open_cancellably([]() -> Opened { throw std::runtime_error("denied"); });
    ADD_FAILURE();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "denied");
    EXPECT_EQ(dynamic_cast<const RetriableError*>(&error), nullptr);
  }
}

}  // namespace
}  // namespace weir::kafka
