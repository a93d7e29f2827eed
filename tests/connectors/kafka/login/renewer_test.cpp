#include "connectors/kafka/login/renewer.h"

#include <gmock/gmock.h>

#include <atomic>
#include <future>

#include "tests/support/eventually.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using weir::testing::eventually;

Instant in_a_minute() { return system_clock().now() + 60s; }

TEST(Renewal, ComesAfterTwoThirdsAndUseEndsJustBeforeExpiry) {
  const Issued hour{.validity = Validity{0, 3'600'000}};
  EXPECT_EQ(hour.renewal_at(0), 2'400'000);
  EXPECT_EQ(hour.renewal_at(2'400'000), 3'200'000);  // An issuer may give the same one again.
  EXPECT_EQ(hour.renewal_at(3'599'999), 3'600'499);
  EXPECT_TRUE(hour.usable_at(3'597'999));
  EXPECT_FALSE(hour.usable_at(3'598'000));
  EXPECT_TRUE((Issued{.validity = Validity{0, 1'000}}).usable_at(899));
  EXPECT_TRUE(Issued().usable_at(std::int64_t{1} << 60));
  EXPECT_EQ(Issued().renewal_at(1), 300'001);
  EXPECT_EQ(renewal_backoff(1), 100ms);
  EXPECT_EQ(renewal_backoff(3), 400ms);
  EXPECT_EQ(renewal_backoff(1'000), 5s);
}

TEST(Renewer, FetchesOnceForAllWhoWaitAndNotBeforeItIsAsked) {
  const auto fetches = std::make_shared<std::atomic<int>>(0);
  Renewer renewer("token", "the issuer", "b:1",
                  [fetches](const std::stop_token&) { return Issued{.value = ++*fetches}; });
  EXPECT_FALSE(renewer.status());
  std::vector<std::future<Issued>> waiting(8);
  for (auto& each : waiting) {
    each = std::async(std::launch::async, [&] { return renewer.get(in_a_minute()); });
  }
  for (auto& each : waiting) EXPECT_EQ(std::any_cast<int>(each.get().value), 1);
}

TEST(Renewer, KeepsWhatItHasThroughAnOutageAndRecovers) {
  const auto down = std::make_shared<std::atomic<bool>>(false);
  const auto fetches = std::make_shared<std::atomic<int>>(0);
  Renewer renewer("token", "the issuer", "b:1", [=](const std::stop_token&) {
    if (*down) throw RetriableError("away");
    return Issued{.value = ++*fetches, .kept_for = 1ms};
  });
  (void)renewer.get(in_a_minute());
  *down = true;
  ASSERT_TRUE(eventually([&] { return renewer.status().value().failing; }));
  const int kept = std::any_cast<int>(renewer.get(Instant()).value);
  EXPECT_EQ(kept, *fetches);
  *down = false;
  EXPECT_TRUE(eventually([&] { return std::any_cast<int>(renewer.get(Instant()).value) > kept; }));
  EXPECT_FALSE(renewer.status().value().failing);
}

TEST(Renewer, AWaitIsRetriableAndARefusalIsNot) {
  Renewer silent("token", "the issuer", "b:1", [](const std::stop_token& stop) -> Issued {
    while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
    throw RetriableError("stopped");
  });
  EXPECT_THAT([&] { (void)silent.get(system_clock().now() + 10ms); },
              ThrowsMessage<RetriableError>(HasSubstr("the issuer has not answered yet")));

  Renewer refusing("token", "the issuer", "b:1",
                   [](const std::stop_token&) -> Issued { throw std::runtime_error("no"); });
  try {
    (void)refusing.get(in_a_minute());
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "no");
    EXPECT_EQ(dynamic_cast<const RetriableError*>(&error), nullptr);
  }
  EXPECT_THROW(refusing.note_refusal({.validity = Validity{0, 1}}), RetriableError);
  EXPECT_NO_THROW(refusing.note_refusal({}));
}

}  // namespace
}  // namespace weir::kafka
