#include "connectors/kafka/exact/map_store.h"

#include <utility>

#include "framework/api/store_upkeep.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using OutcomeKind = MapStore::Outcome::Kind;

bool is_lost(const PersistedMap& store) {
  const auto* upkeep = dynamic_cast<const StoreUpkeep*>(&store);
  return upkeep != nullptr && !upkeep->loss().empty();
}

// A partition that is added to a promoted topic counts as promoted too.
std::optional<CopyMap> promoted_sibling(const PersistedMap& store, CopyName name) {
  name.source.index = 0;
  const std::optional<Stored> stored = store.get(name.key());
  if (!stored) return std::nullopt;
  CopyMap map = decode_copy_map(stored->value);
  return map.promoted ? std::optional(std::move(map)) : std::nullopt;
}

// Nothing if the copy has no map.
std::optional<CopyMap> read_claimed(const PersistedMap& store, MapStore::Save& save, int chunks) {
  const std::optional<Stored> stored = store.get(save.name.key());
  if (!stored) return promoted_sibling(store, save.name);
  save.expected = stored->revision;
  CopyMap map = decode_copy_map(stored->value);
  if (map.producer_epochs.empty()) throw std::runtime_error("its stored map names no producer");
  for (; chunks > 0 && map.older; --chunks) {
    const std::optional<CopyMap> older = older_runs(store, save.name, map);
    if (!older) return without_older_runs(std::move(map));
    map.absorb(*older);
  }
  return map;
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

std::shared_ptr<PersistedMap> MapStore::opened() {
  const MutexLock lock(opening_);
  return content_;
}

std::shared_ptr<const void> MapStore::watch(const std::string& key, Changed changed) {
  auto kept = std::make_shared<Changed>(std::move(changed));
  const MutexLock lock(mutex_);
  if (watchers_.size() >= 2 * live_watchers_) {
    std::erase_if(watchers_, [](const auto& entry) { return entry.second.expired(); });
    live_watchers_ = watchers_.size();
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

// A map whose chunk is not stored keeps those runs itself.
void MapStore::store_chunks(PersistedMap& store, std::vector<Request>& requests) const {
  std::vector<std::pair<CopyMap*, ChunkWrite>> attempts;
  std::vector<Write> writes;
  for (Request& request : requests) {
    if (request.claimed_chunks) continue;
    Save& save = request.save;
    std::optional<ChunkWrite> chunk =
        next_chunk(store, save.name, save.map, save.written, most_runs_);
    // Looked at after the chunk, which a later owner may have made longer.
    if (!chunk || store.get(save.name.key()).value_or(Stored{}).revision != save.expected) continue;
    writes.push_back(std::move(chunk->write));
    attempts.emplace_back(&save.map, std::move(*chunk));
  }
  if (writes.empty()) return;
  const std::vector<WriteResult> results = store.put_all(writes);
  for (std::size_t at = 0; at < attempts.size(); ++at) {
    const auto& [map, chunk] = attempts[at];
    if (results[at].outcome != WriteOutcome::kWon) continue;
    const auto kept = map->runs.begin() + static_cast<std::ptrdiff_t>(chunk.runs);
    for (auto run = map->runs.begin(); run != kept; ++run) map->first += run->length;
    map->runs.erase(map->runs.begin(), kept);
    map->older = chunk.slot;
  }
}

void MapStore::serve(PersistedMap& store, std::vector<Request>& requests) {
  std::vector<Request*> writers;
  bool synced = false;
  for (Request& request : requests) {
    if (!request.claimed_chunks) {
      writers.push_back(&request);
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
  store_chunks(store, requests);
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
