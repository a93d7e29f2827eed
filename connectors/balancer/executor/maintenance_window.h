#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

#include <cctz/time_zone.h>

namespace weir::balancer {

// Times of the week, by the clocks of one time zone.
class MaintenanceWindow {
 public:
  // Takes "Mon-Fri 22:00-06:00; Sat,Sun Europe/Berlin". Throws InputError that names the cause.
  explicit MaintenanceWindow(std::string_view text);

  [[nodiscard]] bool is_open(std::int64_t epoch_ms) const;

  // When it is next open, as "Sat 22:00 Europe/Berlin".
  [[nodiscard]] std::string next_opening(std::int64_t epoch_ms) const;

  static constexpr std::size_t kMinutesPerDay = std::size_t{24} * 60;
  static constexpr std::size_t kMinutesPerWeek = 7 * kMinutesPerDay;

 private:
  void add_period(std::string_view text);
  [[nodiscard]] std::size_t minute_of_week(std::int64_t epoch_ms) const;

  std::bitset<kMinutesPerWeek> open_;  // From Monday 00:00.
  cctz::time_zone zone_;
};

}  // namespace weir::balancer
