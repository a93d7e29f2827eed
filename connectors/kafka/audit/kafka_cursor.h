#pragma once

#include <atomic>
#include <functional>

#include "connectors/kafka/admin/log_fetcher.h"
#include "connectors/kafka/audit/comparison.h"
#include "connectors/kafka/records/log_reader.h"

namespace weir::kafka {

// Reads a partition from its leader with plain fetches, and holds one of them at a time. It shares
// no position or buffer with a copying task. Calls block, and throw as an Admin's do.
class KafkaCursor final : public LogCursor {
 public:
  struct Options {
    FingerprintRules rules;
    std::function<bool(const Record&)> leaves_out;
    std::function<bool(std::int64_t offset)> is_stranded;  // Left out too, and counted apart.
    std::atomic<std::int64_t>* bytes_read = nullptr;
  };

  // `metadata` has the topic.
  KafkaCursor(wire::Session& session, const Metadata& metadata, TopicPartition partition,
              Options options);

  void seek(std::int64_t offset) override;
  [[nodiscard]] const Fingerprint* peek(std::int64_t end) override;
  void advance() override { ++at_; }
  [[nodiscard]] std::int64_t present_end() override;

  // As ListOffsets gives it: -1 if no record is that recent.
  [[nodiscard]] std::int64_t offset_at(std::int64_t time);

  [[nodiscard]] std::int64_t left_out() const { return left_out_; }
  [[nodiscard]] std::int64_t stranded() const { return stranded_; }

 private:
  void check_topic(const Metadata& metadata);
  void ask_leader(const std::function<void(const BrokerAddress&)>& ask);
  void check(const wire::Status& status);
  void fetch();
  void take(const Run& run);

  wire::Session& session_;
  const TopicPartition partition_;
  const Options options_;
  std::string topic_id_;

  std::unique_ptr<wire::Reply> reply_;  // Has the slice's bytes.
  LogSlice slice_;
  std::int64_t fetched_to_ = 0;
  LogReader reader_{{}};
  std::vector<Fingerprint> run_;
  std::size_t at_ = 0;

  std::int64_t left_out_ = 0;
  std::int64_t stranded_ = 0;
  std::int64_t counted_to_ = 0;
};

}  // namespace weir::kafka
