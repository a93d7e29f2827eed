#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir {

using Millis = std::chrono::milliseconds;

// Each parser throws InputError with the accepted forms; the caller adds which setting it was.
[[nodiscard]] std::int64_t parse_size(std::string_view text);  // 500GiB, 2TB
[[nodiscard]] std::int64_t parse_rate(std::string_view text);  // 50MiB/s
[[nodiscard]] Millis parse_duration(std::string_view text);    // 250ms, 10m, 14d
[[nodiscard]] double parse_fraction(std::string_view text);    // 0.05, 5%

[[nodiscard]] std::string format_size(double bytes);         // 1.5 GiB
[[nodiscard]] std::string format_duration(Millis duration);  // 2h 05m

}  // namespace weir
