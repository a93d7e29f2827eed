#include "weir/persisted_map.h"

#include <utility>

#include "framework/api/mutex.h"
#include "framework/api/watchers.h"
#include "weir/errors.h"

namespace weir {
namespace {

class MemoryMap final : public PersistedMap {
 public:
  std::optional<Stored> get(std::string_view key) const override {
    const MutexLock lock(mutex_);
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  std::map<std::string, Stored> scan(std::string_view prefix) const override {
    const MutexLock lock(mutex_);
    const auto first = values_.lower_bound(prefix);
    auto last = first;
    while (last != values_.end() && last->first.starts_with(prefix)) ++last;
    return {first, last};
  }

  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override {
    MutexLock lock(mutex_);
    const auto found = values_.find(key);
    if (expected != (found == values_.end() ? kAbsent : found->second.revision)) {
      return {.outcome = WriteOutcome::kLost};
    }
    const Revision revision = ++last_revision_;
    if (value) {
      values_[std::string(key)] = {std::string(*value), revision};
    } else if (found != values_.end()) {
      values_.erase(found);
    }
    lock.unlock();
    watchers_.notify(key);
    return {.outcome = WriteOutcome::kWon, .revision = revision};
  }

  void sync() override {}

  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override {
    return watch_keys(std::move(prefix), [call = std::move(changed)](auto) { call(); });
  }

  std::unique_ptr<Watch> watch_keys(std::string prefix, KeyChanged changed) override {
    return watchers_.add(std::move(prefix), std::move(changed));
  }

 private:
  mutable Mutex mutex_;
  std::map<std::string, Stored, std::less<>> values_ GUARDED_BY(mutex_);
  Revision last_revision_ GUARDED_BY(mutex_) = kAbsent;
  Watchers watchers_;
};

}  // namespace

std::vector<WriteResult> PersistedMap::put_all(std::span<const Write> writes) {
  std::vector<WriteResult> results;
  results.reserve(writes.size());
  for (const Write& write : writes) results.push_back(put(write.key, write.value, write.expected));
  return results;
}

std::unique_ptr<PersistedMap::Watch> PersistedMap::watch_keys(std::string prefix,
                                                              KeyChanged changed) {
  return watch(std::move(prefix), [call = std::move(changed)] { call(std::nullopt); });
}

void update(PersistedMap& map, std::string_view key, const Change& change) {
  for (;;) {
    const std::optional<Stored> current = map.get(key);
    const auto next = change(current ? std::optional(current->value) : std::nullopt);
    const WriteResult result = map.put(key, next, current ? current->revision : kAbsent);
    if (result.outcome == WriteOutcome::kWon) return;
    if (result.outcome == WriteOutcome::kUnknown) throw RetriableError(result.cause);
  }
}

std::unique_ptr<PersistedMap> make_memory_map() { return std::make_unique<MemoryMap>(); }

}  // namespace weir
