#pragma once

#include <string>
#include <string_view>

#include "framework/host/catalog.h"

namespace weir {

[[nodiscard]] bool is_help_flag(std::string_view word);

// "weir verify PLAN [FLAGS]"
[[nodiscard]] std::string usage(const Command& command);

// "-o, --output FILE"
[[nodiscard]] std::string flag_term(const Key& key);

[[nodiscard]] std::string command_help(const Command& command);

// Lists the commands whose first word is `group`, or all of them.
[[nodiscard]] std::string overview(const Catalog& catalog, std::string_view group = "");

}  // namespace weir
