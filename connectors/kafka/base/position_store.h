#pragma once

#include <condition_variable>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "connectors/kafka/protocol/types.h"
#include "framework/api/mutex.h"
#include "weir/context.h"
#include "weir/persisted_map.h"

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

// Keeps a second copy of committed offsets, since Kafka drops those of an idle group or a deleted
// topic. One job writes for all of a connector's tasks, many at a time. Safe from any thread.
class PositionStore {
 public:
  using RunLater = std::function<void(std::function<void()>)>;

  // `run_later` starts that job on a thread that may block.
  PositionStore(Context& context, RunLater run_later)
      : context_(context), run_later_(std::move(run_later)) {}
  ~PositionStore();

  [[nodiscard]] CommittedOffsets load(const std::string& stream,
                                      const StoredPositions::Reader& reader);

  // Returns at once. Other partitions keep their offsets; `topics` are all that the source has now.
  void save(const std::string& stream, StoredPositions positions, std::set<std::string> topics);

  // Calls `saved`, at once or from the job, when the stream has nothing left to write.
  void when_saved(const std::string& stream, std::function<void()> saved);

 private:
  struct Unsaved {
    StoredPositions positions;
    std::set<std::string> topics;
    std::uint64_t version = 0;
  };
  using Batch = std::map<std::string, Unsaved>;  // By stream.

  [[nodiscard]] std::string key_of(const std::string& stream) const;
  void write_all();
  [[nodiscard]] bool write(Batch& batch);
  [[nodiscard]] std::optional<Write> next_write(const PersistedMap& map, const std::string& stream,
                                                const Unsaved& unsaved) const;
  void warn(const std::string& stream, const std::string& cause);

  Context& context_;
  const RunLater run_later_;
  std::string last_failure_;  // The job's own.

  Mutex mutex_;
  std::condition_variable changed_;
  Batch unsaved_ GUARDED_BY(mutex_);
  std::multimap<std::string, std::function<void()>> waiting_ GUARDED_BY(mutex_);
  bool writing_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;
};

}  // namespace weir::kafka
