#pragma once

#include <string>
#include <vector>

namespace weir {

// One host's place among the live hosts of a cluster. It leaves when destroyed.
class Membership {
 public:
  struct View {
    bool joined = false;

    // The instances of all members, as of a moment ago. Only the one member that leads has them,
    // and only while they are fresh, since it gives away the work of any host that is missing.
    std::vector<std::string> members;

    std::string trouble;  // Why it cannot join or lead; empty if nothing is known to be wrong.
  };

  virtual ~Membership() = default;

  // Safe from any thread, and never blocks.
  [[nodiscard]] virtual View view() const = 0;
};

}  // namespace weir
