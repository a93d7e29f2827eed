#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/clock.h"
#include "weir/datastream.h"

namespace weir {

class Lease;

// What a task last said of itself. Routes read these and never call a task, so a blocked task
// cannot block them. A connector derives from it to serve its own queries.
struct TaskStatus {
  virtual ~TaskStatus() = default;

  bool healthy = true;
  std::optional<std::int64_t> lag;  // In records.
  std::string last_error;
  std::vector<std::int32_t> partitions;  // For /health, as is the checkpoint.
  std::string checkpoint;
  std::optional<Millis> lag_time;  // How long its oldest undelivered record has waited.
};

// The host's side of one task; it outlives the task.
class TaskContext {
 public:
  virtual ~TaskContext() = default;

  [[nodiscard]] virtual const std::string& task_name() const = 0;

  // The lease that the host keeps for a singleton; null for other tasks.
  [[nodiscard]] virtual const Lease* lease() const = 0;

  // Safe from any thread.
  virtual void publish(std::shared_ptr<const TaskStatus> status) = 0;

  // From any thread: has the task stepped soon, whatever its next_step() said. It never calls the
  // task itself, so the caller may hold its own locks.
  virtual void request_step() {}
};

// A share of a datastream's work. It is made, called and destroyed on a thread of its own, except
// for wake(); a cooperative connector's tasks share a pool instead, and get one call at a time. An
// exception ends the task, and the host starts a new one after a back-off.
class Task {
 public:
  virtual ~Task() = default;

  // Does a bounded amount of work. With none to do it should wait, until wake() at the latest, or
  // else leave the waiting to the host through next_step().
  virtual void step(Instant now) = 0;

  // Asked after each other call. The host steps the task at that time, or after request_step(),
  // and sometimes sooner.
  [[nodiscard]] virtual Instant next_step() const { return Instant::min(); }

  // From any thread: makes the current step, or the next, return soon.
  virtual void wake() = 0;

  // The datastream's metadata changed. Returns false to be replaced by a new task instead.
  [[nodiscard]] virtual bool update(const Datastream& stream) = 0;

  // On an orderly end: commit and leave, by the deadline. A task that must not block only begins
  // to, and is stepped until it has stopped(), for up to a second past the deadline.
  virtual void stop(Instant deadline) = 0;
  [[nodiscard]] virtual bool stopped() const { return true; }
};

}  // namespace weir
