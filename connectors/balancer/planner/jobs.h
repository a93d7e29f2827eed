#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "connectors/balancer/planner/standing.h"

namespace weir::balancer::planning {

// Why a change must be made, most urgent first. `kReplace` is a removal of a broker that is down.
enum class Duty : std::uint8_t {
  kFailedDisk,
  kReplace,
  kRemove,
  kRack,
  kFactor,
  kDemote,
  kNothing
};

// What happens in one slot. Both brokers are the same where a log only changes directory.
struct Leg {
  Node from = kNone;
  Node to = kNone;
  Dir from_dir = kNone;
  Dir to_dir = kNone;
  double leaving = 0;  // Bytes.
  double arriving = 0;
};

// One partition's difference from the start, with all that it takes to put it in order.
struct Job {
  Part part = kNone;
  Duty duty = Duty::kNothing;
  std::int32_t moves = 0;
  double bytes = 0;
  double bytes_in = 0;
  double bytes_out = 0;  // What its leader sends.
  Node old_leader = kNone;
  Node new_leader = kNone;
  std::uint32_t first_leg = 0;
  std::uint32_t leg_count = 0;
};

struct Jobs {
  std::vector<Job> all;  // By duty, and then the largest first.
  std::vector<Leg> legs;

  [[nodiscard]] std::span<const Leg> legs_of(const Job& job) const {
    return std::span(legs).subspan(job.first_leg, job.leg_count);
  }
};

[[nodiscard]] Jobs jobs_for(const Problem& problem, const Standing& start, const Layout& target);

}  // namespace weir::balancer::planning
