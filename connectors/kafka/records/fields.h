#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "weir/record.h"

// The numbers and byte strings inside a record batch.
namespace weir::kafka {

class BadBatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Every read throws BadBatch rather than pass the end.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes = {}) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::int64_t count) {
    if (static_cast<std::uint64_t>(count) > rest_.size()) overrun();
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  Bytes nullable(std::int64_t count) { return count == -1 ? Bytes() : take(count); }

  template <std::integral Number>
  Number fixed() {
    std::uint64_t value = 0;
    for (const char byte : take(sizeof(Number)))
      value = value << 8 | static_cast<std::uint8_t>(byte);
    return static_cast<Number>(value);
  }

  std::int64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const std::uint64_t byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((value >> 1) ^ (0 - (value & 1)));
    }
    overrun();
  }

 private:
  [[noreturn]] static void overrun() { throw BadBatch("a field runs past its end"); }

  std::string_view rest_;
};

// Returns the end of what it wrote.
template <std::integral Number>
char* put_fixed(char* out, Number value) {
  for (int shift = 8 * static_cast<int>(sizeof value) - 8; shift >= 0; shift -= 8) {
    *out++ = static_cast<char>(value >> shift);
  }
  return out;
}

// Any two timestamps have a difference, which may wrap as it does in Java.
[[nodiscard]] inline std::int64_t wrapping_sum(std::uint64_t first, std::uint64_t second) {
  return static_cast<std::int64_t>(first + second);
}
[[nodiscard]] inline std::int64_t wrapping_difference(std::uint64_t first, std::uint64_t second) {
  return static_cast<std::int64_t>(first - second);
}

}  // namespace weir::kafka
