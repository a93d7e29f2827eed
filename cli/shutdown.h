#pragma once

#include <future>

#include "weir/units.h"

namespace weir {

// From here on SIGINT and SIGTERM exit with status 0 at once; for while there is nothing to save.
void exit_on_signal();

// From here on the first such signal is only noted, and a second SIGINT exits with status 1.
void catch_signals();

// Whether a signal has been noted, after waiting that long for one.
[[nodiscard]] bool await_signal(Millis timeout);

// Ends the process unless it is destroyed in time, since a thread that hangs in a plugin can be
// neither joined nor killed. The status is 0 if a signal asked for the end.
class ExitDeadline {
 public:
  explicit ExitDeadline(Millis time);
  ~ExitDeadline();

 private:
  std::promise<void> met_;
  std::future<void> watcher_;
};

}  // namespace weir
