#include "framework/host/reconciler.h"

#include <fmt/core.h>

#include <set>

#include "framework/api/log.h"
#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_metrics.h"

namespace weir {
namespace {

using enum DatastreamStatus;

constexpr Millis kLongestTick{500};

// Tells a datastream from an earlier one of the same name.
std::string created(const Datastream& stream) {
  return Settings(stream.metadata).text(kCreatedKey);
}

// Gives a stream its next status, or with none removes it, unless a user got there first.
void move_on(DatastreamStore& store, const Datastream& seen, std::optional<DatastreamStatus> next) {
  bool moved = false;
  store.change(seen.name, [&](std::optional<StreamRecord>& record) {
    moved =
        record && record->stream.status == seen.status && created(record->stream) == created(seen);
    if (!moved) return;
    if (!next) return record.reset();
    record->stream.status = *next;
    if (next == kReady) record->prepared = true;
  });
  if (moved) {
    log::info(fmt::format("datastream {} is {}", seen.name, next ? status_name(*next) : "deleted"));
  }
}

}  // namespace

Reconciler::Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
                       const Member& self, Deleted deleted)
    : context_(context),
      store_(store),
      connectors_(connectors),
      self_(self),
      deleted_(std::move(deleted)),
      retry_interval_(Settings(context.settings()).duration(kRetryIntervalKey)),
      chores_(retry_interval_, [this] { wake(); }),
      supervisor_(store, context.clock(), self.instance, retry_interval_, [this] { wake(); }),
      watch_(store.watch([this] {
        stale_ = true;
        wake();
      })),
      thread_([this] { run(); }) {}

Reconciler::~Reconciler() { stop(); }

void Reconciler::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  wake();
  passed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Reconciler::wake() {
  const std::scoped_lock lock(mutex_);
  due_ = true;
  woken_.notify_one();
}

bool Reconciler::await(Millis timeout, const std::function<bool()>& done) {
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  stale_ = true;  // The store may show a write before it tells its watchers.
  wake();
  do {
    std::unique_lock lock(mutex_);
    const std::int64_t next = passes_begun_ + 1;
    if (!passed_.wait_until(lock, deadline, [&] { return stopping_ || passes_ended_ >= next; })) {
      return false;
    }
    if (stopping_) return false;
  } while (!done());
  return true;
}

void Reconciler::run() {
  for (bool stopping = false; !stopping || !supervisor_.idle();) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::min(retry_interval_, kLongestTick), [&] { return due_; });
    due_ = false;
    stopping = stopping_;
    ++passes_begun_;
    lock.unlock();
    if (const auto error = guarded([&] { pass(stopping); })) {
      log::error("cannot bring the tasks in line with the datastreams: " + *error);
    }
    lock.lock();
    passes_ended_ = passes_begun_;
    passed_.notify_all();
  }
}

void Reconciler::pass(bool stopping) {
  if (stopping) return supervisor_.converge({});
  const Instant now = context_.clock().now();
  const bool chore_wrote = chores_.collect(now);
  if (stale_.exchange(false) || chore_wrote) reload();
  supervisor_.converge(own_tasks());

  std::set<std::string> with_tasks;
  for (const TaskReport& report : reports()) with_tasks.insert(report.view.datastream);
  std::map<std::string, std::string> problems;
  for (const Datastream& stream : listing_.streams) {
    advance(stream, with_tasks.contains(stream.name), now);
    if (std::string text = problem(stream); !text.empty()) problems[stream.name] = std::move(text);
  }
  std::unique_lock lock(mutex_);
  problems_.swap(problems);
  lock.unlock();

  const auto all = health();
  for (const auto& [name, known] : known_) {
    const auto found = all.find(name);
    known.healthy->record(found == all.end() || found->second.healthy ? 1 : 0);
  }
}

void Reconciler::reload() {
  DatastreamStore::Listing listing = store_.list();
  for (const auto& [name, cause] : listing.unreadable) {
    if (!listing_.unreadable.contains(name)) log::warning(cause);
  }
  listing_ = std::move(listing);

  std::map<std::string, Known> known;
  for (const Datastream& stream : listing_.streams) {
    const auto before = known_.find(stream.name);
    if (before != known_.end() && before->second.created == created(stream)) {
      known.insert(known_.extract(before));
    }
  }
  for (const auto& gone : known_) deleted_(gone.first);
  for (const Datastream& stream : listing_.streams) {
    if (known.contains(stream.name)) continue;
    const MetricScope scope{.connector = stream.connector_name, .datastream = stream.name};
    known[stream.name] = {created(stream), context_.metrics().open(kHealthy, scope)};
    if (!connectors_.contains(stream.connector_name)) {
      log::warning(fmt::format("datastream {} cannot run: {}", stream.name, problem(stream)));
    }
  }
  known_.swap(known);
}

std::map<TaskId, Supervisor::Wanted> Reconciler::own_tasks() {
  const std::vector<Member> members{self_};
  TaskCounts counts;
  std::map<std::string_view, Supervisor::Wanted> by_name;
  for (const auto& [name, hosted] : connectors_) {
    int streams = 0;
    int tasks = 0;
    for (const Datastream& stream : listing_.streams) {
      if (stream.connector_name != name) continue;
      ++streams;
      counts[stream.name] = task_count(stream, hosted.strategy, static_cast<int>(members.size()));
      tasks += counts[stream.name];
      by_name[stream.name] = {&stream, &hosted};
    }
    hosted.datastreams->record(streams);
    hosted.tasks->record(tasks);
  }
  assignment_ = assign(counts, members, assignment_);

  std::map<TaskId, Supervisor::Wanted> own;
  for (const auto& [task, instance] : assignment_) {
    if (instance == self_.instance) own[task] = by_name.at(task.datastream);
  }
  return own;
}

void Reconciler::advance(const Datastream& stream, bool has_tasks, Instant now) {
  const auto then = [&](std::optional<DatastreamStatus> next, Connector* preparer = nullptr) {
    chores_.ensure(stream, now, [this, stream, next, preparer] {
      if (preparer != nullptr) preparer->prepare(stream);
      move_on(store_, stream, next);
    });
  };
  const auto hosted = connectors_.find(stream.connector_name);
  if (stream.status == kDeleting) {
    if (!has_tasks) then(std::nullopt);
  } else if (expired(stream, context_.clock().epoch_ms())) {
    then(kDeleting);
  } else if (stream.status == kStopping && !has_tasks) {
    then(kStopped);
  } else if (stream.status == kInitializing && hosted != connectors_.end()) {
    then(kReady, hosted->second.connector.get());
  }
}

std::string Reconciler::problem(const Datastream& stream) const {
  if (connectors_.contains(stream.connector_name)) return chores_.failure(stream);
  return fmt::format("this host has no connector '{}'. Add it to {}.", stream.connector_name,
                     kConnectorNamesKey.name);
}

std::map<std::string, StreamHealth> Reconciler::health() const {
  std::map<std::string, StreamHealth> all;
  for (const TaskReport& report : reports()) {
    StreamHealth& stream = all[report.view.datastream];
    ++stream.tasks;
    if (const auto lag = report.view.status->lag) stream.lag = stream.lag.value_or(0) + *lag;
    // The error of an unhealthy task goes before an old one of a healthy task.
    if (stream.healthy && !report.error.empty()) stream.last_error = report.error;
    stream.healthy = stream.healthy && report.healthy;
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, text] : problems_) {
    all[name].healthy = false;
    all[name].last_error = text;
  }
  return all;
}

}  // namespace weir
