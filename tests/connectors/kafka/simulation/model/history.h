#pragma once

#include <cstdint>

#include "tests/connectors/kafka/simulation/model/world.h"

namespace weir::kafka::simulation {

enum class Guarantee { kExactlyOnce, kAtLeastOnce };

// Random clusters, settings, records and faults, all from the seed. Returns a digest of its events.
// Throws RuleBroken, or whatever a task throws.
std::uint64_t run_history(std::uint64_t seed, Guarantee guarantee, bool tracing, Tally& tally);

}  // namespace weir::kafka::simulation
