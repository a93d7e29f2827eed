#include "connectors/kafka/audit/audit_runs.h"

#include <algorithm>

#include "connectors/kafka/mirror/stored_entry.h"
#include "weir/errors.h"
#include "weir/log.h"
#include "weir/route.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr StoredFormat kAuditFormat{"audit", 1};
constexpr std::ptrdiff_t kAuditsAtOnce = 4;
constexpr Millis kProgressInterval = 3s;
constexpr Millis kAbandonedAfter = 60s;  // Without progress being stored: its host is gone.

void run_and_store(AuditEntry& entry, std::int64_t number, const AuditedCopy& copy,
                   const AuditOptions& options, const std::stop_token& stop) {
  Instant stored_at = system_clock().now();
  const auto report = [&](const AuditProgress& progress) {
    if (system_clock().now() - stored_at < kProgressInterval) return true;
    stored_at = system_clock().now();
    try {
      return entry.note_progress(number, progress);
    } catch (const RetriableError&) {
      return true;
    }
  };
  const AuditResult result = run_audit(copy, options, report, stop);
  for (const Instant give_up = system_clock().now() + kAbandonedAfter; !stop.stop_requested();) {
    try {
      return (void)entry.finish(number, result);
    } catch (const RetriableError&) {
      if (system_clock().now() >= give_up) throw;
      std::this_thread::sleep_for(200ms);
    }
  }
}

}  // namespace

nlohmann::json AuditEntry::none() {
  return {{"number", 0}, {"running", nullptr}, {"last", nullptr}};
}

nlohmann::json AuditEntry::read(const std::optional<Stored>& stored) const {
  if (!stored) return none();
  return kAuditFormat.read(stored->value, [&](const nlohmann::json& object) {
    if (object.at("created") != created_) return none();
    return nlohmann::json{{"number", object.at("number").get<std::int64_t>()},
                          {"running", object.at("running")},
                          {"last", object.at("last")}};
  });
}

nlohmann::json AuditEntry::view() const {
  const std::optional<Stored> stored = store_->get(key_);
  nlohmann::json entry = read(stored);
  if (stored && stored->age > kAbandonedAfter) entry["running"] = nullptr;
  return entry;
}

bool AuditEntry::change(std::optional<std::int64_t> number,
                        const std::function<void(nlohmann::json&)>& edit) {
  for (;;) {
    const std::optional<Stored> stored = store_->get(key_);
    nlohmann::json entry = read(stored);
    if (number && (entry["number"] != *number || entry["running"].is_null())) return false;
    edit(entry);
    entry["created"] = created_;
    const WriteResult result =
        store_->put(key_, kAuditFormat.write(entry), stored ? stored->revision : kAbsent);
    if (result.outcome == WriteOutcome::kWon) return true;
    if (result.outcome == WriteOutcome::kUnknown) throw RetriableError(result.cause);
  }
}

std::int64_t AuditEntry::begin(const std::string& host, std::int64_t now_ms) {
  std::int64_t number = 0;
  change(std::nullopt, [&](nlohmann::json& entry) {
    number = entry["number"].get<std::int64_t>() + 1;
    entry["number"] = number;
    entry["running"] = {{"host", host},
                        {"startedMs", now_ms},
                        {"partitions", nullptr},
                        {"partitionsDone", 0},
                        {"bytesRead", 0}};
  });
  return number;
}

void AuditEntry::cancel() {
  change(std::nullopt, [](nlohmann::json& entry) { entry["running"] = nullptr; });
}

bool AuditEntry::note_progress(std::int64_t number, const AuditProgress& progress) {
  return change(number, [&](nlohmann::json& entry) {
    nlohmann::json& running = entry["running"];
    if (progress.partitions > 0) running["partitions"] = progress.partitions;
    running["partitionsDone"] = progress.partitions_done;
    running["bytesRead"] = progress.bytes_read;
  });
}

bool AuditEntry::finish(std::int64_t number, const AuditResult& result) {
  return change(number, [&](nlohmann::json& entry) {
    entry["running"] = nullptr;
    entry["last"] = result.to_json();
    entry["last"]["number"] = number;
  });
}

std::int64_t AuditRuns::start(AuditEntry entry, AuditedCopy copy, AuditOptions options,
                              const std::string& host) {
  const MutexLock lock(mutex_);
  runs_.remove_if([](const Run& run) { return run.ended.load(); });
  const auto is_another = [&](const Run& run) { return run.key != entry.key(); };
  if (std::ranges::count_if(runs_, is_another) >= kAuditsAtOnce) {
    throw HttpError(503,
                    fmt::format("this host runs {} audits already. Try again when one has ended.",
                                kAuditsAtOnce));
  }
  const std::int64_t number = entry.begin(host, system_clock().epoch_ms());
  for (Run& run : runs_) {
    if (!is_another(run)) run.thread.request_stop();
  }
  Run& run = runs_.emplace_back(entry.key());
  run.thread = std::jthread([&run, number, entry = std::move(entry), copy = std::move(copy),
                             options = std::move(options)](const std::stop_token& stop) mutable {
    try {
      run_and_store(entry, number, copy, options, stop);
    } catch (const std::exception& error) {
      log::warning(fmt::format("the result of {} is lost: {}", entry.key(), error.what()));
    }
    run.ended = true;
  });
  return number;
}

}  // namespace weir::kafka
