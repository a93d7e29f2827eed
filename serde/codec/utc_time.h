#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::serde {

// 2026-03-14T10:30:00Z, with milliseconds if there are any. Times outside the years 0 to 9999 are
// shown as the nearest one inside.
[[nodiscard]] std::string format_utc(std::int64_t time_ms);

// An RFC 3339 time with any offset, as milliseconds since the epoch.
[[nodiscard]] std::optional<std::int64_t> parse_utc(std::string_view text);

}  // namespace weir::serde
