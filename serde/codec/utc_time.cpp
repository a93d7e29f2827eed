#include "serde/codec/utc_time.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include "config/text.h"

namespace weir::serde {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t kYear0 = -62'167'219'200'000;
constexpr std::int64_t kYear10000 = 253'402'300'800'000;

// In `shape`, 0 stands for a digit and T for what may part a date from a time.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    if (wanted == 'T') return c == 'T' || c == 't' || c == ' ';
    return wanted == '0' ? is_digit(c) : c == wanted;
  });
}

int digits(std::string_view text, std::size_t start, std::size_t count = 2) {
  int number = 0;
  for (const char c : text.substr(start, count)) number = number * 10 + (c - '0');
  return number;
}

std::optional<chrono::minutes> parse_offset(std::string_view text) {
  if (text == "Z" || text == "z") return chrono::minutes{0};
  if (!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) return std::nullopt;
  if (digits(text, 1) > 23 || digits(text, 4) > 59) return std::nullopt;
  const chrono::minutes offset{digits(text, 1) * 60 + digits(text, 4)};
  return text[0] == '-' ? -offset : offset;
}

}  // namespace

std::string format_utc(std::int64_t time_ms) {
  const chrono::sys_time<chrono::milliseconds> time{
      chrono::milliseconds{std::clamp(time_ms, kYear0, kYear10000 - 1)}};
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time - day};
  const auto millis = clock.subseconds().count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     millis == 0 ? "" : fmt::format(".{:03}", millis));
}

std::optional<std::int64_t> parse_utc(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!has_shape(text.substr(0, kShape.size()), kShape)) return std::nullopt;
  const auto date = chrono::year{digits(text, 0, 4)} / digits(text, 5) / digits(text, 8);
  const int hour = digits(text, 11);
  const int minute = digits(text, 14);
  const int second = digits(text, 17);
  if (!date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;

  text.remove_prefix(kShape.size());
  int millis = 0;
  if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
    text.remove_prefix(1);
    for (int worth = 100; !text.empty() && is_digit(text[0]); worth /= 10) {
      millis += worth * (text[0] - '0');
      text.remove_prefix(1);
    }
  }
  const auto offset = parse_offset(text);
  if (!offset) return std::nullopt;
  const auto time = chrono::sys_days{date} + chrono::hours{hour} + chrono::minutes{minute} -
                    *offset + chrono::seconds{second} + chrono::milliseconds{millis};
  return time.time_since_epoch().count();
}

}  // namespace weir::serde
