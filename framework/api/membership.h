#pragma once

#include <string>
#include <vector>

namespace weir {

struct Member {
  std::string instance;
  std::string url;
};

// The live hosts of a cluster. Safe from any thread, and never blocks.
class Membership {
 public:
  virtual ~Membership() = default;
  [[nodiscard]] virtual const Member& self() const = 0;
  [[nodiscard]] virtual std::vector<Member> members() const = 0;
  [[nodiscard]] virtual bool leading() const = 0;
};

}  // namespace weir
