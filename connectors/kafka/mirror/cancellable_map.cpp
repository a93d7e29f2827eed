#include "connectors/kafka/mirror/cancellable_map.h"

#include <condition_variable>

#include "connectors/kafka/net/workers.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

class CancellableMap final : public PersistedMap {
 public:
  CancellableMap(std::shared_ptr<MapStore> store, std::string queue, std::stop_token stop)
      : queue_(std::move(queue)),
        stop_(std::move(stop)),
        map_(await([store = std::move(store)] { return store->content(); })) {}

  std::optional<Stored> get(std::string_view key) const override { return map_->get(key); }
  std::map<std::string, Stored> scan(std::string_view prefix) const override {
    return map_->scan(prefix);
  }
  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override {
    return map_->watch(std::move(prefix), std::move(changed));
  }

  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override {
    const Write write{std::string(key), std::optional<std::string>(value), expected};
    return put_all({&write, 1}).front();
  }
  std::vector<WriteResult> put_all(std::span<const Write> writes) override {
    return await([map = map_, kept = std::vector(writes.begin(), writes.end())] {
      return map->put_all(kept);
    });
  }
  void sync() override {
    await([map = map_] {
      map->sync();
      return true;
    });
  }

 private:
  template <typename Value>
  struct Outcome {
    Mutex mutex;
    std::condition_variable_any ended;
    std::optional<Value> value GUARDED_BY(mutex);
    std::string cause GUARDED_BY(mutex);
    std::optional<bool> retriable GUARDED_BY(mutex);  // Set by a failure.
  };

  // The call may outlive this object.
  template <typename Call>
  std::invoke_result_t<Call> await(Call call) const {
    const auto outcome = std::make_shared<Outcome<std::invoke_result_t<Call>>>();
    run_on_worker(queue_, [outcome, call = std::move(call), stop = stop_] {
      if (stop.stop_requested()) return;
      try {
        auto value = call();
        const MutexLock lock(outcome->mutex);
        outcome->value = std::move(value);
      } catch (const std::exception& error) {
        const MutexLock lock(outcome->mutex);
        outcome->cause = error.what();
        outcome->retriable = dynamic_cast<const RetriableError*>(&error) != nullptr;
      }
      outcome->ended.notify_all();
    });
    MutexLock lock(outcome->mutex);
    if (!outcome->ended.wait(lock, stop_, [&]() REQUIRES(outcome->mutex) {
          return outcome->value || outcome->retriable;
        })) {
      throw RetriableError("the wait for the map topic was cancelled.");
    }
    if (outcome->value) return std::move(*outcome->value);
    if (outcome->retriable == true) throw RetriableError(outcome->cause);
    throw std::runtime_error(outcome->cause);
  }

  const std::string queue_;
  const std::stop_token stop_;
  const std::shared_ptr<PersistedMap> map_;
};

}  // namespace

std::shared_ptr<PersistedMap> cancellable_content(std::shared_ptr<MapStore> store,
                                                  std::string queue, std::stop_token stop) {
  return std::make_shared<CancellableMap>(std::move(store), std::move(queue), std::move(stop));
}

}  // namespace weir::kafka
