#pragma once

#include <list>
#include <thread>

#include "connectors/kafka/audit/audit.h"
#include "framework/api/mutex.h"
#include "weir/persisted_map.h"

namespace weir::kafka {

// One datastream's entry in the state topic: the audit that runs, and the last that ended. Any host
// can answer from it. Audits are numbered, and a new one ends the one before.
class AuditEntry {
 public:
  // `created` tells the datastream from an earlier one of its name.
  AuditEntry(std::shared_ptr<PersistedMap> store, std::string key, std::string created)
      : store_(std::move(store)), key_(std::move(key)), created_(std::move(created)) {}

  // {"number", "running", "last"}, from memory. Throws for an entry that cannot be read.
  [[nodiscard]] nlohmann::json view() const;
  [[nodiscard]] static nlohmann::json none();

  // These block, and throw RetriableError.
  [[nodiscard]] std::int64_t begin(const std::string& host, std::int64_t now_ms);
  void cancel();

  // False if that audit is no longer the one that runs.
  bool note_progress(std::int64_t number, const AuditProgress& progress);
  bool finish(std::int64_t number, const AuditResult& result);

  [[nodiscard]] const std::string& key() const { return key_; }

 private:
  [[nodiscard]] nlohmann::json read(const std::optional<Stored>& stored) const;
  bool change(std::optional<std::int64_t> number, const std::function<void(nlohmann::json&)>& edit);

  std::shared_ptr<PersistedMap> store_;
  std::string key_;
  std::string created_;
};

// The audits that this process runs, each on a thread of its own. Safe from any thread.
class AuditRuns {
 public:
  // Returns its number. Throws HttpError if too many run already.
  std::int64_t start(AuditEntry entry, AuditedCopy copy, AuditOptions options,
                     const std::string& host);

 private:
  struct Run {
    std::string key;
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  Mutex mutex_;
  std::list<Run> runs_ GUARDED_BY(mutex_);
};

}  // namespace weir::kafka
