#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "connectors/kafka/consumer/partition_reader.h"
#include "connectors/kafka/producer/blocking_producer.h"
#include "connectors/kafka/store/state_log.h"
#include "connectors/kafka/store/state_topic_repair.h"
#include "connectors/kafka/store/state_topic_watch.h"
#include "connectors/kafka/store/store_settings.h"
#include "framework/api/mutex.h"
#include "framework/api/store_upkeep.h"
#include "framework/api/watchers.h"
#include "weir/clock.h"

namespace weir::kafka {

// A PersistedMap on partition 0 of an existing state topic. That one log orders all writes: a
// writer appends its record, then reads up to it to learn whether another came first.
//
// Writes share round trips. One calling thread at a time is the sender, and takes along what the
// others have queued. The map's own thread reads the topic and gives each write its outcome.
class KafkaMap final : public PersistedMap, public StoreUpkeep {
 public:
  // Returns once the topic is loaded. `topic_id` tells it from a later topic of its name.
  KafkaMap(const Cluster& cluster, const StoreSettings& settings, std::string topic_id = "");
  ~KafkaMap() override;

  std::optional<Stored> get(std::string_view key) const override;
  std::map<std::string, Stored> scan(std::string_view prefix) const override;
  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override;
  std::vector<WriteResult> put_all(std::span<const Write> writes) override;
  void sync() override;
  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override;
  std::unique_ptr<Watch> watch_keys(std::string prefix, KeyChanged changed) override;

  std::string loss() const override { return topic_watch_->loss(); }
  void allow_repairs() override { may_repair_ = true; }
  void begin_shutdown() override;

  // Whether the topic has records that no weir wrote.
  [[nodiscard]] bool has_foreign_records() const;

 private:
  // One call of put_all(), which lives on its caller's stack. The map's mutex guards it.
  struct WriteCall {
    std::span<const Write> writes;
    Instant began;
    std::vector<WriteResult> results;
    std::size_t undecided = 0;
    std::vector<std::string> nonces;     // Of the writes that were sent.
    std::uint64_t batch = 0;             // The number of the batch that took it; 0 while queued.
    std::optional<SendFailure> failure;  // Why that batch was not acknowledged.
  };

  struct AwaitedWrite {
    WriteCall* call = nullptr;
    std::size_t index = 0;
    Revision revision = kAbsent;
  };

  struct Batch {
    Instant began;                    // When its oldest call did.
    std::vector<StateRecord> chunks;  // Of large values.
    std::vector<StateRecord> records;
  };

  // These run on the callers' threads.
  void await_outcomes(WriteCall& call);
  [[nodiscard]] Batch take_batch() REQUIRES(mutex_);
  void add_to_batch(WriteCall& call, Batch& batch) REQUIRES(mutex_);
  [[nodiscard]] std::optional<SendFailure> append(const Batch& batch);
  void flush(Instant began);
  [[nodiscard]] Instant deadline_of(Instant began) const REQUIRES(mutex_);
  [[nodiscard]] std::string unknown_cause(const WriteCall& call) const REQUIRES(mutex_);

  void write_tombstones();  // On the topic watch's thread, and in the destructor.

  // These run on the map's thread.
  void follow();
  void apply(const Record& record);
  void report_unreadable() REQUIRES(mutex_);

  const Cluster cluster_;
  const StoreSettings settings_;
  Watchers watchers_;
  PartitionReader reader_;

  // Only the sender uses it. It is made on the first write, which a reader never makes.
  std::optional<BlockingProducer> producer_;

  mutable Mutex mutex_;
  std::condition_variable progressed_;
  StateLog log_ GUARDED_BY(mutex_);
  std::deque<WriteCall*> queued_ GUARDED_BY(mutex_);
  std::unordered_map<std::string, AwaitedWrite> awaited_ GUARDED_BY(mutex_);  // By nonce.
  std::uint64_t batches_ GUARDED_BY(mutex_) = 0;
  bool sending_ GUARDED_BY(mutex_) = false;
  bool tombstones_due_ GUARDED_BY(mutex_) = false;
  std::int64_t syncs_asked_ GUARDED_BY(mutex_) = 0;
  std::int64_t syncs_done_ GUARDED_BY(mutex_) = 0;
  std::string read_error_ GUARDED_BY(mutex_);
  std::optional<Instant> shutdown_began_ GUARDED_BY(mutex_);
  bool given_up_ GUARDED_BY(mutex_) = false;  // A write has timed out during the shutdown.
  bool stopping_ GUARDED_BY(mutex_) = false;
  bool newer_reported_ GUARDED_BY(mutex_) = false;

  std::atomic<bool> may_repair_ = false;
  StateTopicRepair repair_{settings_, *this};
  std::optional<StateTopicWatch> topic_watch_;
  std::thread follower_;
};

}  // namespace weir::kafka
