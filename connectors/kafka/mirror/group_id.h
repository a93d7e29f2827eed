#pragma once

#include <string>
#include <string_view>

#include "weir/datastream.h"

// The consumer groups of copying datastreams that name none.
namespace weir::kafka {

// No application has it, nor a mirror of the same name elsewhere. `destination` tells its cluster
// from others.
[[nodiscard]] std::string mirror_group_id(const Datastream& stream, std::string_view hosts,
                                          std::string_view destination);

// Brooklin's. The source must be in canonical form.
[[nodiscard]] std::string topic_group_id(const Datastream& stream);
[[nodiscard]] std::string hashed_group_id(const Datastream& stream, std::string_view hosts);

// Whether its group.id is a person's choice, or Brooklin's, rather than weir's.
[[nodiscard]] bool names_its_group(const Datastream& stream, bool mirror);

}  // namespace weir::kafka
