#pragma once

#include "connectors/kafka/admin/log_fetcher.h"
#include "connectors/kafka/exact/translation.h"
#include "connectors/kafka/failover/copied_stream.h"

namespace weir::kafka {

// Where one source partition's records are at the destination. It reads only the store's memory.
class PartitionCopy {
 public:
  // `end` is the destination's offset after the last copied record.
  PartitionCopy(const PersistedMap& store, CopyName name, OffsetTranslator translator,
                std::int64_t end)
      : store_(&store), name_(std::move(name)), translator_(std::move(translator)), end_(end) {}

  [[nodiscard]] const CopyName& name() const { return name_; }
  [[nodiscard]] const CopyMap& map() const { return translator_.map(); }
  [[nodiscard]] TopicPartition destination() const;
  [[nodiscard]] std::int64_t end() const { return end_; }

  // The source's offset from which the copy would go on.
  [[nodiscard]] std::int64_t resume_offset() const;

  // As the translator's, but also through the copies that went before a failback.
  [[nodiscard]] std::optional<Translation> to_destination(std::int64_t source) const;

  // Why that gives nothing.
  [[nodiscard]] std::string why_untranslatable(std::int64_t source) const;

  // All records that both sides have had, oldest first.
  [[nodiscard]] SharedHistory history() const;

 private:
  [[nodiscard]] std::optional<SharedHistory> earlier() const;

  const PersistedMap* store_;
  CopyName name_;
  OffsetTranslator translator_;
  std::int64_t end_;
};

// A datastream's copies in the topics that its destination has now, by source partition.
struct Copies {
  std::map<TopicPartition, PartitionCopy> partitions;
  std::map<TopicPartition, std::string> unknown;  // Those whose end is not known, with the cause.
  std::optional<Promotion> promotion;

  [[nodiscard]] bool any_promoted() const;
  [[nodiscard]] bool all_recorded() const;  // In the promotion.
  [[nodiscard]] std::string why_missing(const TopicPartition& source) const;
};

struct CopiesWanted {
  // With one, each end is checked against the log, where other clients' records may follow it.
  LogFetcher* log = nullptr;
  std::optional<TopicPartition> only;
};

// The destination's map topic; an empty map if there is none, which this does not make. It blocks.
[[nodiscard]] std::shared_ptr<PersistedMap> existing_map_topic(MapStore& maps, Admin& destination);

// It blocks. The result refers to the store.
[[nodiscard]] Copies load_copies(const CopiedStream& copied, PersistedMap& store,
                                 Admin& destination, const CopiesWanted& wanted = {});

}  // namespace weir::kafka
