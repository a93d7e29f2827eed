#pragma once

#include <string>
#include <string_view>
#include <vector>

// What `weir connect` has found.
namespace weir::kafka::connect {

// From the best to the worst. A warning is of something that weir can work without.
enum class Outcome { kOk, kWarning, kUnknown, kFailed };

struct Step {
  std::string_view name;
  std::string subject;  // An address or a job.
  Outcome outcome = Outcome::kOk;
  std::vector<std::string> details;  // Each is a cause with its fix, or a fact worth knowing.
};
using Steps = std::vector<Step>;

[[nodiscard]] Outcome worst(const Steps& steps);

[[nodiscard]] std::string report_text(const Steps& steps);
[[nodiscard]] std::string report_json(const Steps& steps);

}  // namespace weir::kafka::connect
