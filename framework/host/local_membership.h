#pragma once

#include <utility>

#include "framework/api/membership.h"

namespace weir {

// A cluster of one.
class LocalMembership final : public Membership {
 public:
  explicit LocalMembership(Member self) : self_(std::move(self)) {}

  [[nodiscard]] const Member& self() const override { return self_; }
  [[nodiscard]] std::vector<Member> members() const override { return {self_}; }
  [[nodiscard]] bool leading() const override { return true; }

 private:
  Member self_;
};

}  // namespace weir
