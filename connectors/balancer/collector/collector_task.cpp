#include "connectors/balancer/collector/collector_task.h"

#include <fmt/format.h>

#include <condition_variable>
#include <thread>

#include "connectors/balancer/cluster/metrics_topic.h"
#include "connectors/balancer/collector/cluster_sampler.h"
#include "connectors/balancer/collector/collector_metrics.h"
#include "connectors/balancer/collector/epoch_origin.h"
#include "connectors/balancer/metrics/epoch_fence.h"
#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/metrics/reading.h"
#include "connectors/balancer/metrics/series.h"
#include "framework/api/mutex.h"
#include "framework/api/state_keys.h"
#include "weir/errors.h"
#include "weir/lease.h"
#include "weir/log.h"
#include "weir/metrics.h"

namespace weir::balancer {
namespace {

constexpr Millis kRetryAfter{5'000};
constexpr Millis kLongestStep{1'000};
constexpr std::size_t kWarningsShown = 5;
constexpr std::int64_t kSamplesBetweenChecks = 1024;

std::string summary(std::vector<std::string> warnings) {
  if (const std::size_t count = warnings.size(); count > kWarningsShown) {
    warnings.resize(kWarningsShown);
    warnings.push_back(fmt::format("and {} more", count - kWarningsShown));
  }
  return fmt::format("{}", fmt::join(warnings, "; "));
}

// A round runs on a thread of its own, so that the task can be stopped in the middle of one.
class CollectorTask final : public Task {
 public:
  CollectorTask(Context& context, TaskContext& task, const Datastream& stream, CollectorEnds ends,
                Properties defaults)
      : context_(context),
        clock_(context.clock()),
        task_(task),
        stream_(stream),
        ends_(std::move(ends)),
        defaults_(std::move(defaults)),
        options_(read_collector_options(defaults_, stream.metadata)),
        sampler_(ends_.source, ends_.topic_pattern, clock_),
        writer_(ends_.destination, ends_.topic, *ends_.serde) {
    const MetricScope scope{stream.connector_name, "CollectorTask", stream.name};
    rounds_ = context.metrics().open(kRounds, scope);
    failed_rounds_ = context.metrics().open(kFailedRounds, scope);
    round_duration_ = context.metrics().open(kRoundDuration, scope);
    silent_brokers_ = context.metrics().open(kSilentBrokers, scope);
  }

  void step(Instant now) override {
    MutexLock lock(mutex_);
    const Instant due = !started_at_ ? now
                        : failed_    ? *started_at_ + std::min(options_.interval, kRetryAfter)
                                     : *started_at_ + options_.interval;
    if (!running_ && now >= due) {
      running_ = true;
      started_at_ = now;
      round_ = std::jthread(
          [this, options = options_](const std::stop_token& stop) { run_round(options, stop); });
      return;
    }
    const Instant::duration longest = kLongestStep;
    changed_.wait_for(lock, running_ ? longest : std::min(due - now, longest),
                      [&]() REQUIRES(mutex_) { return woken_; });
    woken_ = false;
  }

  void wake() override {
    const MutexLock lock(mutex_);
    woken_ = true;
    changed_.notify_one();
  }

  bool update(const Datastream& stream) override {
    if (stream.source != stream_.source || stream.destination != stream_.destination) return false;
    if (creation_time(stream) != creation_time(stream_)) return false;
    options_ = read_collector_options(defaults_, stream.metadata);
    return true;
  }

  void stop(Instant /*deadline*/) override { round_ = {}; }

 private:
  void run_round(const CollectorOptions& options, const std::stop_token& stop) {
    const Instant start = clock_.now();
    auto status = std::make_shared<TaskStatus>();
    try {
      Measurement measurement = sampler_.measure(options, stop);
      silent_brokers_->record(static_cast<double>(measurement.silent_brokers));
      if (topic_may_be_missing_) {
        kafka::Admin admin(ends_.destination);
        const std::stop_callback cancel(stop, [&] { admin.cancel(); });
        ensure_metrics_topic(admin, ends_.topic, stream_.destination.partitions);
      }
      topic_may_be_missing_ = true;  // If the write fails, the topic may have been deleted.
      write(measurement, options, stop);
      topic_may_be_missing_ = false;
      rounds_->record(1);
      round_duration_->record(std::chrono::duration<double>(clock_.now() - start).count());
      status->last_error = summary(std::move(measurement.warnings));
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      failed_rounds_->record(1);
      status->healthy = false;
      status->last_error = error.what();
    }
    if (std::exchange(logged_, status->last_error) != status->last_error && !logged_.empty()) {
      log::warning(fmt::format("collector {}: {}", stream_.name, logged_));
    }
    task_.publish(status);
    const MutexLock lock(mutex_);
    failed_ = !status->healthy;
    running_ = false;
    woken_ = true;
    changed_.notify_one();
  }

  [[nodiscard]] std::string find_writer_name() const {
    const std::int64_t origin = epoch_origin(
        *context_.store("", StoreAccess::kReadWrite),
        fmt::format("collector/{}/{}", context_.cluster_name(), stream_.name), clock_.epoch_ms());
    return fmt::format("{}@{}@{}", stream_.name, creation_time(stream_), origin);
  }

  void write(const Measurement& measurement, const CollectorOptions& options,
             const std::stop_token& stop) {
    const Snapshot& snapshot = measurement.snapshot;
    const Lease* lease = task_.lease();
    const std::int64_t epoch = lease != nullptr ? lease->epoch() : 0;
    const std::string epoch_text = std::to_string(epoch);
    if (writer_name_.empty()) writer_name_ = find_writer_name();
    const std::array headers{Header{kEpochHeader, epoch_text}, Header{kWriterHeader, writer_name_},
                             Header{kLocalHeader, "true"}};
    const bool local = ends_.source.brokers == ends_.destination.brokers;
    serde::KeyMaker keys(options.key_schema,
                         options.salt.empty() ? snapshot.cluster : options.salt);
    std::int64_t sent = 0;
    const SampleSink send = [&](const Sample& sample) {
      if (sent++ % kSamplesBetweenChecks == 0 &&
          (stop.stop_requested() || (lease != nullptr && !lease->held()))) {
        throw RetriableError("the round was dropped: this host no longer holds the lease");
      }
      const bool last = sample.name == name_of(Series::kRoundSeries);
      writer_.send(sample, keys, std::span(headers).first(local && last ? 3 : 2));
    };
    std::vector<Label> labels;
    for (const ExtraSample& extra : measurement.extras) {
      labels.assign(1, {"cluster", snapshot.cluster});
      for (const auto& [name, value] : extra.labels) labels.push_back({name, value});
      send({extra.name, labels, *snapshot.taken_at_ms, extra.value});
    }
    write_round(snapshot, *snapshot.taken_at_ms, send, std::ssize(measurement.extras));
    writer_.flush();
  }

  Context& context_;
  const Clock& clock_;
  TaskContext& task_;
  const Datastream stream_;
  const CollectorEnds ends_;
  const Properties defaults_;
  CollectorOptions options_;

  // For the round's thread.
  ClusterSampler sampler_;
  SampleWriter writer_;
  std::string writer_name_;
  bool topic_may_be_missing_ = false;
  std::string logged_;
  std::unique_ptr<MetricHandle> rounds_;
  std::unique_ptr<MetricHandle> failed_rounds_;
  std::unique_ptr<MetricHandle> round_duration_;
  std::unique_ptr<MetricHandle> silent_brokers_;

  std::optional<Instant> started_at_;

  Mutex mutex_;
  std::condition_variable changed_;
  bool woken_ GUARDED_BY(mutex_) = false;
  bool running_ GUARDED_BY(mutex_) = false;
  bool failed_ GUARDED_BY(mutex_) = false;

  std::jthread round_;  // Last, so that it ends before anything that it uses.
};

}  // namespace

std::unique_ptr<Task> make_collector_task(Context& context, TaskContext& task,
                                          const Datastream& stream, CollectorEnds ends,
                                          Properties defaults) {
  return std::make_unique<CollectorTask>(context, task, stream, std::move(ends),
                                         std::move(defaults));
}

}  // namespace weir::balancer
