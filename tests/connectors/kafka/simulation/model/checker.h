#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tests/connectors/kafka/simulation/model/partition_log.h"
#include "tests/connectors/kafka/simulation/model/world.h"

namespace weir::kafka::simulation {

// Judges a history by what the brokers saw, and shares no logic with the product. Each call throws
// RuleBroken.
class Checker {
 public:
  // In a mild history nothing crashes and no fault outlasts a timeout, so nothing may come twice.
  // In an exact one nothing may whatever fails, unless the manual lists the cause, and it is
  // reported.
  Checker(World& world, bool mild, bool exact) : world_(world), mild_(mild), exact_(exact) {}

  // What happens at the source.
  [[nodiscard]] std::vector<RecordId> new_records(std::int32_t partition, const PartitionLog& log,
                                                  int count);
  void expired(std::int32_t partition, std::span<const RecordId> records);
  void compacted(std::int32_t partition, std::span<const RecordId> records);
  void source_truncated(std::int32_t partition, bool by_former_log);
  void committed(std::int32_t partition, std::int64_t offset);

  // What happens at the destination.
  void arrived(std::int32_t partition, std::span<const RecordId> records);
  [[nodiscard]] RecordId foreign_record();
  void producers_expired(std::int32_t partition, bool sooner_than_by_default);
  void acknowledged(std::span<const RecordId> records);
  void destination_truncated(std::int32_t partition, const PartitionLog& log);

  struct Reported {
    bool loss = false;
    bool repeats = false;
  };

  // What is still wrong with a partition once the faults have ended; empty if nothing is.
  [[nodiscard]] std::string complaint(std::int32_t partition, const PartitionLog& source,
                                      const PartitionLog& destination, Reported reported) const;

  // The same, of the offsets that `translate` gives for those of the source.
  using Translate = std::function<std::optional<std::int64_t>(std::int64_t)>;
  [[nodiscard]] std::string translation_complaint(std::int32_t partition,
                                                  const PartitionLog& destination,
                                                  const Translate& translate) const;

 private:
  struct SourceRecord {
    std::int32_t partition = 0;
    std::int64_t offset = 0;
    std::optional<RecordId> previous;  // In the log that it was appended to.
    bool expired = false;
    bool arrived = false;
    bool acknowledged = false;
    bool all_acknowledged = false;  // It and all before it, unless they have expired.
  };

  struct PartitionFacts {
    std::multimap<std::int64_t, RecordId> by_offset;  // A truncation gives an offset to another.
    std::int64_t first = 0;
    std::int64_t committed = 0;
    bool expired = false;
    bool source_truncated = false;
    bool destination_truncated = false;
    bool source_returned = false;  // It has records again that it had lost.
    bool may_repeat = false;
    bool expired_early = false;
    std::string skipped;  // A broken rule that a reported loss would excuse.
  };

  [[nodiscard]] bool all_acknowledged(RecordId last);
  [[nodiscard]] std::string order_complaint(std::int32_t partition, const PartitionLog& log,
                                            Reported reported) const;
  void note_skip(std::int32_t partition, const std::string& text);

  World& world_;
  const bool mild_;
  const bool exact_;
  bool shared_ = false;
  std::vector<SourceRecord> records_;
  std::map<std::int32_t, PartitionFacts> partitions_;
};

}  // namespace weir::kafka::simulation
