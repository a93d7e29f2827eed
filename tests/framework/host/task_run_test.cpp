#include "framework/host/task_run.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>

#include "framework/api/mutex.h"
#include "tests/support/eventually.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using testing::eventually;

// What a test tells a task to do, and what the task has seen.
struct Probe {
  std::function<void(TaskContext&)> on_make = [](TaskContext&) {};
  std::function<void()> on_step = [] {};
  std::function<void(TaskContext&)> on_destroy = [](TaskContext&) {};
  std::atomic<Instant> next_step{Instant::max()};
  std::atomic<bool> may_stop = true;

  std::atomic<int> steps = 0;
  std::atomic<int> updates = 0;
  std::atomic<int> stops = 0;
  std::atomic<Instant> stepped_at{Instant{}};
};

class ProbedTask final : public Task {
 public:
  ProbedTask(Probe& probe, TaskContext& context) : probe_(probe), context_(context) {
    probe.on_make(context);
  }
  ~ProbedTask() override { probe_.on_destroy(context_); }

  void step(Instant now) override {
    probe_.stepped_at = now;
    ++probe_.steps;
    probe_.on_step();
  }
  Instant next_step() const override { return probe_.next_step; }
  void wake() override {}
  bool update(const Datastream& stream) override {
    ++probe_.updates;
    return stream.name != "declined";
  }
  void stop(Instant) override { ++probe_.stops; }
  bool stopped() const override { return probe_.may_stop; }

 private:
  Probe& probe_;
  TaskContext& context_;
};

struct ProbedRun final : Connector, Probe {
  ~ProbedRun() override {
    may_stop = true;
    if (run) run->stop(system_clock().now() + 1h);
    run.reset();
  }

  bool singleton() const override { return false; }
  void validate(Datastream&, const Datastream*) override {}
  std::unique_ptr<Task> make_task(const Datastream&, TaskContext& task) override {
    return std::make_unique<ProbedTask>(*this, task);
  }

  void start(TaskPool* pool) {
    run.emplace(TaskRun::Setup{.name = "t",
                               .stream = std::make_shared<Datastream>(),
                               .connector = *this,
                               .clock = system_clock(),
                               .pool = pool,
                               .changed = [] {}});
  }

  bool comes_to_wait() const {
    return eventually([&] { return run->state().working_since && !run->state().busy_since; });
  }

  bool ends() const {
    return eventually([&] { return run->state().ended; });
  }

  std::optional<TaskRun> run;
};

// The parameter says whether the task is cooperative.
class WaitingTask : public ::testing::TestWithParam<bool> {
 protected:
  void start() { task.start(GetParam() ? &pool : nullptr); }

  TaskPool pool{2};
  ProbedRun task;
};

INSTANTIATE_TEST_SUITE_P(OnThePoolOrAThread, WaitingTask, ::testing::Bool());

TEST_P(WaitingTask, IsSteppedOnRequestAndIsNotBusyMeanwhile) {
  start();
  ASSERT_TRUE(task.comes_to_wait());
  EXPECT_EQ(task.steps, 0);
  task.run->request_step();
  ASSERT_TRUE(eventually([&] { return task.steps == 1; }));
  ASSERT_TRUE(task.comes_to_wait());
  task.run->update(std::make_shared<Datastream>());
  EXPECT_TRUE(eventually([&] { return task.updates == 1 && task.steps == 2; }));
}

TEST_P(WaitingTask, IsSteppedAtItsTime) {
  const Instant time = system_clock().now() + 300ms;
  task.next_step = time;
  task.on_step = [&] { task.next_step = Instant::max(); };
  start();
  ASSERT_TRUE(eventually([&] { return task.steps == 1; }));
  EXPECT_GE(task.stepped_at.load(), time);
}

TEST_P(WaitingTask, MayRequestStepsWhileItIsMadeOrDestroyed) {
  task.on_make = task.on_destroy = [](TaskContext& context) {
    std::thread([&] { context.request_step(); }).join();
  };
  start();
  ASSERT_TRUE(eventually([&] { return task.steps == 1; }));
  task.run->stop(system_clock().now() + 1h);
  ASSERT_TRUE(task.ends());
  task.run->request_step();
  EXPECT_EQ(task.steps, 1);
}

TEST_P(WaitingTask, LosesNoRequest) {
  constexpr int kRounds = 500;
  std::array<std::atomic<int>, 3> sent{};
  std::array<std::atomic<int>, 3> seen{};
  task.on_step = [&] {
    for (std::size_t at = 0; at < sent.size(); ++at) {
      seen[at] = sent[at].load();
      seen[at].notify_one();
    }
  };
  start();
  ASSERT_TRUE(task.comes_to_wait());  // A task cannot ask for a step before it is made.
  std::vector<std::jthread> senders;
  for (std::size_t at = 0; at < sent.size(); ++at) {
    senders.emplace_back([&, at] {
      for (int round = 0; round < kRounds; ++round) {
        ++sent[at];
        task.run->request_step();
        seen[at].wait(round);
      }
    });
  }
  senders.clear();
  task.run->stop(system_clock().now() + 1h);
  ASSERT_TRUE(task.ends());
  for (const auto& count : seen) EXPECT_EQ(count, kRounds);
}

TEST_P(WaitingTask, IsSteppedUntilItHasStopped) {
  task.may_stop = false;
  start();
  ASSERT_TRUE(task.comes_to_wait());
  task.run->update(std::make_shared<Datastream>(Datastream{.name = "declined"}));
  ASSERT_TRUE(eventually([&] { return task.stops == 1 && task.steps > 0; }));
  EXPECT_FALSE(task.run->state().ended);
  task.may_stop = true;
  task.run->request_step();
  ASSERT_TRUE(task.ends());
  EXPECT_EQ(task.run->state().failure, std::nullopt);
  EXPECT_EQ(task.stops, 1);
}

TEST_P(WaitingTask, IsDestroyedIfItMissesItsDeadline) {
  task.may_stop = false;
  start();
  ASSERT_TRUE(task.comes_to_wait());
  task.run->stop(system_clock().now() - 900ms);
  ASSERT_TRUE(task.ends());
  EXPECT_EQ(task.run->state().failure, "it did not stop by its deadline");
}

TEST_P(WaitingTask, EndsWithWhatItThrows) {
  task.next_step = Instant::min();
  task.on_step = [] { throw std::runtime_error("no"); };
  start();
  ASSERT_TRUE(task.ends());
  EXPECT_EQ(task.run->state().failure, "no");
}

TEST(TaskPool, BusyTasksTakeTurns) {
  constexpr int kTasks = 20;
  TaskPool pool(1);
  std::vector<int> order;  // With one worker and a lock, in the order of the steps.
  Mutex mutex;
  std::deque<ProbedRun> tasks(kTasks);
  for (int at = 0; at < kTasks; ++at) {
    tasks[at].next_step = Instant::min();
    tasks[at].on_step = [&, at] {
      const MutexLock lock(mutex);
      order.push_back(at);
      if (tasks.back().steps > 100) tasks[at].next_step = Instant::max();
    };
    tasks[at].start(&pool);
  }
  ASSERT_TRUE(eventually([&] { return tasks.back().next_step.load() == Instant::max(); }));
  for (ProbedRun& task : tasks) task.run->stop(system_clock().now() + 1h);
  for (ProbedRun& task : tasks) ASSERT_TRUE(task.ends());
  const auto all_run = std::ranges::find(order, kTasks - 1);
  for (int at = 0; at < kTasks; ++at) EXPECT_GE(std::count(all_run, order.end(), at), 50) << at;
}

TEST(TaskPool, TasksThatHangHoldUpNoOther) {
  TaskPool pool(2);
  std::atomic<bool> hang = true;
  std::deque<ProbedRun> hung(40);
  for (ProbedRun& task : hung) {
    task.next_step = Instant::min();
    task.on_step = [&] {
      hang.wait(true);
      task.next_step = Instant::max();
    };
    task.start(&pool);
  }
  ProbedRun other;
  other.next_step = Instant::min();
  other.start(&pool);
  EXPECT_TRUE(eventually([&] { return other.steps > 1000; }));
  for (ProbedRun& task : hung) {
    EXPECT_TRUE(eventually([&] { return task.steps == 1; }));
    EXPECT_TRUE(task.run->state().busy_since);
  }
  EXPECT_GT(testing::thread_count(), 40);
  hang = false;
  hang.notify_all();
  EXPECT_TRUE(eventually([&] { return testing::thread_count() < 10; }));
}

TEST(TaskPool, TasksComeAndGoWhileOthersRequestSteps) {
  TaskPool pool(3);
  std::atomic<int> overlaps = 0;
  std::vector<std::jthread> owners;
  for (int owner = 0; owner < 3; ++owner) {
    owners.emplace_back([&] {
      for (int round = 0; round < 100; ++round) {
        std::atomic<int> inside = 0;
        std::jthread requester;  // As a task's I/O thread, which it stops in its destructor.
        ProbedRun task;
        task.on_make = [&](TaskContext& context) {
          requester = std::jthread([&context](const std::stop_token& stop) {
            for (; !stop.stop_requested(); std::this_thread::yield()) context.request_step();
          });
        };
        task.on_step = [&] {
          overlaps += inside++;
          task.next_step = system_clock().now() + 50us;
          --inside;
          task.steps.notify_one();
        };
        task.on_destroy = [&](TaskContext&) { requester = {}; };
        task.start(&pool);
        task.steps.wait(0);
      }
    });
  }
  owners.clear();
  EXPECT_EQ(overlaps, 0);
}

}  // namespace
}  // namespace weir
