#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "connectors/kafka/rdkafka/producer.h"
#include "connectors/kafka/rdkafka/reader.h"
#include "connectors/kafka/store/state_log.h"
#include "connectors/kafka/store/state_topic_repair.h"
#include "connectors/kafka/store/state_topic_watch.h"
#include "connectors/kafka/store/store_settings.h"
#include "framework/api/store_upkeep.h"
#include "framework/api/watchers.h"
#include "weir/clock.h"

namespace weir::kafka {

// A PersistedMap on partition 0 of an existing state topic. That one log orders all writes: a
// writer appends its record, then reads up to it to learn whether another came first.
class KafkaMap final : public PersistedMap, public StoreUpkeep {
 public:
  // Returns once the topic is loaded. `topic_id` tells it from a later topic of its name.
  KafkaMap(const Cluster& cluster, const StoreSettings& settings, std::string topic_id = "");
  ~KafkaMap() override;

  std::optional<Stored> get(std::string_view key) const override;
  std::map<std::string, Stored> scan(std::string_view prefix) const override;
  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override;
  void sync() override;
  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override;

  std::string loss() const override { return topic_watch_->loss(); }
  void allow_repairs() override { may_repair_ = true; }

  // Whether the topic has records that no weir wrote.
  [[nodiscard]] bool has_foreign_records() const;

 private:
  void follow();
  void apply(const Record& record);
  void report_unreadable();
  void append(const std::vector<StateRecord>& records, Instant deadline);
  void collect_garbage();
  [[nodiscard]] WriteResult unknown(std::string_view cause) const;

  const Cluster cluster_;
  const StoreSettings settings_;
  Watchers watchers_;
  PartitionReader reader_;

  std::timed_mutex writing_;          // One write at a time; guards the producer.
  std::optional<Producer> producer_;  // Made on the first write, which a reader never makes.

  mutable std::mutex mutex_;  // Guards what follows.
  std::condition_variable progressed_;
  StateLog log_;
  std::string awaited_nonce_;
  std::optional<bool> awaited_won_;
  std::int64_t syncs_asked_ = 0;
  std::int64_t syncs_done_ = 0;
  std::string read_error_;
  bool stopping_ = false;

  bool newer_reported_ = false;
  std::atomic<bool> may_repair_ = false;
  StateTopicRepair repair_{settings_, *this};
  std::optional<StateTopicWatch> topic_watch_;
  std::thread follower_;
};

}  // namespace weir::kafka
