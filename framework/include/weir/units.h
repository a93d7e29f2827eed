#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir {

using Millis = std::chrono::milliseconds;

[[nodiscard]] std::string format_size(double bytes);         // 1.5 GiB
[[nodiscard]] std::string format_duration(Millis duration);  // 2h 05m

}  // namespace weir
