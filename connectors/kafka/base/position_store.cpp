#include "connectors/kafka/base/position_store.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "weir/errors.h"
#include "weir/log.h"
#include "weir/persisted_map.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr int kVersion = 1;
constexpr std::size_t kMaxDeletedPartitions = 10'000;

// A deleted topic's offsets tell that a later one of its name is new, but must not pile up.
void drop_deleted(CommittedOffsets& offsets, const std::set<std::string>& topics) {
  std::size_t deleted = 0;
  std::erase_if(offsets, [&](const auto& entry) {
    return !topics.contains(entry.first.topic) && ++deleted > kMaxDeletedPartitions;
  });
}

}  // namespace

std::string encode(const StoredPositions& positions) {
  json offsets = json::array();
  for (const auto& [name, committed] : positions.offsets) {
    offsets.push_back({{"topic", name.topic},
                       {"partition", name.index},
                       {"offset", committed.offset},
                       {"stamp", committed.metadata}});
  }
  const json value{{"version", kVersion},
                   {"created", positions.reader.created},
                   {"group", positions.reader.group_id},
                   {"cluster", positions.reader.cluster_id},
                   {"offsets", std::move(offsets)}};
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

StoredPositions decode_positions(std::string_view text) {
  try {
    const json value = json::parse(text);
    if (value.at("version") != kVersion) {
      throw std::runtime_error("a newer weir stored them. Upgrade this host");
    }
    StoredPositions positions{{value.at("created"), value.at("group"), value.at("cluster")}};
    for (const json& entry : value.at("offsets")) {
      positions.offsets[{entry.at("topic"), entry.at("partition")}] = {entry.at("offset"),
                                                                       entry.at("stamp")};
    }
    return positions;
  } catch (const json::exception&) {
    throw std::runtime_error("they are damaged. Delete the datastream and create it again");
  }
}

std::string creation_of(const Datastream& stream) {
  const auto found = stream.metadata.find("system.creation.ms");
  return found == stream.metadata.end() ? "" : found->second;
}

std::string PositionStore::key_of(const std::string& stream) const {
  return fmt::format("positions/{}/{}", context_.cluster_name(), stream);
}

CommittedOffsets PositionStore::load(const std::string& stream,
                                     const StoredPositions::Reader& reader) {
  const auto stored = context_.store("", StoreAccess::kReadWrite)->get(key_of(stream));
  if (!stored) return {};
  try {
    StoredPositions positions = decode_positions(stored->value);
    return positions.reader == reader ? std::move(positions.offsets) : CommittedOffsets{};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read the offsets under {} in the state topic: {}",
                                         key_of(stream), error.what()));
  }
}

void PositionStore::save(const std::string& stream, StoredPositions positions,
                         std::set<std::string> topics) {
  const std::lock_guard lock(mutex_);
  Unsaved& unsaved = unsaved_[stream];
  if (unsaved.positions.reader == positions.reader) {
    positions.offsets.merge(unsaved.positions.offsets);
  }
  unsaved = {std::move(positions), std::move(topics), unsaved.edition + 1};
  if (!writer_) writer_.emplace([this] { return write_next(); }, [] {});
  writer_->run_soon();
}

void PositionStore::await_saved(const std::string& stream, Instant::duration patience) {
  std::unique_lock lock(mutex_);
  saved_.wait_for(lock, patience, [&] { return !unsaved_.contains(stream); });
}

Millis PositionStore::write_next() {
  std::unique_lock lock(mutex_);
  if (unsaved_.empty()) return 1h;
  // In turn, so that a busy or failing datastream holds up no other.
  auto next = unsaved_.upper_bound(last_stream_);
  if (next == unsaved_.end()) next = unsaved_.begin();
  last_stream_ = next->first;
  const Unsaved unsaved = next->second;
  lock.unlock();
  try {
    write(last_stream_, unsaved);
    last_failure_.clear();
  } catch (const std::exception& error) {
    if (std::exchange(last_failure_, error.what()) != error.what()) {
      log::warning(fmt::format("datastream {}: cannot keep its offsets in the state topic: {}",
                               last_stream_, error.what()));
    }
    if (dynamic_cast<const RetriableError*>(&error) != nullptr) return 1s;
  }
  lock.lock();
  if (next->second.edition == unsaved.edition) unsaved_.erase(next);
  saved_.notify_all();
  return 0ms;
}

void PositionStore::write(const std::string& stream, const Unsaved& unsaved) {
  const std::shared_ptr<PersistedMap> map = context_.store("", StoreAccess::kReadWrite);
  for (;;) {
    const std::optional<Stored> stored = map->get(key_of(stream));
    StoredPositions positions = unsaved.positions;
    if (stored) {
      StoredPositions before = decode_positions(stored->value);
      if (before.reader == positions.reader) positions.offsets.merge(before.offsets);
    }
    drop_deleted(positions.offsets, unsaved.topics);
    const std::string value = encode(positions);
    if (stored && stored->value == value) return;
    const WriteResult result = map->put(key_of(stream), value, stored ? stored->revision : kAbsent);
    if (result.outcome == WriteOutcome::kWon) return;
    if (result.outcome == WriteOutcome::kUnknown) throw RetriableError(result.cause);
  }
}

}  // namespace weir::kafka
