#include "weir/clock.h"

namespace weir {
namespace {

class SystemClock final : public Clock {
 public:
  Instant now() const override { return std::chrono::steady_clock::now(); }

  std::int64_t epoch_ms() const override {
    const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<Millis>(since_epoch).count();
  }
};

}  // namespace

const Clock& system_clock() {
  // Never destroyed: a task that hangs may outlive main().
  static const auto* const clock = new SystemClock;
  return *clock;
}

}  // namespace weir
