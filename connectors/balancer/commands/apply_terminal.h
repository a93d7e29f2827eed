#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "connectors/balancer/execution/progress.h"
#include "weir/clock.h"

// The terminal during `weir apply`. No write throws, since a run must outlast its reader.
namespace weir::balancer {

// While it exists, the first SIGINT, SIGTERM or SIGHUP calls `stop` on another thread, and a second
// SIGINT ends the process. One at a time.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> stop);
  ~StopSignals();

  [[nodiscard]] static bool seen();
  static void wait(Millis time);  // Less, once one is seen.

 private:
  std::thread watcher_;
};

// On standard error: a bar that is redrawn on a terminal, and otherwise a line now and then.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const Clock& clock);
  ~ProgressDisplay() { erase(); }

  void show(const Progress& progress);
  void say(std::string_view line);
  void erase();

 private:
  const Clock& clock_;
  const bool draws_bar_;
  bool drawn_ = false;
  std::optional<Instant> last_line_at_;
  std::string last_line_;
};

}  // namespace weir::balancer
