#pragma once

#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

// Client settings in Java's or librdkafka's spelling, checked, and under the latter's names. Those
// that mean nothing outside a JVM are left out, and an unknown one gets a warning. Throws
// InputError that names `prefix` and the key, never a value.
[[nodiscard]] Properties translate_client_settings(const Properties& java, std::string_view prefix);

}  // namespace weir::kafka
