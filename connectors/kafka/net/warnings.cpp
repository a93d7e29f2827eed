#include "connectors/kafka/net/warnings.h"

#include <map>

#include "config/text.h"
#include "framework/api/mutex.h"
#include "weir/clock.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// Each client retries each broker every second, so an outage would fill the log. Lines that differ
// only in their numbers count as one.
class RecentWarnings {
 public:
  bool add(std::string line) {
    constexpr std::size_t kMostInAMinute = 100;
    std::erase_if(line, is_digit);
    const Instant now = system_clock().now();
    const MutexLock lock(mutex_);
    std::erase_if(logged_,
                  [&](const auto& entry) { return now - entry.second > std::chrono::minutes{1}; });
    return logged_.size() < kMostInAMinute && logged_.emplace(std::move(line), now).second;
  }

 private:
  Mutex mutex_;
  std::map<std::string, Instant> logged_ GUARDED_BY(mutex_);
};

}  // namespace

void warn_rate_limited(const std::string& line) {
  static RecentWarnings recent;
  log::write(recent.add(line) ? log::Level::kWarning : log::Level::kDebug, line);
}

}  // namespace weir::kafka
