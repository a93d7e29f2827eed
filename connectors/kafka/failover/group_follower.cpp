#include "connectors/kafka/failover/group_follower.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/failover/group_sync.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// Just under the second at which an idle task looks again.
constexpr Millis kRoundInterval{800};
constexpr Millis kLongestRoundInterval{5000};

// A new datastream has its maps, and a coordinator has moved, well within this.
constexpr Millis kPassingTrouble{5000};

HandlerStatus status_of(bool healthy, std::string text) {
  HandlerStatus status;
  status.healthy = healthy;
  status.last_error = std::move(text);
  return status;
}

HandlerStatus summarise(const GroupDecisions& decisions) {
  if (decisions.empty()) {
    return status_of(true, fmt::format("{} selects no group that has offsets on these topics, and "
                                       "that weir may describe",
                                       kFollowedGroups.name));
  }
  const GroupDecisions::value_type* shown = nullptr;
  std::int64_t count = 0;
  for (const auto& entry : decisions) {
    if (entry.second.group.state != GroupState::kLeftAlone) continue;
    ++count;
    if (shown == nullptr || entry.second.faulty > shown->second.faulty) shown = &entry;
  }
  if (shown == nullptr) return {};
  return status_of(
      !shown->second.faulty,
      fmt::format("group {} is left alone{}: {}", shown->first,
                  count > 1 ? fmt::format(" (and {})", count_of(count - 1, "more group")) : "",
                  shown->second.group.reason));
}

}  // namespace

struct GroupFollower::State {
  explicit State(CopiedStream stream) : copied(std::move(stream)) {}

  HandlerStatus follow() {
    const std::shared_ptr<PersistedMap> store = copied.maps->content();
    if (may_be_promoted && load_copies(copied, *store, admin).any_promoted()) return {};
    may_be_promoted = true;
    // The groups come first, or one that keeps up would always seem to be ahead of the copy.
    const GroupViews groups = read_source_groups(copied, *store, source, false);
    const Copies copies = load_copies(copied, *store, admin);
    if (copies.any_promoted()) return {};
    may_be_promoted = false;
    const GroupDecisions decisions =
        sync_groups(copied, *store, copies, destination,
                    {&groups, positions_of(last_seen_ends(*store, copied.keys))});
    if (!decisions.empty() && copies.partitions.empty()) {
      throw RetriableError(decisions.begin()->second.group.reason);
    }
    return summarise(decisions);
  }

  Millis run() {
    const Instant began = system_clock().now();
    HandlerStatus found;
    try {
      found = follow();
    } catch (const std::exception& error) {
      found = status_of(false, fmt::format("consumer groups do not follow: {}", error.what()));
    }
    const Instant ended = system_clock().now();
    const MutexLock lock(mutex);
    failing_since = found.healthy ? std::nullopt : std::optional(failing_since.value_or(began));
    if (!ending && (found.healthy || ended - *failing_since >= kPassingTrouble)) {
      if (!found.last_error.empty() && found.last_error != status.last_error) {
        log::warning(fmt::format("datastream {}: {}", copied.stream.name, found.last_error));
      }
      status = found;
    }
    // Thousands of groups must not keep the brokers busy.
    return std::clamp(std::chrono::ceil<Millis>(ended - began), kRoundInterval,
                      kLongestRoundInterval);
  }

  const CopiedStream copied;
  Admin admin{copied.destination};
  GroupClient source{copied.source};
  GroupClient destination{copied.destination};
  bool may_be_promoted = true;  // Then the source, which may be gone, is not asked first.

  Mutex mutex;
  HandlerStatus status GUARDED_BY(mutex);
  std::optional<Instant> failing_since GUARDED_BY(mutex);
  bool ending GUARDED_BY(mutex) = false;
};

GroupFollower::GroupFollower(const CopiedStream& copied)
    : state_(std::make_shared<State>(copied)),
      job_(fmt::format("groups from {} to {}", copied.source.address(),
                       copied.destination.address())) {}

GroupFollower::~GroupFollower() {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  state.ending = true;
  state.admin.cancel();
  state.source.cancel();
  state.destination.cancel();
}

void GroupFollower::tick(Instant now) {
  if (job_.is_due(now)) job_.start([state = state_] { return state->run(); });
}

HandlerStatus GroupFollower::status() const {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  return state.status;
}

}  // namespace weir::kafka
