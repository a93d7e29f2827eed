#pragma once

#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

// Takes the TLS and SASL settings that it knows out of `given`, in Java's or librdkafka's spelling,
// and returns them in one form: stores become PEM text, and a JAAS line a user name and password.
// Throws InputError that starts with `prefix`.
[[nodiscard]] Properties take_security_settings(Properties& given, std::string_view prefix);

}  // namespace weir::kafka
