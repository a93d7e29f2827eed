#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/consumer/coordinator.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {

// The start of every member's client id, by which weir knows its own.
inline constexpr std::string_view kMemberClientPrefix = "weir";

struct RebalanceEvent {
  enum class Kind { kAssigned, kRevoked, kLost, kFailure };

  Kind kind = Kind::kFailure;
  std::vector<TopicPartition> partitions;  // For kAssigned: all that this member now has.
  std::string cause;
};

// A member of a consumer group, by Kafka's classic protocol with eager rebalances. It never waits.
// Heartbeats go from the I/O threads, so an owner that is busy keeps its place, until it has not
// polled for max.poll.interval.ms. One thread at a time.
class GroupMember {
 public:
  // `wake` is called from any thread when poll() or has_left() has something new.
  GroupMember(std::shared_ptr<Coordinator> coordinator, std::function<void()> wake);
  ~GroupMember();

  // Joins, or joins again if anything has changed. With no topics it leaves the group.
  void subscribe(wire::Subscription topics);

  // After kRevoked or kLost the member waits for release().
  [[nodiscard]] std::optional<RebalanceEvent> poll();
  void release();

  // For good, whatever it has been assigned.
  void leave();
  [[nodiscard]] bool has_left() const;

  // For a commit. One that has never subscribed commits from outside the group.
  [[nodiscard]] wire::MemberIdentity identity() const;
  [[nodiscard]] Millis session_timeout() const;

 private:
  class State;
  const std::shared_ptr<State> state_;
};

}  // namespace weir::kafka
