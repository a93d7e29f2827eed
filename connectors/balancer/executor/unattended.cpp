#include "connectors/balancer/executor/unattended.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/executor/maintenance_window.h"

namespace weir::balancer {
namespace {

constexpr Millis kDay = std::chrono::hours{24};

bool still_counts(const UnaskedRun& run, std::int64_t now_ms) {
  return now_ms - run.at_ms < kDay.count();
}

// A healing plan also does what marks, pins and full disks ask for.
bool copies_for_another_reason(const PlanEntry& entry, const BrokerSet& healed) {
  const auto lost = [&](BrokerId id) { return healed.contains(id); };
  const bool copies = !std::ranges::is_permutation(entry.replicas, entry.from) || entry.bytes > 0;
  return copies && std::ranges::none_of(entry.from, lost);
}

std::string size_text(std::int64_t bytes) { return format_size(static_cast<double>(bytes)); }

}  // namespace

bool Unattended::window_closed(std::int64_t now_ms) const {
  return window && !window->is_open(now_ms);
}

std::optional<Restraint> restraint_of_mode(ExecutorMode mode, const PublishedPlan& plan) {
  if (mode == ExecutorMode::kAuto) return std::nullopt;
  if (mode == ExecutorMode::kManual) return Restraint{};
  const BrokerSet healed = healed_by(plan);
  if (healed.empty()) return Restraint{};
  const auto others = std::ranges::count_if(plan.plan.entries, [&](const PlanEntry& entry) {
    return copies_for_another_reason(entry, healed);
  });
  if (others == 0) return std::nullopt;
  return Restraint{fmt::format("besides healing, it moves {} for a mark, a pin or a full disk",
                               count_of(others, "partition"))};
}

std::optional<Restraint> restraint_of_limits(const Unattended& unattended,
                                             std::optional<std::int64_t> bytes,
                                             const std::vector<UnaskedRun>& earlier,
                                             std::int64_t now_ms) {
  std::int64_t used = 0;
  for (const UnaskedRun& run : earlier) used += still_counts(run, now_ms) ? run.bytes : 0;
  const std::optional<std::int64_t>& ceiling = unattended.bytes_per_day;
  if (ceiling && !bytes) {
    return Restraint{"not all its sizes are known, so it may be over executor.maxBytesPerDay"};
  }
  if (ceiling && *bytes > *ceiling) {
    return Restraint{fmt::format("it copies {}, and executor.maxBytesPerDay is {}",
                                 size_text(*bytes), size_text(*ceiling))};
  }
  if (ceiling && *bytes > 0 && used + *bytes > *ceiling) {
    return Restraint{
        fmt::format("it copies {}, and the last 24 hours have used {} of executor.maxBytesPerDay. "
                    "It starts by itself once it fits",
                    size_text(*bytes), size_text(used)),
        true};
  }
  if (!unattended.window_closed(now_ms)) return std::nullopt;
  return Restraint{fmt::format("executor.window is closed. It starts by itself on {}",
                               unattended.window->next_opening(now_ms)),
                   true};
}

void add_unasked_run(std::vector<UnaskedRun>& runs, const UnaskedRun& run) {
  std::erase_if(runs, [&](const UnaskedRun& other) {
    return other.bytes == 0 || !still_counts(other, run.at_ms);
  });
  runs.push_back(run);
}

std::optional<std::int64_t> bytes_to_copy(const Plan& plan, const Snapshot& cluster) {
  std::int64_t total = 0;
  for (const PlanEntry& entry : plan.entries) {
    const Partition* now = cluster.find_partition(entry.topic, entry.partition);
    if (now == nullptr) continue;
    for (std::size_t place = 0; place < entry.replicas.size(); ++place) {
      const auto held = std::ranges::find(now->replicas, entry.replicas[place]);
      const auto index = static_cast<std::size_t>(held - now->replicas.begin());
      const bool arrives = held == now->replicas.end();
      const bool changes_dir =
          place < entry.log_dirs.size() && entry.log_dirs[place] != "any" &&
          (index >= now->log_dirs.size() || now->log_dirs[index] != entry.log_dirs[place]);
      if (!arrives && !changes_dir) continue;
      if (!now->size_bytes) return std::nullopt;
      total += arrives ? now->bytes_to_copy() : *now->size_bytes;
    }
  }
  return total;
}

}  // namespace weir::balancer
