#include "connectors/kafka/mirror/worker_job.h"

#include <utility>

#include "connectors/kafka/net/workers.h"

namespace weir::kafka {

struct WorkerJob::State : std::enable_shared_from_this<State> {
  std::shared_ptr<ClusterClient> timers;
  std::string queue;
  std::function<Instant(Instant)> job;

  Mutex mutex;
  std::condition_variable ended;
  std::optional<Instant> due GUARDED_BY(mutex);  // Of the run that has been asked for.
  std::uint64_t runs GUARDED_BY(mutex) = 0;
  bool running GUARDED_BY(mutex) = false;
  bool stopping GUARDED_BY(mutex) = false;

  void request(Instant time) REQUIRES(mutex) {
    const bool queued = due.has_value();
    due = std::max(time, due.value_or(time));
    if (!queued && !running) enqueue();
  }

  void enqueue() {
    run_on_worker(queue, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->run();
    });
  }

  void run() {
    MutexLock lock(mutex);
    if (stopping) return;
    const Instant since = *std::exchange(due, std::nullopt);
    running = true;
    lock.unlock();
    const Instant next = job(since);
    lock.lock();
    running = false;
    ++runs;
    ended.notify_all();
    if (due) {
      due = timers->clock().now();  // So that it sees what this run has changed.
      return enqueue();
    }
    timers->network().run_at(next, [weak = weak_from_this(), run = runs, next] {
      const std::shared_ptr<State> self = weak.lock();
      if (!self) return;
      const MutexLock held(self->mutex);
      if (run == self->runs && !self->running) self->request(next);
    });
  }
};

WorkerJob::WorkerJob(std::shared_ptr<ClusterClient> timers, std::string queue,
                     std::function<Instant(Instant)> job, std::function<void()> cancel)
    : state_(std::make_shared<State>()), cancel_(std::move(cancel)) {
  state_->timers = std::move(timers);
  state_->queue = std::move(queue);
  state_->job = std::move(job);
}

WorkerJob::~WorkerJob() {
  State& state = *state_;
  cancel_();
  MutexLock lock(state.mutex);
  state.stopping = true;
  state.ended.wait(lock, [&]() REQUIRES(state.mutex) { return !state.running; });
  state.job = nullptr;
}

void WorkerJob::run_soon() {
  const MutexLock lock(state_->mutex);
  state_->request(state_->timers->clock().now());
}

}  // namespace weir::kafka
