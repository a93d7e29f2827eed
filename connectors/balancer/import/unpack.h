#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "config/files.h"

namespace weir::balancer::input {

// A file's bytes as UTF-8 text: unpacks gzip, up to `max_bytes`, and converts UTF-16. Plain text
// is not copied. Throws InputError that names `source`.
[[nodiscard]] std::string unpack_text(std::string bytes, std::string_view source,
                                      std::size_t max_bytes = kMaxInputBytes);

}  // namespace weir::balancer::input
