#include "framework/host/chores.h"

#include <fmt/core.h>

#include <utility>

#include "framework/host/guard.h"
#include "framework/host/life_cycle.h"
#include "weir/log.h"

namespace weir {

void Chores::ensure(const Datastream& stream, Instant now, std::function<void()> work) {
  Chore& chore = chores_[{stream.name, stream.status}];
  chore.wanted = true;
  if (chore.outcome.valid() || !chore.back_off.due(now)) return;
  std::promise<Outcome> promise;
  chore.outcome = promise.get_future();
  chore.thread = std::async(std::launch::async | std::launch::deferred,
                            [this, run = std::move(work), done = std::move(promise)]() mutable {
                              done.set_value(guarded(run));
                              wake_();
                            });
  // With no thread to be had, it runs here.
  if (chore.thread.wait_for(Millis{0}) == std::future_status::deferred) chore.thread.wait();
}

bool Chores::collect(Instant now) {
  bool succeeded = false;
  for (auto& [key, chore] : chores_) {
    if (!chore.outcome.valid() || chore.outcome.wait_for(Millis{0}) != std::future_status::ready) {
      continue;
    }
    const Outcome error = chore.outcome.get();
    if (!error) {
      succeeded = true;
      chore.wanted = false;
      continue;
    }
    chore.back_off.fail(now, retry_interval_);
    if (std::exchange(chore.failure, *error) != *error) {
      log::error(fmt::format("datastream {} stays {} until this passes: {}", key.first,
                             status_name(key.second), *error));
    }
  }
  std::erase_if(chores_, [](const auto& entry) {
    return !entry.second.wanted && !entry.second.outcome.valid();
  });
  for (auto& entry : chores_) entry.second.wanted = false;
  return succeeded;
}

std::string Chores::failure(const Datastream& stream) const {
  const auto found = chores_.find({stream.name, stream.status});
  return found == chores_.end() ? "" : found->second.failure;
}

}  // namespace weir
