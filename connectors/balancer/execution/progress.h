#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

enum class RunState {
  kRunning,
  kStalled,  // See `stalls`. It goes on by itself once the cause is gone.
  kCancelling,
  kDone,
  kCancelled,
};
inline constexpr std::array<std::string_view, 5> kRunStateNames{"running", "stalled", "cancelling",
                                                                "done", "cancelled"};
constexpr std::string_view name_of(RunState state) {
  return kRunStateNames[static_cast<std::size_t>(state)];
}

// Which execution this is, and who asked for it.
struct ExecutionLabel {
  std::string id;       // Unlike that of any other execution on the cluster.
  std::string plan_id;  // See plan_id().
  std::string cluster;
  std::int64_t started_at_ms = 0;
  bool rollback = false;
  std::string datastream;  // The balancer that published the plan; empty for a file.
  std::int64_t sequence = 0;
  bool operator==(const ExecutionLabel&) const = default;
};

enum class CopyDirection { kSend, kReceive };  // A copy between log directories is received.
inline constexpr std::array<std::string_view, 2> kDirectionNames{"send", "receive"};
constexpr std::string_view name_of(CopyDirection direction) {
  return kDirectionNames[static_cast<std::size_t>(direction)];
}

struct BrokerSide {
  BrokerId broker{};
  CopyDirection direction{};

  [[nodiscard]] BrokerSide opposite() const {
    const bool sends = direction == CopyDirection::kSend;
    return {broker, sends ? CopyDirection::kReceive : CopyDirection::kSend};
  }
  auto operator<=>(const BrokerSide&) const = default;
};

// A copy needs so many times its partition's writes to be sure to gain on them.
inline constexpr double kWritesMargin = 1.2;

// In bytes a second.
struct BrokerRate {
  BrokerSide side;
  std::int64_t copy = 0;
  std::int64_t writes = 0;  // To moving partitions, as far as Kafka counts them here.
  bool backed_off = false;  // It was lowered, and the cause has not gone.
  std::string why;          // Of its last change.

  [[nodiscard]] std::int64_t total() const {
    return std::max(copy + writes,
                    static_cast<std::int64_t>(kWritesMargin * static_cast<double>(writes)));
  }
  bool operator==(const BrokerRate&) const = default;
};

// How an execution stands. Its size does not depend on the plan's.
struct Progress {
  ExecutionLabel label;
  RunState state = RunState::kRunning;
  std::int64_t updated_at_ms = 0;
  std::int64_t throttle = 0;  // Bytes a second; the ceiling of an automatic one.

  // Entries. The five after the first add up to it.
  std::int64_t entries = 0;
  std::int64_t waiting = 0;
  std::int64_t moving = 0;
  std::int64_t done = 0;
  std::int64_t skipped = 0;  // Also those whose leader did not follow. Any means exit status 3.
  std::int64_t cancelled = 0;

  std::int64_t bytes_total = 0;  // Less the entries that were skipped or cancelled.
  std::int64_t bytes_copied = 0;
  std::optional<std::int64_t> time_left_ms;  // None while it is stalled or cancelling.

  // Sentences, at most 20 of each.
  std::vector<std::string> stalls;    // What has stalled, and the likely cause.
  std::vector<std::string> warnings;  // Such as a hold for min ISR.

  // After the end: brokers that still have weir's throttles, as they were down or refused, or a
  // lost execution's move still needs them. Running the execution again, or the next one, restores
  // them.
  BrokerList throttles_left;

  bool window_closed = false;  // That, and no person, has cancelled its waiting entries.
  bool auto_throttle = false;
  std::vector<BrokerRate> rates;  // Of brokers that copy, unless theirs is just a fixed throttle.

  [[nodiscard]] bool ended() const {
    return state == RunState::kDone || state == RunState::kCancelled;
  }
  bool operator==(const Progress&) const = default;
};

// Something to tell once, as it happens.
struct Notice {
  enum class Kind { kSkipped, kStalled, kWarning, kThrottle };
  Kind kind{};
  std::string text;  // A sentence that names the partition or broker.
};

}  // namespace weir::balancer
