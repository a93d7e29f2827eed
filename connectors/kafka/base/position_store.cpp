#include "connectors/kafka/base/position_store.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "framework/api/state_keys.h"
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

std::string PositionStore::key_of(const std::string& stream) const {
  return positions_key(context_.cluster_name(), stream);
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

PositionStore::~PositionStore() {
  MutexLock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&]() REQUIRES(mutex_) { return !writing_; });
}

void PositionStore::save(const std::string& stream, StoredPositions positions,
                         std::set<std::string> topics) {
  MutexLock lock(mutex_);
  Unsaved& unsaved = unsaved_[stream];
  if (unsaved.positions.reader == positions.reader) {
    positions.offsets.merge(unsaved.positions.offsets);
  }
  unsaved = {std::move(positions), std::move(topics), unsaved.version + 1};
  if (std::exchange(writing_, true)) return;
  lock.unlock();
  run_later_([this] { write_all(); });
}

void PositionStore::when_saved(const std::string& stream, std::function<void()> saved) {
  const MutexLock lock(mutex_);
  if (!unsaved_.contains(stream)) return saved();
  waiting_.emplace(stream, std::move(saved));
}

void PositionStore::write_all() {
  MutexLock lock(mutex_);
  while (!unsaved_.empty() && !stopping_) {
    Batch batch = unsaved_;
    lock.unlock();
    const bool reached = write(batch);
    lock.lock();
    for (const auto& [stream, written] : batch) {
      if (unsaved_.at(stream).version != written.version) continue;
      unsaved_.erase(stream);
      while (const auto waiter = waiting_.extract(stream)) waiter.mapped()();
    }
    if (!reached) changed_.wait_for(lock, 1s, [&]() REQUIRES(mutex_) { return stopping_; });
  }
  writing_ = false;
  changed_.notify_all();
}

// Takes out of the batch what must be tried again. Returns false if the store did not answer.
bool PositionStore::write(Batch& batch) {
  std::vector<std::string> streams;
  std::vector<WriteResult> results;
  try {
    const std::shared_ptr<PersistedMap> map = context_.store("", StoreAccess::kReadWrite);
    std::vector<Write> writes;
    for (const auto& [stream, unsaved] : batch) {
      try {
        std::optional<Write> next = next_write(*map, stream, unsaved);
        if (!next) continue;
        writes.push_back(std::move(*next));
        streams.push_back(stream);
      } catch (const std::runtime_error& error) {
        warn(stream, error.what());  // What is stored cannot be read, so it is left alone.
      }
    }
    results = map->put_all(writes);
  } catch (const std::exception& error) {
    warn(batch.begin()->first, error.what());
    batch.clear();
    return false;
  }
  bool reached = true;
  for (std::size_t index = 0; index < streams.size(); ++index) {
    if (results[index].outcome == WriteOutcome::kWon) continue;
    batch.erase(streams[index]);
    if (results[index].outcome == WriteOutcome::kLost) continue;
    warn(streams[index], results[index].cause);
    reached = false;
  }
  if (reached && !streams.empty()) last_failure_.clear();
  return reached;
}

std::optional<Write> PositionStore::next_write(const PersistedMap& map, const std::string& stream,
                                               const Unsaved& unsaved) const {
  const std::optional<Stored> stored = map.get(key_of(stream));
  StoredPositions positions = unsaved.positions;
  if (stored) {
    StoredPositions before = decode_positions(stored->value);
    if (before.reader == positions.reader) positions.offsets.merge(before.offsets);
  }
  drop_deleted(positions.offsets, unsaved.topics);
  std::string value = encode(positions);
  if (stored && stored->value == value) return std::nullopt;
  return Write{key_of(stream), std::move(value), stored ? stored->revision : kAbsent};
}

void PositionStore::warn(const std::string& stream, const std::string& cause) {
  if (std::exchange(last_failure_, cause) == cause) return;
  log::warning(
      fmt::format("datastream {}: cannot keep its offsets in the state topic: {}", stream, cause));
}

}  // namespace weir::kafka
