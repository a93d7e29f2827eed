#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir::balancer {

enum class Severity { kInfo, kWarning, kCritical };
inline constexpr std::array<std::string_view, 3> kSeverityNames{"info", "warning", "critical"};

constexpr std::string_view name_of(Severity severity) {
  return kSeverityNames[static_cast<std::size_t>(severity)];
}

struct Alert {
  std::string name;  // Of its kind, such as "WeirMoveStalled".
  Severity severity = Severity::kWarning;
  std::string cluster;  // Kafka's id; empty if it is unknown.
  std::string summary;
  std::string fix;     // A command or a sentence; may be empty.
  bool event = false;  // It tells of something that has happened, so its end is no news.
  std::int64_t since_ms = 0;
  bool may_pass = false;  // It fires only once it has lasted, as a warning does.
  bool operator==(const Alert&) const = default;
};

// By an id that stays the same while the alert's cause lasts.
using Alerts = std::map<std::string, Alert, std::less<>>;

}  // namespace weir::balancer
