#pragma once

#include <optional>
#include <vector>

#include "connectors/kafka/exact/map_format.h"

// Turns a consumer's offset on one side of a copy into that on the other. It reads only memory.
namespace weir::kafka {

struct Translation {
  std::int64_t offset = 0;
  bool ahead = false;  // The copy has no record from that offset on, so this is its end.
  bool operator==(const Translation&) const = default;
};

class OffsetTranslator {
 public:
  // Nothing if that copy has no map. `destination_end` is the partition's high watermark, since a
  // map also has the records that are about to be sent. Read it first, and then sync the store.
  [[nodiscard]] static std::optional<OffsetTranslator> load(const PersistedMap& store,
                                                            CopyName name,
                                                            std::int64_t destination_end);

  [[nodiscard]] const CopyMap& map() const { return map_; }

  // For a caller that finds other clients' records in the log, of which the map does not know.
  void correct(CopyMap map, std::int64_t destination_end) {
    map_ = std::move(map);
    end_ = destination_end;
  }

  // All that are known, oldest first, each with the length that the destination has of it.
  [[nodiscard]] std::vector<CopyMap::Run> runs() const;

  // Whether the destination has no records from before those.
  [[nodiscard]] bool from_start() const;

  // The destination's offset of the first copied record at or after `source`. Nothing if that is
  // from before the map, while the destination has records from then.
  [[nodiscard]] std::optional<Translation> to_destination(std::int64_t source) const;

  // The source's offset of the first copied record at or after `destination`; at the end of the
  // copy, that from which it would go on. Nothing if it is from before the map.
  [[nodiscard]] std::optional<Translation> to_source(std::int64_t destination) const;

 private:
  OffsetTranslator(const PersistedMap& store, CopyName name, CopyMap map, std::int64_t end)
      : store_(&store), name_(std::move(name)), map_(std::move(map)), end_(end) {}

  const PersistedMap* store_;
  CopyName name_;
  CopyMap map_;
  std::int64_t end_;
};

}  // namespace weir::kafka
