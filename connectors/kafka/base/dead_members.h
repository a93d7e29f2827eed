#pragma once

#include <memory>
#include <string>

#include "connectors/kafka/consumer/coordinator.h"
#include "connectors/kafka/net/inbox.h"
#include "framework/api/dead_hosts.h"
#include "weir/context.h"

namespace weir::kafka {

// How the client ids of this host's group members end. Empty outside a host.
[[nodiscard]] std::string host_tag(Context& context);

// Takes the members of dead hosts out of a task's group, which would otherwise wait for their
// sessions to end. It never waits. One thread at a time.
class DeadMembers {
 public:
  // `wake` is called from any thread when poll() should be.
  DeadMembers(Context& context, std::shared_ptr<Coordinator> coordinator,
              std::function<void()> wake);

  // For a task that is in its group, or on its way there.
  void poll();

 private:
  void take_members(const wire::Reply& reply);
  void look_again();

  HostContext* const host_;
  const std::string own_tag_;
  const std::shared_ptr<Coordinator> coordinator_;
  Inbox inbox_;
  std::uint64_t additions_ = 0;  // Of dead hosts, as of the last look.
  bool due_ = false;
  bool busy_ = false;
  Millis backoff_{};
};

}  // namespace weir::kafka
