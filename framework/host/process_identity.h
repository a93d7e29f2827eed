#pragma once

#include <string>

#include "framework/host/assignment.h"

namespace weir {

[[nodiscard]] std::string machine_name();

// This process as a member with a new instance name, and as yet no URL or connectors.
[[nodiscard]] Member this_process();

// Whether `other` is known to be a process of this machine that has ended.
[[nodiscard]] bool has_exited(const Member& other, const Member& self);

// Whether `other` was a host on this machine that has ended: its process is gone, or `self` has
// its address. Its work need not wait until the group misses it.
[[nodiscard]] bool is_predecessor(const Member& other, const Member& self);

}  // namespace weir
