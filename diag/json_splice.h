#pragma once

#include <string>
#include <utility>
#include <vector>

// Joins values that are JSON text already. A connector's payload may have many megabytes, and to
// parse it only to write it again would hold up the server's thread.
namespace weir {

using JsonMembers = std::vector<std::pair<std::string, std::string>>;

[[nodiscard]] std::string splice_object(const JsonMembers& members);
[[nodiscard]] std::string splice_array(const std::vector<std::string>& items);

}  // namespace weir
