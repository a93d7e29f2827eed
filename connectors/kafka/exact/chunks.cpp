#include "connectors/kafka/exact/chunks.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

constexpr std::size_t kRunsInAChunk = 4096;

// It takes a read of the partition, so it waits until it has as many new runs as old ones.
constexpr std::size_t kFewestRunsToThin = 8 * kRunsInAChunk;

struct Link {
  std::int64_t slot = 0;
  Revision revision = kAbsent;
  CopyMap chunk;
};

// A chunk may have later runs too, if their map was not stored after it. One that has only later
// runs has taken the slot of a deleted one.
std::optional<Link> link_before(const PersistedMap& store, const CopyName& name,
                                const CopyMap& map) {
  const std::optional<Stored> stored =
      map.older ? store.get(name.chunk_key(*map.older)) : std::nullopt;
  if (!stored) return std::nullopt;
  CopyMap chunk = decode_copy_map(stored->value);
  std::int64_t end = chunk.first;
  for (const CopyMap::Run& run : chunk.runs) end += run.length;
  if (map.first <= chunk.first || map.first > end) return std::nullopt;
  if (map.first < end) chunk.cut(map.first);
  return Link{*map.older, stored->revision, std::move(chunk)};
}

std::int64_t destination_end(const CopyMap& chunk) {
  return chunk.runs.back().destination + chunk.runs.back().length;
}

// Any offset in them then leads to one before the log's start.
void join_all(CopyMap& chunk) {
  CopyMap::Run whole{chunk.runs.front().source, chunk.runs.front().destination};
  for (const CopyMap::Run& run : chunk.runs) whole.length += run.length;
  chunk.runs = {whole};
  chunk.thinned = true;
}

// An offset in such a run then leads to another in the same empty stretch, and numbers stay.
void thin(CopyMap& chunk, const RemainingRecords& remaining) {
  std::vector<std::int64_t> offsets;
  const std::int64_t read_to =
      remaining.read(std::max(remaining.log_start, chunk.runs.front().destination),
                     destination_end(chunk), [&](std::int64_t each) { offsets.push_back(each); });
  std::vector<CopyMap::Run> kept;
  for (const CopyMap::Run& run : chunk.runs) {
    const std::int64_t end = run.destination + run.length;
    const auto next = std::ranges::lower_bound(offsets, run.destination);
    const bool is_empty = end <= read_to && (next == offsets.end() || *next >= end);
    CopyMap::Run* last = kept.empty() ? nullptr : &kept.back();
    if (is_empty && last != nullptr && last->destination + last->length == run.destination &&
        last->source + last->length <= run.source) {
      last->length += run.length;
    } else {
      kept.push_back(run);
    }
  }
  chunk.runs = std::move(kept);
  chunk.thinned = true;
}

}  // namespace

std::optional<CopyMap> older_runs(const PersistedMap& store, const CopyName& name,
                                  const CopyMap& map) {
  std::optional<Link> link = link_before(store, name, map);
  return link ? std::optional(std::move(link->chunk)) : std::nullopt;
}

CopyMap without_older_runs(CopyMap map) {
  if (std::exchange(map.older, std::nullopt)) map.began_empty = false;
  return map;
}

// The run with the last written record stays in the map, where a scan looks for it.
std::optional<ChunkWrite> next_chunk(const PersistedMap& store, const CopyName& name,
                                     const CopyMap& map, std::int64_t written, std::size_t fewest) {
  std::size_t count = 0;
  for (std::int64_t end = map.first; count + 1 < map.runs.size(); ++count) {
    end += map.runs[count].length;
    if (end >= written) break;
  }
  if (count < fewest) return std::nullopt;
  const auto runs = map.runs.begin();
  CopyMap chunk{map.first, {runs, runs + static_cast<std::ptrdiff_t>(count)}, map.older};
  std::optional<Link> last;
  try {
    last = link_before(store, name, map);
  } catch (const std::runtime_error&) {
    last.reset();  // It stays as it is, and whoever needs it is told why it is unreadable.
  }
  if (last && last->chunk.runs.size() < kRunsInAChunk) {
    chunk.absorb(last->chunk);
    return ChunkWrite{
        {name.chunk_key(last->slot), encode(chunk), last->revision}, last->slot, count};
  }
  // The store remembers each key that it ever had, so those of deleted chunks are used again.
  std::int64_t slot = 0;
  while (store.get(name.chunk_key(slot))) ++slot;
  return ChunkWrite{{name.chunk_key(slot), encode(chunk)}, slot, count};
}

std::vector<Write> tidy_chunks(const PersistedMap& store, const CopyName& name,
                               const RemainingRecords& remaining, Millis grace) {
  std::map<std::string, Stored> unlinked = store.scan(name.chunk_prefix());
  const std::optional<Stored> stored = store.get(name.key());
  if (!stored) return {};
  std::vector<Write> writes;

  // Chunks are decoded one at a time, since all of them may take much memory. It returns the first
  // that has expired.
  const auto for_each_link = [&](const auto& visit) {
    std::optional<Link> link = link_before(store, name, decode_copy_map(stored->value));
    while (link && destination_end(link->chunk) > remaining.log_start) {
      std::optional<Link> older = link_before(store, name, link->chunk);
      visit(*link);
      link = std::move(older);
    }
    return link;
  };
  std::size_t thinned = 0;
  std::size_t fresh = 0;
  std::optional<Link> expired = for_each_link([&](const Link& link) {
    unlinked.erase(name.chunk_key(link.slot));
    (link.chunk.thinned ? thinned : fresh) += link.chunk.runs.size();
  });
  if (expired) {
    CopyMap& chunk = expired->chunk;
    bool changed = chunk.runs.size() > 1;
    unlinked.erase(name.chunk_key(expired->slot));
    join_all(chunk);
    for (; const std::optional<Link> older = link_before(store, name, chunk); changed = true) {
      unlinked.erase(name.chunk_key(older->slot));
      chunk.absorb(older->chunk);
      join_all(chunk);
    }
    if (changed)
      writes.push_back({name.chunk_key(expired->slot), encode(chunk), expired->revision});
  }
  // A chunk that is absorbed now stays until the next time, for whoever is reading it.
  for (const auto& [key, scanned] : unlinked) {
    const std::optional<Stored> chunk = store.get(key);
    if (chunk && chunk->revision == scanned.revision && chunk->age >= grace) {
      writes.push_back({key, std::nullopt, scanned.revision});
    }
  }
  if (!remaining.read || fresh <= std::max(kFewestRunsToThin, thinned)) return writes;

  std::optional<Link> open;
  const auto close = [&] {
    if (open) writes.push_back({name.chunk_key(open->slot), encode(open->chunk), open->revision});
  };
  bool is_newest = true;
  for_each_link([&](Link& link) {
    // Its task is still adding to that one.
    if (std::exchange(is_newest, false) && link.chunk.runs.size() < kRunsInAChunk) return;
    thin(link.chunk, remaining);
    if (open && open->chunk.runs.size() + link.chunk.runs.size() <= kRunsInAChunk) {
      return open->chunk.absorb(link.chunk);
    }
    close();
    open = std::move(link);
  });
  close();
  return writes;
}

}  // namespace weir::kafka
