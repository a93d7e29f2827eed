#include "framework/host/lifecycle_jobs.h"

#include <fmt/core.h>

#include "framework/host/guard.h"
#include "framework/host/life_cycle.h"
#include "weir/log.h"

namespace weir {

void LifecycleJobs::set(const Datastream& stream, const std::string& queue,
                        std::function<void()> work) {
  cancel_except(stream.name, stream.status);
  const auto [entry, added] = jobs_.try_emplace({stream.name, stream.status});
  Job& job = entry->second;
  job.work = std::move(work);
  if (added) added_.push_back(entry->first);
  // A running job is counted in its queue, so it stays there.
  if (!added && (job.queue == queue || job.state == Job::State::kRunning)) return;
  job.queue = queue;
  if (job.state == Job::State::kQueued) enqueue(entry->first, job);
}

void LifecycleJobs::cancel(const std::string& datastream) {
  cancel_except(datastream, std::nullopt);
}

void LifecycleJobs::cancel_except(const std::string& datastream,
                                  std::optional<DatastreamStatus> kept) {
  auto entry = jobs_.lower_bound({datastream, DatastreamStatus{}});
  while (entry != jobs_.end() && entry->first.first == datastream) {
    const auto current = entry++;
    if (current->first.second == kept) continue;
    if (current->second.state == Job::State::kRunning) {
      current->second.work = nullptr;
    } else {
      retries_.set(current->first, Instant::max());
      jobs_.erase(current);
    }
  }
}

void LifecycleJobs::enqueue(const JobKey& key, Job& job) {
  job.state = Job::State::kQueued;
  std::deque<JobKey>& waiting = queues_[job.queue].waiting;
  if (waiting.empty()) turns_.push_back(job.queue);
  // A new job goes first, so that it does not wait behind a backlog of jobs that fail or hang.
  job.failure.empty() ? waiting.push_front(key) : waiting.push_back(key);
}

std::vector<std::string> LifecycleJobs::collect(Instant now) {
  MutexLock lock(mutex_);
  const auto ended = std::exchange(ended_, {});
  lock.unlock();

  std::vector<std::string> datastreams;
  for (const auto& [key, error] : ended) {
    datastreams.push_back(key.first);
    recent_.erase(key);
    Job& job = jobs_.at(key);
    job.thread = {};
    Queue& queue = queues_.at(job.queue);
    queue.last_failure = error.value_or("");
    if (--queue.running == 0 && queue.waiting.empty()) queues_.erase(job.queue);
    if (!error || !job.work) {
      jobs_.erase(key);
      continue;
    }
    job.state = Job::State::kBackingOff;
    retries_.set(key, now + job.back_off.fail(now, retry_interval_));
    if (std::exchange(job.failure, *error) != *error) {
      log::error(fmt::format("datastream {} stays {} until this passes: {}", key.first,
                             status_name(key.second), *error));
    }
  }
  for (const JobKey& key : overdue_.take_due(now)) {
    const auto found = jobs_.find(key);
    if (found == jobs_.end() || !found->second.failure.empty()) continue;
    found->second.overdue = true;
    datastreams.push_back(key.first);
  }
  return datastreams;
}

void LifecycleJobs::start(Instant now) {
  for (const JobKey& key : std::exchange(added_, {})) overdue_.set(key, now + kOverdue);
  for (const JobKey& key : retries_.take_due(now)) enqueue(key, jobs_.at(key));
  std::erase_if(recent_, [&](const auto& entry) { return now - entry.second >= kRecent; });

  // One job from each queue in turn, until none has room.
  for (std::size_t full = 0; full < turns_.size() && recent_.size() < kRecentJobs;) {
    const std::string name = std::move(turns_.front());
    turns_.pop_front();
    Queue& queue = queues_.at(name);
    full = start_next(name, queue, now) ? 0 : full + 1;
    if (!queue.waiting.empty()) {
      turns_.push_back(name);
    } else if (queue.running == 0) {
      queues_.erase(name);
    }
  }
}

// Takes the queue's first entry. Returns false if there is no room for it.
bool LifecycleJobs::start_next(const std::string& name, Queue& queue, Instant now) {
  if (queue.running >= kJobsPerQueue && now - queue.last_start < kExtraJobInterval) return false;
  const JobKey key = std::move(queue.waiting.front());
  queue.waiting.pop_front();
  const auto entry = jobs_.find(key);
  if (entry == jobs_.end()) return true;
  Job& job = entry->second;
  if (job.state != Job::State::kQueued || job.queue != name) return true;

  job.state = Job::State::kRunning;
  ++queue.running;
  queue.last_start = recent_[key] = now;
  const auto error = guarded([&] {
    job.thread = std::async(std::launch::async,
                            [this, key, work = job.work] { report(key, guarded(work)); });
  });
  if (error) report(key, "cannot start a thread: " + *error);
  return true;
}

void LifecycleJobs::report(const JobKey& key, std::optional<std::string> error) {
  MutexLock lock(mutex_);
  ended_.emplace_back(key, std::move(error));
  lock.unlock();
  wake_();
}

std::string LifecycleJobs::failure(const Datastream& stream) const {
  const auto found = jobs_.find({stream.name, stream.status});
  if (found == jobs_.end()) return "";
  const Job& job = found->second;
  if (!job.failure.empty() || !job.overdue) return job.failure;
  std::string text = fmt::format("it has been {} for over {}", status_name(stream.status),
                                 format_duration(kOverdue));
  const auto queue = queues_.find(job.queue);
  if (queue == queues_.end() || queue->second.last_failure.empty()) return text;
  return text + "; the last datastream between the same clusters failed with: " +
         queue->second.last_failure;
}

}  // namespace weir
