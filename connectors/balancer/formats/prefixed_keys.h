#pragma once

#include <string_view>

#include "weir/settings.h"

// Rows that a datastream's metadata spells with a prefix, and that a connector's settings give
// defaults for under the same names.
namespace weir::balancer {

// The rows as "balancer.tolerance", ...
[[nodiscard]] Keys with_prefix(std::string_view prefix, Keys rows);

// The metadata over the defaults, checked. Throws InputError that names the key, for an unknown one
// too.
[[nodiscard]] Settings read_prefixed(std::string_view prefix, const Keys& rows,
                                     const Properties& defaults, const Properties& metadata);

// The entries of a connector's settings that have the prefix, checked.
[[nodiscard]] Properties prefixed_defaults(std::string_view prefix, const Keys& rows,
                                           const Settings& connector_settings);

}  // namespace weir::balancer
