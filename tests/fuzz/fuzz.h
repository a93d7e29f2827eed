#pragma once

#include <string_view>

// All targets share one program, which scripts/fuzz runs once for each.
namespace weir::fuzz {

// May throw InputError. Any other exception, a crash, a hang or a leak is a finding.
using Body = void (*)(std::string_view data);

bool add_target(const char* name, const char* seeds, Body body);

// Makes a finding of a property that does not hold.
void check(bool holds, std::string_view property);

}  // namespace weir::fuzz

// WEIR_FUZZ(name, "patterns of seed files under tests/fixtures") { parse(data); }
#define WEIR_FUZZ(name, seeds)                                                          \
  static void fuzz_##name(std::string_view data);                                       \
  static const bool added_##name = ::weir::fuzz::add_target(#name, seeds, fuzz_##name); \
  static void fuzz_##name(std::string_view data)
