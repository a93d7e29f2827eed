#pragma once

#include <string>
#include <vector>

#include "framework/host/json.h"

namespace weir {

// For a terminal, which would act on control characters in a user's or a broker's text.
[[nodiscard]] std::string cell(const Json& value);

using Table = std::vector<std::vector<std::string>>;  // The first row has the headings.
void print_table(const Table& table);

// The `groups` of a host's reply, after an empty line, if there are any.
void print_groups(const Json& groups);

}  // namespace weir
