#include "connectors/kafka/store/state_log.h"

namespace weir::kafka {
namespace {

// A write gives up after seconds, so chunks this old belong to a writer that died.
constexpr std::int64_t kAbandonedAfterMs = 24 * 3'600'000;

}  // namespace

std::optional<StateLog::Decision> StateLog::apply(const Record& record, Instant now) {
  const std::string_view kafka_key = record.key.value_or("");
  const std::optional<StateKey> key = parse_state_key(kafka_key);
  if (!key) {
    ++(is_versioned_key(kafka_key) ? newer_records_ : foreign_records_);
    return std::nullopt;
  }
  if (!record.value) {
    forget(*key, kafka_key);
    return std::nullopt;
  }
  if (key->kind == StateKind::kChunk) {
    Upload& upload = uploads_[key->nonce];
    upload.chunks[key->number] = {std::string(kafka_key), std::string(*record.value)};
    upload.last_chunk_ms = record.timestamp_ms;
    return std::nullopt;
  }

  Entry& current = entries_[key->name];
  // A producer's retry can repeat the winner, which must not be taken for a loser and erased.
  if (!current.keys.empty() && current.keys.back() == kafka_key) return std::nullopt;
  Entry other = assemble(*key, record);
  other.read_at = now;
  const bool won = other.revision > current.revision;
  if (won) std::swap(current, other);
  superseded_.insert(other.keys.begin(), other.keys.end());
  return Decision{.name = key->name, .nonce = key->nonce, .won = won};
}

StateLog::Entry StateLog::assemble(const StateKey& key, const Record& record) {
  Entry entry{.revision = key.number};
  if (key.kind == StateKind::kValue) entry.value = *record.value;
  if (key.kind == StateKind::kManifest) {
    std::string whole;
    for (const auto& [position, chunk] : uploads_[key.nonce].chunks) {
      whole += chunk.value;
      entry.keys.push_back(chunk.key);
    }
    uploads_.erase(key.nonce);
    entry.damaged = checksum(whole) != *record.value;
    entry.value = entry.damaged ? std::string() : std::move(whole);
  }
  entry.keys.emplace_back(*record.key);
  return entry;
}

void StateLog::forget(const StateKey& key, std::string_view kafka_key) {
  if (const auto found = superseded_.find(kafka_key); found != superseded_.end()) {
    superseded_.erase(found);
  }
  const auto upload = uploads_.find(key.nonce);
  if (key.kind != StateKind::kChunk || upload == uploads_.end()) return;
  upload->second.chunks.erase(key.number);
  if (upload->second.chunks.empty()) uploads_.erase(upload);
}

std::optional<Stored> StateLog::get(std::string_view name, Instant now) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || !found->second.value) return std::nullopt;
  const Entry& entry = found->second;
  return Stored{*entry.value, entry.revision, std::chrono::floor<Millis>(now - entry.read_at)};
}

std::map<std::string, Stored> StateLog::scan(std::string_view prefix) const {
  std::map<std::string, Stored> found;
  for (auto it = entries_.lower_bound(prefix);
       it != entries_.end() && it->first.starts_with(prefix); ++it) {
    if (it->second.value) found[it->first] = {*it->second.value, it->second.revision};
  }
  return found;
}

Revision StateLog::revision(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() || !found->second.value ? kAbsent : found->second.revision;
}

Revision StateLog::last_revision(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? kAbsent : found->second.revision;
}

std::vector<std::string> StateLog::garbage(std::int64_t now_ms) const {
  std::vector<std::string> keys(superseded_.begin(), superseded_.end());
  for (const auto& [nonce, upload] : uploads_) {
    if (now_ms - upload.last_chunk_ms < kAbandonedAfterMs) continue;
    for (const auto& [position, chunk] : upload.chunks) keys.push_back(chunk.key);
  }
  return keys;
}

std::vector<std::string> StateLog::damaged() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.damaged) names.push_back(name);
  }
  return names;
}

}  // namespace weir::kafka
