#pragma once

#include <openssl/ssl.h>

#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "framework/api/mutex.h"
#include "weir/clock.h"

// For network.cpp alone, because Asio is slow to compile.
namespace weir::kafka::wire {

// The threads that serve all connections and timers of the process: one for each core, from two to
// eight. Each has an event loop of its own, so that a connection needs no lock.
class IoThreads {
 public:
  static IoThreads& instance() {
    static IoThreads& threads = *new IoThreads;  // Sockets may outlast static objects.
    return threads;
  }

  // The loops in turn.
  boost::asio::io_context& next() {
    const MutexLock lock(mutex_);
    if (loops_.size() < most_) {
      Loop& loop = *loops_.emplace_back(std::make_unique<Loop>());
      loop.thread = std::thread([&io = loop.io] {
        const auto busy = boost::asio::make_work_guard(io);
        io.run();
      });
    }
    return loops_[turn_++ % loops_.size()]->io;
  }

  static void run_at(boost::asio::io_context& io, Instant time, std::function<void()> job) {
    const auto timer = std::make_shared<boost::asio::steady_timer>(io, time);
    timer->async_wait([timer, job = std::move(job)](const boost::system::error_code&) { job(); });
  }

 private:
  struct Loop {
    boost::asio::io_context io{1};
    std::thread thread;
  };

  // OpenSSL frees its state at exit, so the threads must end before that.
  IoThreads() {
    OPENSSL_init_ssl(0, nullptr);
    std::atexit([] { instance().stop(); });
  }

  void stop() {
    MutexLock lock(mutex_);
    most_ = loops_.size();
    std::vector<Loop*> running;
    for (const auto& loop : loops_) running.push_back(loop.get());
    lock.unlock();
    for (Loop* loop : running) {
      loop->io.stop();
      loop->thread.join();
    }
  }

  Mutex mutex_;
  std::size_t most_ GUARDED_BY(mutex_) = std::clamp(std::thread::hardware_concurrency(), 2U, 8U);
  std::vector<std::unique_ptr<Loop>> loops_ GUARDED_BY(mutex_);
  std::size_t turn_ GUARDED_BY(mutex_) = 0;
};

}  // namespace weir::kafka::wire
