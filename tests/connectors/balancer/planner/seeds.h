#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <string>

namespace weir::balancer::testing {

// Runs the check for each seed. For a longer run, WEIR_SEEDS=FIRST,COUNT sets others. Returns
// whether there were at least `count`, which claims about the seeds as a whole need.
bool for_seeds(std::uint64_t count, auto&& check) {
  const std::uint64_t usual = count;
  std::uint64_t first = 1;
  if (const char* text = std::getenv("WEIR_SEEDS")) {
    char* rest = nullptr;
    first = std::strtoull(text, &rest, 10);
    count = *rest == ',' ? std::strtoull(rest + 1, nullptr, 10) : 1;
  }
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    check(seed);
  }
  return count >= usual;
}

}  // namespace weir::balancer::testing
