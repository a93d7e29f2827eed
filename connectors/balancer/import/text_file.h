#pragma once

#include <cstddef>
#include <string>

#include "config/files.h"

namespace weir::balancer::input {

// How messages name a file: its path, or "standard input" for "-".
[[nodiscard]] std::string source_of(const std::string& path);

// A file or standard input, unpacked if it is gzip and then passed through decode_text(). Throws
// InputError that names the file, also if it has more than `max_bytes` when unpacked.
[[nodiscard]] std::string read_text_file(const std::string& path,
                                         std::size_t max_bytes = kMaxInputBytes);

}  // namespace weir::balancer::input
