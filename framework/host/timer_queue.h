#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "weir/clock.h"

namespace weir {

// At most one time for each key, so that a loop visits only what is due. Not thread-safe.
template <typename Key>
class TimerQueue {
 public:
  // Replaces the key's time. Instant::max() removes it.
  void set(const Key& key, Instant time) {
    if (const auto found = times_.find(key); found != times_.end()) {
      order_.erase({found->second, key});
      times_.erase(found);
    }
    if (time == Instant::max()) return;
    times_.emplace(key, time);
    order_.emplace(time, key);
  }

  [[nodiscard]] std::vector<Key> take_due(Instant now) {
    std::vector<Key> due;
    while (!order_.empty() && order_.begin()->first <= now) {
      due.push_back(std::move(order_.extract(order_.begin()).value().second));
      times_.erase(due.back());
    }
    return due;
  }

 private:
  std::map<Key, Instant> times_;
  std::set<std::pair<Instant, Key>> order_;
};

}  // namespace weir
