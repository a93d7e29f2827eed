#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "connectors/kafka/base/background.h"
#include "connectors/kafka/rdkafka/group.h"
#include "weir/context.h"
#include "weir/datastream.h"

namespace weir::kafka {

// A datastream's offsets as the state topic has them.
struct StoredPositions {
  // Offsets count only for the same reader of the same cluster.
  struct Reader {
    std::string created;  // The datastream's system.creation.ms.
    std::string group_id;
    std::string cluster_id;
    bool operator==(const Reader&) const = default;
  };

  Reader reader;
  CommittedOffsets offsets;
  bool operator==(const StoredPositions&) const = default;
};

[[nodiscard]] std::string encode(const StoredPositions& positions);

// Throws for a value that is damaged, or of a newer weir.
[[nodiscard]] StoredPositions decode_positions(std::string_view text);

[[nodiscard]] std::string creation_of(const Datastream& stream);

// Keeps a second copy of committed offsets, since Kafka drops those of an idle group or a deleted
// topic. One thread writes for all of a connector's tasks. Safe from any thread.
class PositionStore {
 public:
  explicit PositionStore(Context& context) : context_(context) {}

  [[nodiscard]] CommittedOffsets load(const std::string& stream,
                                      const StoredPositions::Reader& reader);

  // Returns at once. Other partitions keep their offsets; `topics` are all that the source has now.
  void save(const std::string& stream, StoredPositions positions, std::set<std::string> topics);
  void await_saved(const std::string& stream, Instant::duration patience);

 private:
  struct Unsaved {
    StoredPositions positions;
    std::set<std::string> topics;
    std::uint64_t edition = 0;
  };

  [[nodiscard]] std::string key_of(const std::string& stream) const;
  [[nodiscard]] Millis write_next();
  void write(const std::string& stream, const Unsaved& unsaved);

  Context& context_;
  std::mutex mutex_;
  std::condition_variable saved_;
  std::map<std::string, Unsaved> unsaved_;
  std::string last_stream_;
  std::string last_failure_;
  std::optional<Background> writer_;
};

}  // namespace weir::kafka
