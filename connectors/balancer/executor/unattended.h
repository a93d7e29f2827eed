#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/state/plan_decision.h"

// What an executor may run without approval.
namespace weir::balancer {

class MaintenanceWindow;

enum class ExecutorMode { kManual, kHeal, kAuto };
inline constexpr std::array<std::string_view, 3> kExecutorModeNames{"manual", "heal", "auto"};

constexpr std::string_view name_of(ExecutorMode mode) {
  return kExecutorModeNames[static_cast<std::size_t>(mode)];
}

struct Unattended {
  ExecutorMode mode = ExecutorMode::kManual;
  std::shared_ptr<const MaintenanceWindow> window;  // Null for any time.
  std::optional<std::int64_t> bytes_per_day;

  [[nodiscard]] bool limited() const { return window || bytes_per_day; }
  [[nodiscard]] bool window_closed(std::int64_t now_ms) const;
};

// Why a plan does not start by itself.
struct Restraint {
  std::string why;      // Empty where the mode says it all.
  bool passes = false;  // With time alone, so nobody needs to act.
};

// None if the mode lets such a plan run unasked.
[[nodiscard]] std::optional<Restraint> restraint_of_mode(ExecutorMode mode,
                                                         const PublishedPlan& plan);

// None if the limits let it start now. `bytes` is what it would copy, if that is known.
[[nodiscard]] std::optional<Restraint> restraint_of_limits(const Unattended& unattended,
                                                           std::optional<std::int64_t> bytes,
                                                           const std::vector<UnaskedRun>& earlier,
                                                           std::int64_t now_ms);

// Adds one, and forgets those that no longer count.
void add_unasked_run(std::vector<UnaskedRun>& runs, const UnaskedRun& run);

// What the plan copies at the cluster's sizes, which may have grown since it was made. None if a
// size is unknown.
[[nodiscard]] std::optional<std::int64_t> bytes_to_copy(const Plan& plan, const Snapshot& cluster);

}  // namespace weir::balancer
