#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "framework/host/assignment.h"

namespace weir {

// Notices at once when the process of a host on another machine ends. It keeps a connection to
// each one's port: the kernel closes that when the process ends, and takes no new one. For a
// process that is only slow or stopped it does neither.
class PeerWatch {
 public:
  using Hosts = std::function<std::shared_ptr<const Assignment>()>;
  using Died = std::function<void(const Member&)>;

  // A host closes an idle one after 30 s, and a short fault of the network at that moment would
  // pass for its death.
  static constexpr Millis kRenewConnectionAfter{15'000};

  // Both functions are called from the watch's threads.
  PeerWatch(Member self, Hosts hosts, Died died, Millis renew_after = kRenewConnectionAfter);

 private:
  void run(const std::stop_token& stop) const;
  [[nodiscard]] bool is_watchable(const Member& host) const;

  const Member self_;
  const Hosts hosts_;
  const Died died_;
  const Millis renew_after_;
  std::jthread thread_;
};

}  // namespace weir
