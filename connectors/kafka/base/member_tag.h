#pragma once

#include <string>
#include <string_view>

#include "weir/datastream.h"

namespace weir::kafka {

// Which datastream a group member works for. Its client id carries this, so that two datastreams
// do not share a group's partitions unawares.
struct MemberTag {
  [[nodiscard]] static MemberTag of(const Datastream& stream);

  // Empty if the client id has none.
  [[nodiscard]] static MemberTag in(std::string_view client_id);

  // The client id of a member, given the one that the settings ask for.
  [[nodiscard]] std::string client_id(std::string_view asked) const;

  // Datastreams of different names may share a group that a person has named.
  [[nodiscard]] bool is_rival(const MemberTag& other, bool group_is_named) const;

  auto operator<=>(const MemberTag&) const = default;

  std::string created;
  std::string name_hash;
};

}  // namespace weir::kafka
