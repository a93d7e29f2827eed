#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/exact/chunks.h"
#include "framework/api/mutex.h"

namespace weir::kafka {

// A destination cluster's map topic, for tasks that must not block. One job reads and writes for
// all of them, many maps at a time. Safe from any thread.
class MapStore : public std::enable_shared_from_this<MapStore> {
 public:
  using Open = std::function<std::shared_ptr<PersistedMap>()>;
  using RunLater = std::function<void(std::function<void()>)>;

  struct Outcome {
    enum class Kind {
      kDone,
      kLost,        // Another task has written first.
      kFailed,      // Time may help. A write may yet take effect.
      kRefused,     // The cluster does not let weir keep the topic.
      kUnreadable,  // The stored map is damaged, or of a newer weir.
    };
    Kind kind = Kind::kFailed;
    std::string cause;
    std::optional<CopyMap> map;  // As it is stored now.
    Revision revision = kAbsent;
  };
  using Done = std::function<void(Outcome)>;  // Called on the job's thread.

  // `open` may block, and `run_later` starts a job on a thread that may.
  MapStore(Open open, RunLater run_later, std::size_t most_runs = kMostRunsInAMap)
      : open_(std::move(open)), run_later_(std::move(run_later)), most_runs_(most_runs) {}
  ~MapStore();

  // Reads a map and writes it again, so that its last writer's next write is lost. It takes in up
  // to `chunks` of its older runs. A promoted map is only read.
  void claim(CopyName name, int chunks, Done done);

  struct Save {
    CopyName name;
    CopyMap map;
    Revision expected = kAbsent;
    std::int64_t written = 0;  // The runs before this number may be stored apart.
  };
  void save(Save save, Done done);

  // Calls `changed` from any thread after a write of that key, while the result is kept. It gets
  // kAbsent when the key is deleted, or the topic is made anew.
  using Changed = std::function<void(Revision)>;
  [[nodiscard]] std::shared_ptr<const void> watch(const std::string& key, Changed changed);

  // The topic's content, which is made if it is missing. It blocks, and throws RetriableError if
  // time may help.
  [[nodiscard]] std::shared_ptr<PersistedMap> content();

  // The same, but null unless someone has opened it.
  [[nodiscard]] std::shared_ptr<PersistedMap> opened();

  std::atomic<Instant> upkeep_at;  // When the maps are next to be tidied, by whoever does that.

 private:
  struct Request {
    Save save;
    std::optional<int> claimed_chunks;
    Done done;
    Outcome outcome;
  };

  void add(Request request);
  void serve();
  void serve(PersistedMap& store, std::vector<Request>& requests);
  void store_chunks(PersistedMap& store, std::vector<Request>& requests) const;
  void notify(const PersistedMap& store, std::optional<std::string_view> key);

  const Open open_;
  const RunLater run_later_;
  const std::size_t most_runs_;

  Mutex opening_;
  std::shared_ptr<PersistedMap> content_ GUARDED_BY(opening_);
  std::unique_ptr<PersistedMap::Watch> watch_ GUARDED_BY(opening_);

  Mutex mutex_;
  std::vector<Request> requests_ GUARDED_BY(mutex_);
  bool serving_ GUARDED_BY(mutex_) = false;
  std::multimap<std::string, std::weak_ptr<Changed>, std::less<>> watchers_ GUARDED_BY(mutex_);
  std::size_t live_watchers_ GUARDED_BY(mutex_) = 0;  // When they were last counted.
};

}  // namespace weir::kafka
