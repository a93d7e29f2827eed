#pragma once

#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

// Takes the TLS and SASL settings that it knows out of `given`, in Java's or librdkafka's spelling,
// and returns them in one form, with the content of their files in place of the paths. If they can
// change, they also say where they came from: see SecuritySource. Throws InputError that starts
// with `prefix`.
[[nodiscard]] Properties take_security_settings(Properties& given, std::string_view prefix);

// The same without their source. `files` gets the content of each file that was read.
[[nodiscard]] Properties translate_security_settings(Properties& given, std::string_view prefix,
                                                     Properties& files);

}  // namespace weir::kafka
