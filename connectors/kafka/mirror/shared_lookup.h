#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/kafka/net/cluster_client.h"

namespace weir::kafka {

// How old an answer may be.
struct Freshness {
  Instant since;    // It must have been asked for at this time or later.
  Millis period{};  // The caller will be back at each multiple of this, if it is not 0.
  std::stop_token stop;
};

// Lets the datastreams of one cluster ask about their topics in one request. Whoever needs an
// answer first also asks for all that others will need by now, and those then find theirs waiting.
// Safe from any thread.
template <typename Value>
class SharedLookup {
 public:
  using Values = std::map<std::string, std::shared_ptr<const Value>>;
  using Request = std::function<std::map<std::string, Value>(const std::vector<std::string>& keys)>;

  explicit SharedLookup(const Clock& clock) : clock_(clock) {}

  // Has the next request include this key, for a caller that is still in the queue.
  void announce(const std::string& key) {
    const MutexLock lock(mutex_);
    Entry& entry = entries_[key];
    entry.used_at = entry.needed_since = clock_.now();
  }

  // Blocks. A key that `request` leaves out has a default Value. It throws what a request threw
  // that ended after `since`, so that a dead cluster costs its callers one timeout in all.
  [[nodiscard]] Values get(const std::vector<std::string>& keys, const Freshness& freshness,
                           const Request& request) {
    MutexLock lock(mutex_);
    for (;;) {
      Values values;
      for (const std::string& key : keys) {
        Entry& entry = entries_[key];
        entry.used_at = clock_.now();
        entry.needed_since = std::max(entry.needed_since, freshness.since);
        entry.period = freshness.period;
        if (entry.value && entry.asked_at >= freshness.since) values[key] = entry.value;
      }
      if (std::ranges::all_of(keys, [&](const auto& key) { return values.contains(key); })) {
        return values;
      }
      if (failure_ && failed_at_ >= freshness.since) std::rethrow_exception(failure_);
      if (freshness.stop.stop_requested()) throw RetriableError("the look-up was cancelled.");
      if (requesting_) {
        ended_.wait(lock, freshness.stop, [&]() REQUIRES(mutex_) { return !requesting_; });
        continue;
      }
      requesting_ = true;
      const Instant asked_at = clock_.now();
      const std::vector<std::string> due = due_keys(asked_at);
      lock.unlock();
      std::map<std::string, Value> found;
      std::exception_ptr failure;
      try {
        found = request(due);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      lock.lock();
      requesting_ = false;
      ended_.notify_all();
      if (failure && freshness.stop.stop_requested()) std::rethrow_exception(failure);
      failure_ = failure;
      failed_at_ = clock_.now();
      if (failure) std::rethrow_exception(failure);
      for (const std::string& key : due) {
        entries_[key].value = std::make_shared<Value>(std::move(found[key]));
        entries_[key].asked_at = asked_at;
      }
    }
  }

 private:
  struct Entry {
    std::shared_ptr<const Value> value;
    Instant asked_at;
    Instant needed_since;
    Instant used_at;
    Millis period{};
  };

  std::vector<std::string> due_keys(Instant now) REQUIRES(mutex_) {
    std::erase_if(entries_, [&](const auto& each) {
      return now - each.second.used_at > 2 * each.second.period + std::chrono::seconds{10};
    });
    std::vector<std::string> keys;
    for (const auto& [key, entry] : entries_) {
      const bool periodic =
          entry.period > Millis{0} && wire::next_multiple(entry.asked_at, entry.period) <= now;
      if (!entry.value || entry.asked_at < entry.needed_since || periodic) keys.push_back(key);
    }
    return keys;
  }

  const Clock& clock_;
  Mutex mutex_;
  std::condition_variable_any ended_;
  std::map<std::string, Entry> entries_ GUARDED_BY(mutex_);
  bool requesting_ GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
  Instant failed_at_ GUARDED_BY(mutex_);
};

}  // namespace weir::kafka
