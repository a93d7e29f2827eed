#include "framework/host/reconciler.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_metrics.h"
#include "weir/log.h"

namespace weir {
namespace {

using enum DatastreamStatus;

constexpr Millis kLongestTick{500};

// A datastream waits a moment for its tasks to be placed, which is no fault.
constexpr Millis kPlacedWithin{3'000};

// A time to live goes by the wall clock, which may be set.
constexpr Millis kTimeToLiveRecheck{60'000};

// "kafka://a:9092" of "kafka://a:9092/topic". Empty for a connection string that is no URL.
std::string_view address_of(const Endpoint& endpoint) {
  const std::string_view text = endpoint.connection_string;
  const std::size_t scheme = text.find("://");
  return scheme == std::string_view::npos ? "" : text.substr(0, text.find('/', scheme + 3));
}

// Datastreams of one connector between the same clusters are likely to wait on the same things.
std::string prepare_queue(const Datastream& stream) {
  return fmt::format("{} {} {}", stream.connector_name, address_of(stream.source),
                     address_of(stream.destination));
}

std::string lacks_connector(const Datastream& stream) {
  return fmt::format("this host has no connector '{}'. Add it to {}.", stream.connector_name,
                     kConnectorNamesKey.name);
}

// Gives a stream its next status, or with none removes it, unless a user got there first.
void change_status(DatastreamStore& store, const Datastream& seen,
                   std::optional<DatastreamStatus> next) {
  bool moved = false;
  store.change(seen.name, [&](std::optional<StreamRecord>& record) {
    moved = record && record->stream.status == seen.status &&
            creation_time(record->stream) == creation_time(seen);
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
  if (tasks == 0) {
    lag_time = part.lag_time;
  } else if (part.tasks > 0) {
    lag_time = lag_time && part.lag_time ? std::max(lag_time, part.lag_time) : std::nullopt;
  }
  tasks += part.tasks;
  if (part.lag) lag = lag.value_or(0) + *part.lag;
  // The error of an unhealthy task goes before an old one of a healthy task.
  if (healthy && !part.last_error.empty()) last_error = part.last_error;
  healthy = healthy && part.healthy;
}

Reconciler::Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
                       Member self, const Membership* membership, DeadHosts& dead, Deleted deleted)
    : context_(context),
      store_(store),
      connectors_(connectors),
      deleted_(std::move(deleted)),
      retry_interval_(Settings(context.settings()).duration(kRetryIntervalKey)),
      host_count_(context.metrics().open(kHosts, {})),
      coordinator_(store, context.clock(), std::move(self), membership, dead, [this] { wake(); }),
      jobs_(retry_interval_, [this] { wake(); }),
      supervisor_(store, context.clock(), coordinator_.self().instance, dead, retry_interval_,
                  [this] { wake(); }),
      watch_(store.index().watch([this] { wake(); })),
      thread_([this] { run(); }) {}

Reconciler::~Reconciler() { stop(); }

void Reconciler::stop() {
  MutexLock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  wake();
  passed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Reconciler::wake() {
  const MutexLock lock(mutex_);
  due_ = true;
  woken_.notify_one();
}

bool Reconciler::await(Millis timeout, const std::function<bool()>& done) {
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  MutexLock lock(mutex_);
  ++waiters_;
  due_ = true;
  woken_.notify_one();
  bool holds = false;
  std::exception_ptr error;
  for (std::int64_t next = passes_begun_ + 1; !holds && !error;) {
    const auto passed = [&]() REQUIRES(mutex_) { return stopping_ || passes_ended_ >= next; };
    if (!passed_.wait_until(lock, deadline, passed) || stopping_) break;
    next = passes_ended_ + 1;
    lock.unlock();
    try {
      holds = done();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
  }
  --waiters_;
  if (error) std::rethrow_exception(error);
  return holds;
}

void Reconciler::run() {
  const Millis tick = std::min(retry_interval_, kLongestTick);
  Instant::duration wait = tick;
  for (bool stopping = false; !stopping || !supervisor_.tasks().empty() || !coordinator_.gone();) {
    MutexLock lock(mutex_);
    woken_.wait_for(lock, wait, [&]() REQUIRES(mutex_) { return due_; });
    due_ = false;
    stopping = stopping_;
    const bool urgent = waiters_ > 0;
    ++passes_begun_;
    lock.unlock();
    wait = tick;
    if (const auto error = guarded([&] { stopping ? pass_while_stopping() : pass(urgent); })) {
      log::error("cannot bring the tasks in line with the datastreams: " + *error);
    } else {
      const Instant now = context_.clock().now();
      wait = std::clamp(coordinator_.next_update(), now, now + tick) - now;
    }
    lock.lock();
    passes_ended_ = passes_begun_;
    passed_.notify_all();
  }
}

void Reconciler::pass_while_stopping() {
  coordinator_.refresh();
  if (!std::exchange(tasks_told_to_stop_, true)) supervisor_.stop_all();
  supervisor_.poll();
  coordinator_.update({supervisor_.tasks(), supervisor_.tasks_version(), true});
  const MutexLock lock(mutex_);
  cluster_.assignment = coordinator_.assignment();  // So that requests follow the tasks.
  cluster_.steady = false;
}

void Reconciler::pass(bool urgent) {
  const Instant now = context_.clock().now();
  coordinator_.refresh();
  // Jobs before datastreams, so that a job that has succeeded is not started again.
  for (std::string& name : jobs_.collect(now)) changed_.insert(std::move(name));
  for (const std::string& name : store_.index().take_changes()) track(name);
  add_cluster_changes(now);
  for (std::string& name : timers_.take_due(now)) changed_.insert(std::move(name));

  for (const std::string& name : changed_) assign_tasks(name);
  for (std::string& name : supervisor_.poll()) changed_.insert(std::move(name));
  coordinator_.update({supervisor_.tasks(), supervisor_.tasks_version(), false, urgent});
  for (const std::string& name : changed_) reconcile(name, now);
  changed_.clear();
  jobs_.start(now);
  record_totals();

  const MutexLock lock(mutex_);
  cluster_ = {.assignment = assignment_,
              .settled = coordinator_.settled(),
              .trouble = coordinator_.trouble(),
              .steady = now - assigned_at_ >= kPlacedWithin};
}

// Takes in the stored version of a datastream.
void Reconciler::track(const std::string& name) {
  changed_.insert(name);
  const auto [stream, unreadable] = store_.index().find(name);
  if (!unreadable.empty()) log::warning(unreadable);
  const auto found = tracked_.find(name);
  const SharedStream before = found == tracked_.end() ? nullptr : found->second.stream;
  if (before && stream && creation_time(*before) == creation_time(*stream) &&
      before->connector_name == stream->connector_name) {
    found->second.stream = stream;
    return;
  }
  if (before) {
    ConnectorTotals& totals = totals_[before->connector_name];
    --totals.datastreams;
    totals.tasks -= found->second.tasks;
    tracked_.erase(found);
    deleted_(name);
  }
  if (!stream) return;
  ++totals_[stream->connector_name].datastreams;
  const MetricScope scope{.connector = stream->connector_name, .datastream = name};
  tracked_[name] = {stream, context_.metrics().open(kHealthy, scope)};
  if (!connectors_.contains(stream->connector_name)) {
    log::warning(fmt::format("datastream {} cannot run here: {}", name, lacks_connector(*stream)));
  }
}

void Reconciler::add_cluster_changes(Instant now) {
  const Conditions conditions{coordinator_.leading(), coordinator_.trouble(), store_.loss()};
  bool all = std::exchange(conditions_, conditions) != conditions;
  if (assignment_ != coordinator_.assignment()) {
    auto names = changed_datastreams(*assignment_, *coordinator_.assignment());
    if (names) changed_.merge(*names);
    all = all || !names;
    assignment_ = coordinator_.assignment();
    assigned_at_ = now;
  }
  if (!all) return;
  for (const auto& entry : tracked_) changed_.insert(entry.first);
}

// A task ends as soon as its datastream is not READY, whether or not a leader has seen that.
void Reconciler::assign_tasks(const std::string& name) {
  const Member* self = assignment_->find(coordinator_.self().instance);
  const auto tracked = tracked_.find(name);
  if (self == nullptr || tracked == tracked_.end()) return supervisor_.stop(name);
  const SharedStream& stream = tracked->second.stream;
  const auto hosted = connectors_.find(stream->connector_name);
  if (stream->status != kReady || hosted == connectors_.end()) return supervisor_.stop(name);
  supervisor_.assign(stream, hosted->second, indexes_of(self->tasks, name));
}

// Brings a datastream's job, timer, problem and metrics up to date.
void Reconciler::reconcile(const std::string& name, Instant now) {
  std::string text;
  Instant due = Instant::max();
  if (const auto found = tracked_.find(name); found == tracked_.end()) {
    jobs_.cancel(name);
  } else {
    Tracked& tracked = found->second;
    const std::optional<Millis> left = time_to_live(*tracked.stream, context_.clock().epoch_ms());
    schedule_job(tracked.stream, left == Millis{0});
    text = problem(tracked, now);
    if (left > Millis{0}) due = now + std::min(*left, kTimeToLiveRecheck);
    if (tracked.unplaced_since && text.empty())
      due = std::min(due, *tracked.unplaced_since + kPlacedWithin);

    const bool healthy = text.empty() && std::ranges::all_of(reports(name), &TaskReport::healthy);
    tracked.healthy->record(healthy ? 1 : 0);
    int tasks = 0;
    for (const Member& host : assignment_->hosts)
      tasks += static_cast<int>(indexes_of(host.tasks, name).size());
    totals_[tracked.stream->connector_name].tasks += tasks - std::exchange(tracked.tasks, tasks);
  }
  timers_.set(name, due);
  const MutexLock lock(mutex_);
  if (text.empty()) {
    problems_.erase(name);
  } else {
    problems_[name] = std::move(text);
  }
}

void Reconciler::schedule_job(const SharedStream& stream, bool expired) {
  const auto then = [&](std::optional<DatastreamStatus> next, Connector* preparer = nullptr) {
    jobs_.set(*stream, preparer != nullptr ? prepare_queue(*stream) : "",
              [this, stream, next, preparer] {
                if (preparer != nullptr) preparer->prepare(*stream);
                change_status(store_, *stream, next);
              });
  };
  const auto tasks_have_ended = [&] {
    return !has_task_of(supervisor_.tasks(), stream->name) && !assignment_->busy_with(stream->name);
  };
  const bool leading = coordinator_.leading();
  if (stream->status == kDeleting) {
    if (leading && tasks_have_ended()) return then(std::nullopt);
  } else if (expired) {
    if (leading) return then(kDeleting);
  } else if (stream->status == kStopping) {
    if (leading && tasks_have_ended()) return then(kStopped);
  } else if (stream->status == kInitializing) {
    const Member* preparer = assignment_->preparer(stream->connector_name);
    if (preparer != nullptr && preparer->instance == coordinator_.self().instance) {
      return then(kReady, connectors_.at(stream->connector_name).connector.get());
    }
  }
  jobs_.cancel(stream->name);
}

std::string Reconciler::problem(Tracked& tracked, Instant now) const {
  const Datastream& stream = *tracked.stream;
  const Instant unplaced_since = std::exchange(tracked.unplaced_since, std::nullopt).value_or(now);
  if (!conditions_.state_loss.empty()) return conditions_.state_loss;
  if (!connectors_.contains(stream.connector_name)) {
    return assignment_->preparer(stream.connector_name) == nullptr ? lacks_connector(stream) : "";
  }
  if (stream.status != kReady) return jobs_.failure(stream);
  if (assignment_->runner(stream.name) != nullptr) return "";
  tracked.unplaced_since = unplaced_since;
  if (now - unplaced_since < kPlacedWithin) return "";
  const std::string& trouble = conditions_.trouble;
  return fmt::format("no host runs it: {}",
                     trouble.empty() ? "the leader has not placed it. See GET /hosts" : trouble);
}

void Reconciler::record_totals() {
  host_count_->record(static_cast<double>(assignment_->hosts.size()));
  for (const auto& [name, hosted] : connectors_) {
    hosted.datastreams->record(totals_[name].datastreams);
    hosted.tasks->record(totals_[name].tasks);
  }
}

ClusterView Reconciler::cluster() const {
  const MutexLock lock(mutex_);
  return cluster_;
}

std::map<std::string, StreamHealth> Reconciler::health() const {
  std::map<std::string, StreamHealth> all;
  for (const TaskReport& report : reports()) {
    // Reports come in the order of their datastreams, so the hint saves a search.
    all.try_emplace(all.end(), report.view.datastream)
        ->second.add({report.healthy, report.view.status->lag, report.error, 1,
                      report.view.status->lag_time});
  }
  const MutexLock lock(mutex_);
  for (const auto& [name, text] : problems_) {
    all[name].healthy = false;
    all[name].last_error = text;
  }
  return all;
}

}  // namespace weir
