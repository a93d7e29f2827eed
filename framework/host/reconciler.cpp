#include "framework/host/reconciler.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_metrics.h"
#include "weir/log.h"

namespace weir {
namespace {

using enum DatastreamStatus;

constexpr Millis kLongestTick{500};

// A datastream waits for its place for some milliseconds, which is no fault.
constexpr Millis kPlacedWithin{3'000};

// Tells a datastream from an earlier one of the same name.
std::string created(const Datastream& stream) {
  return Settings(stream.metadata).text(kCreatedKey);
}

std::string lacks_connector(const Datastream& stream) {
  return fmt::format("this host has no connector '{}'. Add it to {}.", stream.connector_name,
                     kConnectorNamesKey.name);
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
  if (!moved) return;
  log::info(fmt::format("datastream {} is {}", seen.name, next ? status_name(*next) : "deleted"));
  if (!next) store.drop_positions(seen.name);
}

}  // namespace

void StreamHealth::add(const StreamHealth& part) {
  tasks += part.tasks;
  if (part.lag) lag = lag.value_or(0) + *part.lag;
  // The error of an unhealthy task goes before an old one of a healthy task.
  if (healthy && !part.last_error.empty()) last_error = part.last_error;
  healthy = healthy && part.healthy;
}

Reconciler::Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
                       Member self, const Membership* membership, Deleted deleted)
    : context_(context),
      store_(store),
      connectors_(connectors),
      deleted_(std::move(deleted)),
      retry_interval_(Settings(context.settings()).duration(kRetryIntervalKey)),
      host_count_(context.metrics().open(kHosts, {})),
      settled_at_(context.clock().now()),
      coordinator_(store, context.clock(), std::move(self), membership, [this] { wake(); }),
      chores_(retry_interval_, [this] { wake(); }),
      supervisor_(store, context.clock(), coordinator_.self().instance, retry_interval_,
                  [this] { wake(); }),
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
  for (bool stopping = false; !stopping || !supervisor_.idle() || !coordinator_.gone();) {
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
  coordinator_.refresh();
  if (stopping) {
    supervisor_.converge({});
    coordinator_.steer(listing_, supervisor_.tasks(), true);
    const std::scoped_lock lock(mutex_);
    cluster_.assignment = coordinator_.assignment();  // So that requests follow the tasks.
    cluster_.steady = false;
    return;
  }
  const Instant now = context_.clock().now();
  const bool chore_wrote = chores_.collect(now);
  if (stale_.exchange(false) || chore_wrote) reload();
  supervisor_.converge(own_tasks());
  const TaskIds running = supervisor_.tasks();
  coordinator_.steer(listing_, running, false);
  if (coordinator_.settled()) settled_at_ = now;

  std::map<std::string, std::string> problems;
  for (const Datastream& stream : listing_.streams) {
    advance(stream, has_task_of(running, stream.name), now);
    if (std::string text = problem(stream, now); !text.empty())
      problems[stream.name] = std::move(text);
  }
  std::unique_lock lock(mutex_);
  problems_.swap(problems);
  if (cluster_.assignment != coordinator_.assignment()) assigned_at_ = now;
  cluster_ = {.assignment = coordinator_.assignment(),
              .settled = coordinator_.settled(),
              .trouble = coordinator_.trouble(),
              .steady = now - assigned_at_ >= kPlacedWithin};
  lock.unlock();
  record_metrics();
}

void Reconciler::record_metrics() const {
  const auto all = health();
  for (const auto& [name, known] : known_) {
    const auto found = all.find(name);
    known.healthy->record(found == all.end() || found->second.healthy ? 1 : 0);
  }
  const std::vector<Member>& hosts = coordinator_.assignment()->hosts;
  host_count_->record(static_cast<double>(hosts.size()));
  std::map<std::string_view, int> tasks;
  for (const Member& host : hosts) {
    for (const TaskId& task : host.tasks) {
      if (const Datastream* stream = find(task.datastream)) ++tasks[stream->connector_name];
    }
  }
  for (const auto& [name, hosted] : connectors_) {
    const auto streams = std::ranges::count(listing_.streams, name, &Datastream::connector_name);
    hosted.datastreams->record(static_cast<double>(streams));
    hosted.tasks->record(tasks[name]);
  }
}

void Reconciler::reload() {
  DatastreamStore::Listing listing = store_.list();
  for (const auto& [name, cause] : listing.unreadable) {
    if (!listing_.unreadable.contains(name)) log::warning(cause);
  }
  listing_ = std::move(listing);
  coordinator_.datastreams_changed();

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
      log::warning(
          fmt::format("datastream {} cannot run here: {}", stream.name, lacks_connector(stream)));
    }
  }
  known_.swap(known);
}

const Datastream* Reconciler::find(const std::string& name) const {
  const auto found = std::ranges::lower_bound(listing_.streams, name, {}, &Datastream::name);
  return found != listing_.streams.end() && found->name == name ? &*found : nullptr;
}

// A task ends as soon as its datastream is not READY, whether or not a leader has seen that.
std::map<TaskId, Supervisor::Wanted> Reconciler::own_tasks() const {
  const Member* self = coordinator_.assignment()->find(coordinator_.self().instance);
  if (self == nullptr) return {};
  std::map<TaskId, Supervisor::Wanted> own;
  for (const TaskId& task : self->tasks) {
    const Datastream* stream = find(task.datastream);
    if (stream == nullptr || stream->status != kReady) continue;
    const auto hosted = connectors_.find(stream->connector_name);
    if (hosted != connectors_.end()) own[task] = {stream, &hosted->second};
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
  const Assignment& assignment = *coordinator_.assignment();
  const auto quiet = [&] {
    return coordinator_.leading() && !has_tasks && !assignment.busy_with(stream.name);
  };
  if (stream.status == kDeleting) {
    if (quiet()) then(std::nullopt);
  } else if (expired(stream, context_.clock().epoch_ms())) {
    if (coordinator_.leading()) then(kDeleting);
  } else if (stream.status == kStopping) {
    if (quiet()) then(kStopped);
  } else if (stream.status == kInitializing) {
    const Member* preparer = assignment.preparer(stream.connector_name);
    if (preparer == nullptr || preparer->instance != coordinator_.self().instance) return;
    then(kReady, connectors_.at(stream.connector_name).connector.get());
  }
}

std::string Reconciler::problem(const Datastream& stream, Instant now) const {
  if (std::string lost = store_.loss(); !lost.empty()) return lost;
  const Assignment& assignment = *coordinator_.assignment();
  if (!connectors_.contains(stream.connector_name)) {
    return assignment.preparer(stream.connector_name) == nullptr ? lacks_connector(stream) : "";
  }
  if (stream.status != kReady) return chores_.failure(stream);
  if (assignment.runner(stream.name) != nullptr) return "";
  if (now - settled_at_ < kPlacedWithin) return "";
  const std::string trouble = coordinator_.trouble();
  return fmt::format("no host runs it: {}",
                     trouble.empty() ? "the leader has not placed it. See GET /hosts" : trouble);
}

ClusterView Reconciler::cluster() const {
  const std::scoped_lock lock(mutex_);
  return cluster_;
}

std::map<std::string, StreamHealth> Reconciler::health() const {
  std::map<std::string, StreamHealth> all;
  for (const TaskReport& report : reports()) {
    all[report.view.datastream].add({report.healthy, report.view.status->lag, report.error, 1});
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, text] : problems_) {
    all[name].healthy = false;
    all[name].last_error = text;
  }
  return all;
}

}  // namespace weir
