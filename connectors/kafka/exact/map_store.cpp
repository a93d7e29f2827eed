#include "connectors/kafka/exact/map_store.h"

#include <utility>

#include "framework/api/store_upkeep.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using OutcomeKind = MapStore::Outcome::Kind;

// A map is written whole for each gap, so it must stay small.
constexpr std::size_t kRunsInAChunk = 256;
constexpr std::int64_t kChunksBetweenDeletions = 64;

bool is_lost(const PersistedMap& store) {
  const auto* upkeep = dynamic_cast<const StoreUpkeep*>(&store);
  return upkeep != nullptr && !upkeep->loss().empty();
}

// Nothing if the copy has no map.
std::optional<CopyMap> read_claimed(const PersistedMap& store, MapStore::Save& save, int chunks) {
  const std::optional<Stored> stored = store.get(save.name.key());
  if (!stored) return std::nullopt;
  save.expected = stored->revision;
  CopyMap map = decode_copy_map(stored->value);
  if (map.producer_epochs.empty()) throw std::runtime_error("its stored map names no producer");
  for (; chunks > 0 && map.older; --chunks) {
    const std::optional<CopyMap> older = older_runs(store, save.name, map);
    map.older = older ? older->older : std::nullopt;
    if (!older) break;
    map.first = older->first;
    map.runs.insert(map.runs.begin(), older->runs.begin(), older->runs.end());
  }
  return map;
}

// The runs whose records are all written, if they are enough. The one with the last record stays.
std::optional<CopyMap> full_chunk(const CopyMap& map, std::int64_t written) {
  std::size_t count = 0;
  for (std::int64_t end = map.first; count + 1 < map.runs.size(); ++count) {
    end += map.runs[count].length;
    if (end >= written) break;
  }
  if (count < kRunsInAChunk) return std::nullopt;
  const auto runs = map.runs.begin();
  return CopyMap{map.first, {runs, runs + static_cast<std::ptrdiff_t>(count)}, map.older};
}

// The store remembers each key that it ever had, so those of deleted chunks are used again.
std::int64_t free_slot(const PersistedMap& store, const MapStore::Save& save) {
  if (!store.get(save.name.chunk_key(0))) return 0;
  std::int64_t slot = save.map.older ? save.map.older->slot + 1 : 1;
  while (store.get(save.name.chunk_key(slot))) ++slot;
  return slot;
}

void add_deletions(const PersistedMap& store, const MapStore::Save& save,
                   std::vector<Write>& writes) {
  for (const auto& [key, stored] : store.scan(save.name.chunk_prefix())) {
    const CopyMap::Run last = decode_copy_map(stored.value).runs.back();
    if (last.destination + last.length <= save.log_start) {
      writes.push_back({key, std::nullopt, stored.revision});
    }
  }
}

// A map whose chunk is not stored keeps those runs itself.
void store_chunks(PersistedMap& store, const std::vector<MapStore::Save*>& saves) {
  struct Attempt {
    CopyMap* map;
    CopyMap chunk;
    std::int64_t slot;
    std::size_t write;
  };
  std::vector<Attempt> attempts;
  std::vector<Write> writes;
  for (MapStore::Save* save : saves) {
    std::optional<CopyMap> chunk = full_chunk(save->map, save->written);
    if (!chunk) continue;
    const std::int64_t slot = free_slot(store, *save);
    writes.push_back({save->name.chunk_key(slot), encode(*chunk)});
    attempts.push_back({&save->map, std::move(*chunk), slot, writes.size() - 1});
    if (slot % kChunksBetweenDeletions == kChunksBetweenDeletions - 1) {
      add_deletions(store, *save, writes);
    }
  }
  if (writes.empty()) return;
  const std::vector<WriteResult> results = store.put_all(writes);
  for (const auto& [map, chunk, slot, write] : attempts) {
    if (results[write].outcome != WriteOutcome::kWon) continue;
    for (const CopyMap::Run& run : chunk.runs) map->first += run.length;
    map->runs.erase(map->runs.begin(), map->runs.begin() + std::ssize(chunk.runs));
    map->older = {slot, results[write].revision};
  }
}

OutcomeKind kind_of(const WriteResult& result) {
  if (result.outcome == WriteOutcome::kWon) return OutcomeKind::kDone;
  if (result.outcome == WriteOutcome::kLost) return OutcomeKind::kLost;
  return result.refused ? OutcomeKind::kRefused : OutcomeKind::kFailed;
}

}  // namespace

// Closing the topic may block.
MapStore::~MapStore() {
  watch_.reset();
  if (content_) run_later_([content = std::move(content_)] {});
}

std::shared_ptr<PersistedMap> MapStore::content() {
  const MutexLock lock(opening_);
  if (content_ && !is_lost(*content_)) return content_;
  std::shared_ptr<PersistedMap> opened = open_();
  watch_ = opened->watch_keys("copy/", [this, &store = *opened](auto key) { notify(store, key); });
  if (std::exchange(content_, std::move(opened))) notify(*content_, std::nullopt);
  return content_;
}

std::shared_ptr<const void> MapStore::watch(const std::string& key, Changed changed) {
  auto kept = std::make_shared<Changed>(std::move(changed));
  const MutexLock lock(mutex_);
  for (auto [each, end] = watchers_.equal_range(key); each != end;) {
    each = each->second.expired() ? watchers_.erase(each) : std::next(each);
  }
  watchers_.emplace(key, kept);
  return kept;
}

void MapStore::notify(const PersistedMap& store, std::optional<std::string_view> key) {
  MutexLock lock(mutex_);
  const auto [first, end] =
      key ? watchers_.equal_range(*key) : std::pair(watchers_.begin(), watchers_.end());
  const std::vector<std::pair<std::string, std::weak_ptr<Changed>>> found(first, end);
  lock.unlock();
  for (const auto& [name, watcher] : found) {
    const std::shared_ptr<Changed> changed = watcher.lock();
    if (changed) (*changed)(store.get(name).value_or(Stored{}).revision);
  }
}

void MapStore::claim(CopyName name, int chunks, Done done) {
  add({{std::move(name)}, chunks, std::move(done)});
}

void MapStore::save(Save save, Done done) { add({std::move(save), std::nullopt, std::move(done)}); }

void MapStore::add(Request request) {
  MutexLock lock(mutex_);
  requests_.push_back(std::move(request));
  if (std::exchange(serving_, true)) return;
  lock.unlock();
  run_later_([self = shared_from_this()] { self->serve(); });
}

void MapStore::serve() {
  for (;;) {
    MutexLock lock(mutex_);
    std::vector<Request> requests = std::exchange(requests_, {});
    serving_ = !requests.empty();
    if (!serving_) return;
    lock.unlock();
    try {
      serve(*content(), requests);
    } catch (const std::exception& error) {
      const bool may_pass = dynamic_cast<const RetriableError*>(&error) != nullptr;
      for (Request& request : requests) {
        request.outcome = {may_pass ? OutcomeKind::kFailed : OutcomeKind::kRefused, error.what()};
      }
    }
    for (Request& request : requests) request.done(std::move(request.outcome));
  }
}

void MapStore::serve(PersistedMap& store, std::vector<Request>& requests) {
  std::vector<Request*> writers;
  std::vector<Save*> saves;
  bool synced = false;
  for (Request& request : requests) {
    if (!request.claimed_chunks) {
      writers.push_back(&request);
      saves.push_back(&request.save);
      continue;
    }
    if (!std::exchange(synced, true)) store.sync();
    try {
      std::optional<CopyMap> map = read_claimed(store, request.save, *request.claimed_chunks);
      request.outcome.kind = OutcomeKind::kDone;
      if (!map) continue;
      if (map->promoted) {
        request.outcome = {OutcomeKind::kDone, "", std::move(map), request.save.expected};
        continue;
      }
      request.save.map = std::move(*map);
      writers.push_back(&request);
    } catch (const std::runtime_error& error) {
      request.outcome = {OutcomeKind::kUnreadable, error.what()};
    }
  }
  store_chunks(store, saves);
  std::vector<Write> writes;
  for (const Request* request : writers) {
    const Save& save = request->save;
    writes.push_back({save.name.key(), encode(save.map), save.expected});
  }
  const std::vector<WriteResult> results = store.put_all(writes);
  for (std::size_t at = 0; at < writers.size(); ++at) {
    writers[at]->outcome = {kind_of(results[at]), results[at].cause,
                            std::move(writers[at]->save.map), results[at].revision};
  }
}

}  // namespace weir::kafka
