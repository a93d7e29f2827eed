#include "connectors/kafka/net/workers.h"

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "framework/api/mutex.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kThreadsForAQueue = 4;
constexpr std::chrono::seconds kWorkerIdleTime{1};

class Workers {
 public:
  void add(const std::string& name, std::function<void()> job) {
    const MutexLock lock(mutex_);
    Queue& queue = queues_[name];
    queue.jobs.push_back(std::move(job));
    queue.filled.notify_one();
    if (queue.jobs.size() <= queue.idle || queue.threads == kThreadsForAQueue) return;
    std::thread([this, name] { work(name); }).detach();
    ++queue.threads;
  }

 private:
  struct Queue {
    std::deque<std::function<void()>> jobs;
    std::condition_variable filled;
    std::size_t threads = 0;
    std::size_t idle = 0;
  };

  void work(const std::string& name) {
    MutexLock lock(mutex_);
    Queue& queue = queues_[name];
    for (;;) {
      ++queue.idle;
      queue.filled.wait_for(lock, kWorkerIdleTime, [&] { return !queue.jobs.empty(); });
      --queue.idle;
      if (queue.jobs.empty()) break;
      std::function<void()> job = std::move(queue.jobs.front());
      queue.jobs.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
    if (--queue.threads == 0) queues_.erase(name);
  }

  Mutex mutex_;
  std::map<std::string, Queue> queues_ GUARDED_BY(mutex_);
};

}  // namespace

void run_on_worker(const std::string& queue, std::function<void()> job) {
  // Never destroyed: a name look-up cannot be interrupted, and an exit must not wait for one.
  static Workers& workers = *new Workers;
  workers.add(queue, std::move(job));
}

}  // namespace weir::kafka
