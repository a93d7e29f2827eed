#include "connectors/balancer/capacity/forecast.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

namespace weir::balancer::capacity {
namespace {

constexpr std::size_t kLeastRounds = 6;
constexpr Millis kLeastSpan = std::chrono::minutes(30);
constexpr Millis kSoundSpan = std::chrono::days(2);

// Directories that share a volume fill together.
bool has_separate_disks(const Broker& broker) {
  return broker.log_dirs.size() > 1 && std::ranges::all_of(broker.log_dirs, [](const LogDir& dir) {
           return dir.failed || (dir.free_bytes && dir.shared_by <= 1);
         });
}

}  // namespace

void add_forecasts(const Snapshot& snapshot, const DiskHistory* history, Capacity& report) {
  if (history == nullptr || history->rounds() < kLeastRounds || history->span() < kLeastSpan) {
    report.notes.push_back(fmt::format(
        "The days until a disk is full are unknown. They take {} rounds over 30 minutes from a "
        "metrics topic, as with -i kafka://HOST:PORT/weir-metrics.",
        kLeastRounds));
    return;
  }
  report.history = history->span();
  const std::map<DiskName, double> growth = history->growth();
  BrokerList unmeasured;
  const auto add = [&](DiskName disk, std::optional<std::int64_t> free_bytes) {
    const auto found = growth.find(disk);
    if (found == growth.end()) {
      unmeasured.push_back(disk.broker);
      return;
    }
    DiskForecast& forecast = report.disks.emplace_back(DiskForecast{
        .disk = std::move(disk), .free_bytes = free_bytes, .growth_bytes_per_day = found->second});
    if (free_bytes && found->second > 0)
      forecast.days_until_full = static_cast<double>(*free_bytes) / found->second;
  };
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive) continue;
    const auto is_known = [&](const LogDir& dir) { return growth.contains({broker.id, dir.path}); };
    if (!has_separate_disks(broker) || !std::ranges::all_of(broker.log_dirs, is_known)) {
      add({broker.id, ""}, broker.free_bytes);
      continue;
    }
    for (const LogDir& dir : broker.log_dirs) {
      if (!dir.failed) add({broker.id, dir.path}, dir.free_bytes);
    }
  }
  std::ranges::stable_sort(report.disks, {}, [](const DiskForecast& each) {
    return each.days_until_full.value_or(std::numeric_limits<double>::infinity());
  });
  if (!unmeasured.empty()) {
    report.notes.push_back(
        fmt::format("The growth of broker {} is unknown, as the metrics have no sizes from there.",
                    fmt::join(unmeasured, ", ")));
  }
  if (history->span() >= kSoundSpan) return;
  report.notes.push_back(fmt::format(
      "The metrics cover only {}, so the daily cycle, or a segment that is yet to be deleted, can "
      "look like growth or hide it. Raise the metrics topic's retention.ms to two days or more.",
      format_duration(history->span())));
}

}  // namespace weir::balancer::capacity
