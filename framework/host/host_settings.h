#pragma once

#include <string>
#include <vector>

#include "framework/host/catalog.h"
#include "framework/host/configured_plugins.h"

namespace weir {

// The settings without Brooklin's `brooklin.server.` prefix. Throws InputError for a key that is
// given both ways with different values.
[[nodiscard]] Properties native_settings(const Properties& given);

struct SettingsReview {
  std::vector<std::string> warnings;
  std::string notice;    // Names the keys that only Brooklin has a use for, if any.
  Properties effective;  // Given values and defaults, masked.
};

// Checks native settings against every declared row. Throws InputError for a bad value.
[[nodiscard]] SettingsReview review_settings(const Catalog& catalog,
                                             const ConfiguredPlugins& plugins,
                                             const Properties& settings);

}  // namespace weir
