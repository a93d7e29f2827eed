#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir {

class Registry;

// Raise it on any change to a type or virtual table that plugins see.
inline constexpr std::uint32_t kAbi = 2;

// Differs under _GLIBCXX_DEBUG and the old string ABI, which would corrupt memory in silence.
inline constexpr std::uint32_t kStdLayout = sizeof(std::string) << 16 | sizeof(std::vector<int>);

struct PluginInfo {
  std::uint32_t abi;  // Stays first for ever: the host reads it before it trusts the rest.
  std::uint32_t std_layout;
  const char* name;
  void (*add)(Registry&);
};

}  // namespace weir

// A plugin's entry point. Do no work in static constructors: they run before any check.
#define WEIR_PLUGIN(name, add)                                                               \
  extern "C" [[gnu::visibility("default")]] const weir::PluginInfo* weir_plugin() noexcept { \
    static constexpr weir::PluginInfo kInfo{weir::kAbi, weir::kStdLayout, name, add};        \
    return &kInfo;                                                                           \
  }
