#include "weir/units.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>

#include "config/syntax.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr std::array kSizeUnits{Unit{"b", 1},        Unit{"kb", 1e3},     Unit{"mb", 1e6},
                                Unit{"gb", 1e9},     Unit{"tb", 1e12},    Unit{"pb", 1e15},
                                Unit{"kib", 0x1p10}, Unit{"mib", 0x1p20}, Unit{"gib", 0x1p30},
                                Unit{"tib", 0x1p40}, Unit{"pib", 0x1p50}};

constexpr std::array kTimeUnits{Unit{"ms", 1},     Unit{"s", 1e3},  Unit{"m", 60e3},
                                Unit{"min", 60e3}, Unit{"h", 36e5}, Unit{"d", 864e5}};

// A non-negative number and one of the units, in the smallest unit. Zero needs no unit.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const std::size_t split = text.find_last_of("0123456789.") + 1;
  const auto amount = to_number(trim(text.substr(0, split)));
  const std::string name = to_lower(trim(text.substr(split)));
  if (!amount || *amount < 0) return std::nullopt;
  if (*amount == 0 && name.empty()) return 0;
  for (const Unit& unit : units) {
    const double scaled = *amount * unit.scale;
    if (unit.name == name && scaled < 0x1p62) return std::llround(scaled);
  }
  return std::nullopt;
}

// "Mb" is megabits to a network engineer, so guessing could be wrong eightfold.
std::optional<std::int64_t> parse_bytes(std::string_view text) {
  const bool bits = text.ends_with('b') && text != to_lower(text);
  return bits ? std::nullopt : parse_quantity(text, kSizeUnits);
}

}  // namespace

std::int64_t parse_size(std::string_view text) {
  if (const auto bytes = parse_bytes(trim(text))) return *bytes;
  throw InputError("a size needs a number and a unit, such as 500GiB or 2TB");
}

std::int64_t parse_rate(std::string_view text) {
  text = trim(text);
  if (text.ends_with("/s")) {
    if (const auto bytes = parse_bytes(text.substr(0, text.size() - 2))) return *bytes;
  }
  throw InputError("a rate needs a number and a unit, such as 50MiB/s or 100MB/s");
}

Millis parse_duration(std::string_view text) {
  if (const auto millis = parse_quantity(text, kTimeUnits)) return Millis{*millis};
  throw InputError("a time needs a number and one of the units ms, s, m, h and d, such as 10m");
}

double parse_fraction(std::string_view text) {
  text = trim(text);
  const bool percent = text.ends_with('%');
  if (percent) text = trim(text.substr(0, text.size() - 1));
  if (const auto value = to_number(text)) return percent ? *value / 100 : *value;
  throw InputError("it must be a fraction or a percentage, such as 0.05 or 5%");
}

std::string format_size(double bytes) {
  constexpr std::array kNames{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; std::abs(bytes) >= 1023.95 && unit + 1 < kNames.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kNames[unit]);
}

std::string format_duration(Millis duration) {
  if (duration < Millis{1000}) return fmt::format("{}ms", duration.count());
  const std::int64_t seconds = duration.count() / 1000;
  const std::int64_t minutes = seconds / 60;
  const std::int64_t hours = minutes / 60;
  if (minutes == 0) return fmt::format("{}s", seconds);
  if (hours == 0) return fmt::format("{}m {:02}s", minutes, seconds % 60);
  if (hours < 24) return fmt::format("{}h {:02}m", hours, minutes % 60);
  return fmt::format("{}d {:02}h", hours / 24, hours % 24);
}

}  // namespace weir
