#include "framework/api/background.h"

#include <openssl/ssl.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <thread>
#include <utility>

#include "framework/api/mutex.h"

namespace weir {
namespace {

class BackgroundJobs {
 public:
  static BackgroundJobs& instance() {
    static BackgroundJobs& jobs = *new BackgroundJobs;  // A job may outlast static objects.
    return jobs;
  }

  std::stop_source start(std::function<void(std::stop_token)> job) {
    join_ended();
    const MutexLock lock(mutex_);
    if (exiting_) return {};
    Job& made = jobs_.emplace_back();
    made.thread = std::thread([this, &made, job = std::move(job)]() mutable {
      std::exchange(job, nullptr)(made.stop.get_token());
      const MutexLock ending(mutex_);
      made.ended = true;
      ended_.notify_all();
    });
    return made.stop;
  }

 private:
  struct Job {
    std::thread thread;
    std::stop_source stop;
    bool ended = false;
  };

  // OpenSSL frees its state at exit, so the jobs must end before that.
  BackgroundJobs() {
    OPENSSL_init_ssl(0, nullptr);
    std::atexit([] { instance().stop(); });
  }

  // A call to a name server or a KDC cannot be interrupted, and an exit must not wait for it.
  void stop() {
    MutexLock lock(mutex_);
    exiting_ = true;
    for (Job& job : jobs_) job.stop.request_stop();
    ended_.wait_for(lock, std::chrono::seconds{1},
                    [&]() REQUIRES(mutex_) { return std::ranges::all_of(jobs_, &Job::ended); });
    lock.unlock();
    join_ended();
  }

  void join_ended() {
    const MutexLock lock(mutex_);
    for (Job& job : jobs_) {
      if (job.ended) job.thread.join();
    }
    std::erase_if(jobs_, [](const Job& job) { return job.ended; });
  }

  Mutex mutex_;
  std::condition_variable ended_;
  std::list<Job> jobs_ GUARDED_BY(mutex_);
  bool exiting_ GUARDED_BY(mutex_) = false;
};

}  // namespace

std::stop_source run_in_background(std::function<void(std::stop_token)> job) {
  return BackgroundJobs::instance().start(std::move(job));
}

}  // namespace weir
