#include "tests/fuzz/fuzz.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "weir/errors.h"

namespace weir::fuzz {
namespace {

struct Target {
  const char* seeds;
  Body body;
};

std::map<std::string, Target>& targets() {
  static std::map<std::string, Target> all;
  return all;
}

Body chosen = nullptr;

}  // namespace

bool add_target(const char* name, const char* seeds, Body body) {
  check(targets().emplace(name, Target{seeds, body}).second, "each target has a name of its own");
  return true;
}

void check(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", std::string(property).c_str());
  std::abort();
}

}  // namespace weir::fuzz

// Runs the target that WEIR_FUZZ_TARGET names, or else lists each with its seeds.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  using namespace weir::fuzz;
  if (const char* name = std::getenv("WEIR_FUZZ_TARGET")) {
    check(targets().contains(name), "WEIR_FUZZ_TARGET names a target");
    chosen = targets().at(name).body;
    return 0;
  }
  for (const auto& [name, target] : targets()) std::printf("%s %s\n", name.c_str(), target.seeds);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    weir::fuzz::chosen({reinterpret_cast<const char*>(data), size});
  } catch (const weir::InputError& error) {
    weir::fuzz::check(*error.what() != '\0', "a refusal has a message");
  }
  return 0;
}
