#include "connectors/balancer/executor/maintenance_window.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::array<std::string_view, 7> kDays{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                "Friday", "Saturday", "Sunday"};
constexpr std::size_t kShortestDayName = 3;
constexpr std::string_view kWindowExample = R"("Mon-Fri 22:00-06:00; Sat,Sun Europe/Berlin")";

std::optional<std::size_t> find_day(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  const auto* const day = std::ranges::find_if(kDays, [&](std::string_view full) {
    return wanted.size() >= kShortestDayName && to_lower(full).starts_with(wanted);
  });
  return day == kDays.end() ? std::nullopt : std::optional<std::size_t>(day - kDays.begin());
}

std::size_t parse_day(std::string_view name) {
  if (const auto day = find_day(name)) return *day;
  throw InputError(
      fmt::format("{:?} is no day of the week. Write it like {}", trim(name), kWindowExample));
}

std::bitset<kDays.size()> parse_days(std::string_view text) {
  std::bitset<kDays.size()> days;
  for (const std::string_view range : split_list(text)) {
    const std::size_t dash = range.find('-');
    const std::size_t first = parse_day(range.substr(0, dash));
    const std::size_t last = dash == kNotFound ? first : parse_day(range.substr(dash + 1));
    for (std::size_t day = first; day != last; day = (day + 1) % kDays.size()) days.set(day);
    days.set(last);
  }
  return days;
}

std::size_t minute_of_day(std::size_t hour, std::size_t minute) {
  if (minute >= 60 || hour * 60 + minute > MaintenanceWindow::kMinutesPerDay) {
    throw InputError(fmt::format("{:02}:{:02} is no time of day", hour, minute));
  }
  return hour * 60 + minute;
}

cctz::time_zone parse_zone(const std::string& name) {
  // cctz would also open a path, and take "localtime", which may differ from host to host.
  static const RE2 kZoneName(R"([A-Z][\w+-]*(/[\w+-]+)*)");
  const std::string known = to_lower(name) == "utc" ? "UTC" : name;
  cctz::time_zone zone;
  if (RE2::FullMatch(known, kZoneName) && cctz::load_time_zone(known, &zone)) return zone;
  throw InputError(
      fmt::format("it must end with a time zone, such as UTC or Europe/Berlin, and this machine's "
                  "tzdata has none named {:?}",
                  name));
}

}  // namespace

MaintenanceWindow::MaintenanceWindow(std::string_view text) {
  text = trim(text);
  const std::size_t space = text.find_last_of(" \t");
  if (space == kNotFound) {
    throw InputError(
        fmt::format("it needs days or hours, and a time zone, as in {}", kWindowExample));
  }
  zone_ = parse_zone(std::string(text.substr(space + 1)));
  for (const std::string& period : split_list(text.substr(0, space), ';')) add_period(period);
  if (open_.none())
    throw InputError(fmt::format("it names no time. Write it like {}", kWindowExample));
}

void MaintenanceWindow::add_period(std::string_view text) {
  static const RE2 kWithHours(R"(([^\d]*)(\d\d?):(\d\d)\s*-\s*(\d\d?):(\d\d))");
  std::string days(text);
  std::size_t from = 0;
  std::size_t until = kMinutesPerDay;
  std::array<std::size_t, 4> clock{};
  if (RE2::FullMatch(std::string(text), kWithHours, &days, clock.data(), &clock[1], &clock[2],
                     &clock[3])) {
    from = minute_of_day(clock[0], clock[1]);
    until = minute_of_day(clock[2], clock[3]);
  } else if (std::ranges::any_of(text, is_digit)) {
    throw InputError(
        fmt::format("{:?} is not days followed by hours. Put a semicolon between periods, as in {}",
                    text, kWindowExample));
  }
  if (from == until) {
    throw InputError(
        fmt::format("{:?} ends when it begins. For whole days, leave the hours out", text));
  }
  if (until < from) until += kMinutesPerDay;
  const auto chosen = parse_days(trim(days).empty() ? "Mon-Sun" : days);
  for (std::size_t day = 0; day < chosen.size(); ++day) {
    for (std::size_t minute = from; chosen[day] && minute < until; ++minute) {
      open_.set((day * kMinutesPerDay + minute) % kMinutesPerWeek);
    }
  }
}

std::size_t MaintenanceWindow::minute_of_week(std::int64_t epoch_ms) const {
  const std::chrono::sys_time<std::chrono::milliseconds> time{std::chrono::milliseconds{epoch_ms}};
  const cctz::civil_second local = cctz::convert(time, zone_);
  const auto day = static_cast<std::size_t>(cctz::get_weekday(cctz::civil_day(local)));
  return day * kMinutesPerDay + static_cast<std::size_t>(local.hour() * 60 + local.minute());
}

bool MaintenanceWindow::is_open(std::int64_t epoch_ms) const {
  return open_[minute_of_week(epoch_ms)];
}

std::string MaintenanceWindow::next_opening(std::int64_t epoch_ms) const {
  std::size_t minute = minute_of_week(epoch_ms);
  while (!open_[minute]) minute = (minute + 1) % kMinutesPerWeek;
  return fmt::format("{} {:02}:{:02} {}",
                     kDays.at(minute / kMinutesPerDay).substr(0, kShortestDayName),
                     minute % kMinutesPerDay / 60, minute % 60, zone_.name());
}

}  // namespace weir::balancer
