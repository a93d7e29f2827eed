#pragma once

#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

// Takes the TLS and SASL settings that it knows out of `given`, in Java's or librdkafka's spelling,
// and returns them in the one form that both librdkafka and the admin client use: stores become PEM
// text, and a JAAS line a user name and password. Throws InputError that starts with `prefix`.
// With `chain_as_file`, a certificate that has intermediates is given as a path instead of as text.
[[nodiscard]] Properties take_security_settings(Properties& given, std::string_view prefix,
                                                bool chain_as_file);

}  // namespace weir::kafka
