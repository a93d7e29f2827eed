#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir::testing {

// The bootstrap servers of a shared single-broker cluster, "main" or "other".
inline std::string shared_kafka(std::string_view name = "main") {
  const char* named = std::getenv("WEIR_TEST_KAFKA");
  const char* build = std::getenv("WEIR_BUILD");
  const std::string folder = named ? named : fmt::format("{}/kafka", build ? build : "build");
  std::string servers;
  if (std::ifstream(fmt::format("{}/{}/bootstrap", folder, name)) >> servers) return servers;
  throw std::runtime_error("no shared Kafka in " + folder + ". Run this test through ctest.");
}

// A name for a topic or group that no other test on a shared cluster has.
inline std::string unique(std::string_view stem) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}", stem, random(), random());
}

}  // namespace weir::testing
