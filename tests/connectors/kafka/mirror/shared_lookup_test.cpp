#include "connectors/kafka/mirror/shared_lookup.h"

#include <gmock/gmock.h>

#include "tests/support/manual_clock.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

struct SharedLookups : ::testing::Test {
  SharedLookups() { advance_to_period(); }

  void advance_to_period() {
    clock.advance(std::chrono::ceil<Millis>(wire::next_multiple(clock.now(), 5s) - clock.now()));
  }

  // The number of the request that answered.
  int get(const std::string& key, Instant since) {
    const auto request = [&](const std::vector<std::string>& keys) {
      requests.push_back(keys);
      if (failing) throw RetriableError("away");
      std::map<std::string, int> found;
      for (const std::string& each : keys) found[each] = static_cast<int>(requests.size());
      return found;
    };
    return *lookup.get({key}, {since, 5s}, request).at(key);
  }

  ManualClock clock;
  SharedLookup<int> lookup{clock};
  std::vector<std::vector<std::string>> requests;
  bool failing = false;
};

TEST_F(SharedLookups, CallersThatFallDueTogetherShareOneRequest) {
  lookup.announce("b");
  EXPECT_EQ(get("a", clock.now()), 1);
  EXPECT_EQ(get("b", clock.now()), 1);
  advance_to_period();
  EXPECT_EQ(get("b", clock.now()), 2);
  EXPECT_EQ(get("a", clock.now()), 2);
  EXPECT_THAT(requests, ElementsAre(ElementsAre("a", "b"), ElementsAre("a", "b")));
}

TEST_F(SharedLookups, AnUrgentCallerGetsANewAnswerAndAsksForNoOtherKey) {
  get("a", clock.now());
  get("b", clock.now());
  clock.advance(1ms);
  EXPECT_EQ(get("a", clock.now()), 3);
  EXPECT_THAT(requests.back(), ElementsAre("a"));
}

TEST_F(SharedLookups, AFailureServesThoseWhoWaitedButNoLaterCaller) {
  failing = true;
  const Instant due = clock.now();
  EXPECT_THROW(get("a", due), RetriableError);
  EXPECT_THROW(get("b", due), RetriableError);
  EXPECT_EQ(requests.size(), 1);
  failing = false;
  clock.advance(1ms);
  EXPECT_EQ(get("b", clock.now()), 2);
}

TEST_F(SharedLookups, AKeyThatNobodyAsksForIsDropped) {
  get("a", clock.now());
  clock.advance(1min);
  get("b", clock.now());
  EXPECT_THAT(requests.back(), ElementsAre("b"));
}

}  // namespace
}  // namespace weir::kafka
