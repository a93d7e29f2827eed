#pragma once

#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>

#include "framework/host/back_off.h"
#include "weir/datastream.h"

namespace weir {

// The steps that take a datastream out of a status. They wait on plugins and on the store, so each
// has a thread and one that hangs holds up no other. Used from one thread; the destructor waits.
class Chores {
 public:
  // `wake` is called from a chore's thread when it has ended.
  Chores(Millis retry_interval, std::function<void()> wake)
      : retry_interval_(retry_interval), wake_(std::move(wake)) {}

  // Starts `work`, unless this stream's chore for its status is under way or backing off.
  void ensure(const Datastream& stream, Instant now, std::function<void()> work);

  // Collects the chores that ended, and drops those that nobody has ensured since the last call.
  // Returns whether any succeeded.
  bool collect(Instant now);

  // Why the stream's chore last failed; empty if it has not.
  [[nodiscard]] std::string failure(const Datastream& stream) const;

 private:
  using Outcome = std::optional<std::string>;
  struct Chore {
    std::future<void> thread;
    std::future<Outcome> outcome;  // Valid while it runs.
    BackOff back_off;
    std::string failure;
    bool wanted = true;
  };

  const Millis retry_interval_;
  const std::function<void()> wake_;
  std::map<std::pair<std::string, DatastreamStatus>, Chore> chores_;
};

}  // namespace weir
