#include "connectors/kafka/audit/audit.h"

#include <fmt/format.h>

#include <condition_variable>
#include <thread>

#include "config/text.h"
#include "connectors/kafka/audit/partition_auditor.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kAuditThreads = 4;
constexpr Millis kReportInterval{1000};

// Each of these has taken a timeout, so a cluster that is down would take one for each partition.
constexpr int kUnreachableInARow = 8;

class Audit {
 public:
  Audit(const AuditedCopy& copy, const AuditOptions& options) : copy_(copy), options_(options) {}

  // Returns once all is compared, or a stop is asked for.
  void run(const std::stop_token& stop) {
    AuditResult found{.options = options_, .started_ms = system_clock().epoch_ms()};
    try {
      survey_ = survey_copy(copy_, found, stop);
    } catch (const std::exception& error) {
      found.not_compared.emplace_back(error.what());
    }
    const Instant began = system_clock().now();
    const std::int64_t began_ms = found.started_ms;
    MutexLock lock(mutex_);
    result_ = std::move(found);
    partitions_ = std::ssize(survey_.partitions);
    lock.unlock();

    std::vector<std::jthread> threads;
    while (threads.size() < std::min(kAuditThreads, survey_.partitions.size())) {
      threads.emplace_back([&] { work(began, began_ms, stop); });
    }
    threads.clear();

    lock.lock();
    if (done_ < partitions_) {
      result_.not_compared.push_back(fmt::format("the audit ended before {}.",
                                                 count_of(partitions_ - done_, "more partition")));
    }
    result_.finished_ms = system_clock().epoch_ms();
    ended_ = true;
    changed_.notify_all();
  }

  // Nothing once it has ended.
  std::optional<AuditProgress> await_progress() {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, kReportInterval, [&]() REQUIRES(mutex_) { return ended_; });
    if (ended_) return std::nullopt;
    return AuditProgress{partitions_, done_, bytes_read_};
  }

  AuditResult take_result() {
    const MutexLock lock(mutex_);
    return std::move(result_);
  }

 private:
  const AuditedPartition* take_partition() {
    const MutexLock lock(mutex_);
    if (next_ == survey_.partitions.size() || unreachable_ >= kUnreachableInARow) return nullptr;
    return &survey_.partitions[next_++];
  }

  void work(Instant began, std::int64_t began_ms, const std::stop_token& stop) {
    PartitionAuditor auditor(copy_, survey_, options_, began, began_ms, bytes_read_);
    const std::stop_callback on_stop(stop, [&] { auditor.cancel(); });
    while (const AuditedPartition* partition = stop.stop_requested() ? nullptr : take_partition()) {
      try {
        add(*partition, auditor.audit(*partition));
      } catch (const std::exception& error) {
        const MutexLock lock(mutex_);
        ++done_;
        if (dynamic_cast<const RetriableError*>(&error) != nullptr) ++unreachable_;
        result_.not_compared.push_back(
            fmt::format("{}: {}", partition->source.name(), error.what()));
      }
    }
  }

  void add(const AuditedPartition& partition, const PartitionAuditor::Outcome& outcome) {
    const MutexLock lock(mutex_);
    ++done_;
    unreachable_ = 0;
    result_.add(partition.source, partition.destination_topic, outcome.compared);
    if (partition.compacted) ++result_.compacted_partitions;
    result_.before_start += outcome.before_start;
    result_.of_others += outcome.of_others;
    result_.taken_over += outcome.taken_over;
    result_.stranded += outcome.stranded;
  }

  const AuditedCopy& copy_;
  const AuditOptions& options_;
  AuditSurvey survey_;
  std::atomic<std::int64_t> bytes_read_ = 0;

  Mutex mutex_;
  std::condition_variable changed_;
  AuditResult result_ GUARDED_BY(mutex_);
  std::size_t next_ GUARDED_BY(mutex_) = 0;
  std::int64_t partitions_ GUARDED_BY(mutex_) = 0;
  std::int64_t done_ GUARDED_BY(mutex_) = 0;
  int unreachable_ GUARDED_BY(mutex_) = 0;
  bool ended_ GUARDED_BY(mutex_) = false;
};

}  // namespace

AuditResult run_audit(const AuditedCopy& copy, const AuditOptions& options,
                      const std::function<bool(const AuditProgress&)>& report,
                      const std::stop_token& stop) {
  Audit audit(copy, options);
  std::jthread thread([&](const std::stop_token& own) { audit.run(own); });
  const std::stop_callback on_stop(stop, [&] { thread.request_stop(); });
  while (const std::optional<AuditProgress> progress = audit.await_progress()) {
    if (!report(*progress)) thread.request_stop();
  }
  return audit.take_result();
}

}  // namespace weir::kafka
