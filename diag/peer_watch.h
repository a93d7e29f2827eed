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

  // Both are called from the watch's threads.
  PeerWatch(Member self, Hosts hosts, Died died);

 private:
  void run(const std::stop_token& stop) const;
  [[nodiscard]] bool is_watchable(const Member& host) const;

  const Member self_;
  const Hosts hosts_;
  const Died died_;
  std::jthread thread_;
};

}  // namespace weir
