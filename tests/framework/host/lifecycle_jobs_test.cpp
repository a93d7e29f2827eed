#include "framework/host/lifecycle_jobs.h"

#include <gtest/gtest.h>

#include <atomic>

#include "tests/support/eventually.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

// Time stands still until a test moves `now`.
class LifecycleJobsTest : public ::testing::Test {
 protected:
  ~LifecycleJobsTest() override { release(); }

  void add_hanging(const std::string& name, const std::string& queue) {
    jobs.set({.name = name}, queue, [this] {
      ++started;
      hang.wait(true);
    });
  }

  void release() {
    hang = false;
    hang.notify_all();
  }

  bool run_until_ended(std::size_t count) {
    return testing::eventually([&] {
      ended += jobs.collect(now).size();
      jobs.start(now);
      return ended >= count;
    });
  }

  // Whether exactly so many have started once every job that may start has.
  bool comes_to(std::size_t count) {
    jobs.start(now);
    return testing::eventually([&] { return started >= count; }) && started == count &&
           testing::thread_count() <= static_cast<std::ptrdiff_t>(count) + threads_before;
  }

  const std::ptrdiff_t threads_before = testing::thread_count() + 2;  // A sanitizer adds its own.
  Instant now = Instant{} + 1h;
  std::atomic<bool> hang = true;
  std::atomic<std::size_t> started = 0;
  std::size_t ended = 0;
  LifecycleJobs jobs{1s, [] {}};
};

TEST_F(LifecycleJobsTest, AQueueThatIsStuckTakesFewThreadsAndHoldsUpNoOther) {
  for (int at = 0; at < 500; ++at) add_hanging(std::to_string(at), "dead");
  ASSERT_TRUE(comes_to(LifecycleJobs::kJobsPerQueue));
  jobs.set({.name = "other"}, "live", [] {});
  ASSERT_TRUE(run_until_ended(1));

  jobs.set({.name = "newest"}, "dead", [] {});
  now += LifecycleJobs::kExtraJobInterval;
  ASSERT_TRUE(run_until_ended(2));
  EXPECT_EQ(started, LifecycleJobs::kJobsPerQueue);

  release();
  EXPECT_TRUE(run_until_ended(502));
  EXPECT_EQ(started, 500);
}

TEST_F(LifecycleJobsTest, AJobThatWaitsLongShowsWhatStoppedTheLastOne) {
  for (int at = 0; at < 20; ++at) add_hanging(std::to_string(at), "dead");
  jobs.set({.name = "tried"}, "dead", [] { throw std::runtime_error("no answer"); });
  ASSERT_TRUE(run_until_ended(1));
  EXPECT_EQ(jobs.failure({.name = "0"}), "");
  now += LifecycleJobs::kOverdue;
  EXPECT_EQ(jobs.collect(now).size(), 20);
  EXPECT_TRUE(jobs.failure({.name = "0"}).ends_with("failed with: no answer"));
  EXPECT_EQ(jobs.failure({.name = "tried"}), "no answer");
}

TEST_F(LifecycleJobsTest, ManyQueuesStartAFewAtATime) {
  for (int at = 0; at < 100; ++at) add_hanging(std::to_string(at), std::to_string(at));
  ASSERT_TRUE(comes_to(LifecycleJobs::kRecentJobs));
  now += LifecycleJobs::kRecent;
  EXPECT_TRUE(comes_to(2 * LifecycleJobs::kRecentJobs));
}

TEST_F(LifecycleJobsTest, AFailedJobIsRetriedAfterItsBackOffUnlessCancelled) {
  const Datastream stream{.name = "s"};
  const auto fail = [&] {
    ++started;
    throw std::runtime_error("away");
  };
  jobs.set(stream, "", fail);
  ASSERT_TRUE(run_until_ended(1));
  EXPECT_EQ(jobs.failure(stream), "away");
  jobs.set(stream, "", fail);
  now += 999ms;
  EXPECT_TRUE(comes_to(1));
  now += 1ms;
  ASSERT_TRUE(run_until_ended(2));

  jobs.cancel("s");
  EXPECT_EQ(jobs.failure(stream), "");
  now += 1h;
  jobs.set({.name = "t"}, "", [] {});
  ASSERT_TRUE(run_until_ended(3));
  EXPECT_EQ(started, 2);
}

}  // namespace
}  // namespace weir
