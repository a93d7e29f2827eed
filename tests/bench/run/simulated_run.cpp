// One run of so many moves in the executor's simulation, for bench_run.py: simulated_run MOVES
#include <fmt/format.h>

#include "tests/connectors/balancer/execution/simulation/history.h"

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: simulated_run MOVES");
  const int moves = std::stoi(arguments[1]);
  const auto counts = weir::balancer::simulation::run_large_plan(moves);
  fmt::print("{} steps, {} bytes stored\n", counts.steps, counts.bytes_stored);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
