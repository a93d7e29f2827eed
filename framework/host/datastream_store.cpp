#include "framework/host/datastream_store.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "framework/api/store_upkeep.h"
#include "framework/host/datastream_json.h"
#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "weir/errors.h"
#include "weir/route.h"

namespace weir {
namespace {

constexpr int kVersion = 1;
constexpr Millis kCatchUpWait{1'000};

std::string encode(const StreamRecord& record) {
  return json_text({{"version", kVersion},
                    {"prepared", record.prepared},
                    {"datastream", datastream_to_json(record.stream)}});
}

StreamRecord decode(std::string_view name, const std::string& value) {
  std::string cause = "is damaged";
  try {
    const Json json = parse_json(value, name);
    const int version = json.at("version");
    if (version == kVersion) {
      StreamRecord record{datastream_from_json(json.at("datastream")), json.at("prepared")};
      Settings(record.stream.metadata).check({kStreamTasksKey, kCreatedKey, kTimeToLiveKey});
      if (record.stream.name == name) return record;
    } else if (version > kVersion) {
      cause = fmt::format("has format {}, from a newer weir; this one reads {}. Upgrade this host",
                          version, kVersion);
    }
  } catch (const std::exception& error) {
    cause = fmt::format("is damaged ({})", error.what());
  }
  throw HttpError(409,
                  fmt::format("The stored datastream '{}' {}. It is left as it is.", name, cause));
}

}  // namespace

DatastreamStore::DatastreamStore(std::shared_ptr<PersistedMap> map, std::string_view cluster)
    : map_(std::move(map)),
      cluster_(cluster),
      prefix_(fmt::format("datastreams/{}/", cluster)),
      index_(*map_, prefix_, [](std::string_view name, const std::string& value) {
        return decode(name, value).stream;
      }) {}

std::optional<StreamRecord> DatastreamStore::find(std::string_view name) const {
  const auto stored = map_->get(prefix_ + std::string(name));
  if (!stored) return std::nullopt;
  return decode(name, stored->value);
}

void DatastreamStore::change(std::string_view name, const Edit& edit) {
  if (const std::string lost = loss(); !lost.empty()) {
    throw RetriableError(fmt::format("'{}' cannot be changed: {}.", name, lost));
  }
  const std::string key = prefix_ + std::string(name);
  for (;;) {
    const auto stored = map_->get(key);
    const auto before = stored ? std::optional(decode(name, stored->value)) : std::nullopt;
    auto record = before;
    edit(record);
    if (record == before) return;
    const auto value = record ? std::optional(encode(*record)) : std::nullopt;
    const WriteResult result = map_->put(key, value, stored ? stored->revision : kAbsent);
    index_.invalidate(name);
    if (result.outcome == WriteOutcome::kWon) return;
    if (result.outcome == WriteOutcome::kUnknown) {
      throw RetriableError(fmt::format(
          "The change to '{}' is unconfirmed and may yet take effect: {}", name, result.cause));
    }
  }
}

void DatastreamStore::catch_up() {
  const Instant asked = system_clock().now();
  for (;;) {
    MutexLock lock(mutex_);
    if (!sync_.valid() || sync_.wait_for(Millis{0}) == std::future_status::ready) {
      if (sync_began_ >= asked) return;
      sync_began_ = system_clock().now();
      sync_ = std::async(std::launch::async, [map = map_] { (void)guarded([&] { map->sync(); }); });
    }
    const std::shared_future<void> sync = sync_;
    const Instant deadline = std::min(asked, sync_began_) + kCatchUpWait;
    lock.unlock();
    if (sync.wait_until(deadline) != std::future_status::ready) return;
  }
}

std::string DatastreamStore::loss() const {
  const auto* upkeep = dynamic_cast<const StoreUpkeep*>(map_.get());
  return upkeep != nullptr ? upkeep->loss() : "";
}

void DatastreamStore::drop_positions(std::string_view name) {
  // They count for no later datastream of the name, so a failure leaves only a dead value.
  for (const std::string& key : {positions_key(cluster_, name), audit_key(cluster_, name)}) {
    if (const auto stored = map_->get(key)) (void)map_->put(key, std::nullopt, stored->revision);
  }
}

std::string DatastreamStore::lease_key(std::string_view name) const {
  return fmt::format("task-leases/{}/{}", cluster_, name);
}

}  // namespace weir
