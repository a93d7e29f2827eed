#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

inline constexpr std::size_t kMaxInputBytes = std::size_t{2} << 30;

// The bytes of a file, or of standard input for "-", with `spare` bytes of capacity after them.
// Throws InputError with the path and the cause, also above kMaxInputBytes.
[[nodiscard]] std::string read_file(const std::string& path, std::size_t spare = 0);

// Drops a byte order mark, and converts UTF-16 that has one to UTF-8. Other bytes stay as they are,
// so a reader must check the parts that it uses. Throws InputError, naming `source`, for malformed
// UTF-16 and for a zero byte.
[[nodiscard]] std::string decode_text(std::string bytes, std::string_view source);

// Writes the file whole or not at all; "-" is standard output.
void write_file(const std::string& path, std::string_view content);

}  // namespace weir
