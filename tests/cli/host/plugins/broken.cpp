// One plugin for each way to be broken, chosen by a macro.

#include "weir/entry_point.h"

#if defined(NO_ENTRY_POINT)

extern "C" int some_other_library() { return 0; }

#elif defined(OTHER_ABI) || defined(OTHER_LAYOUT)

extern "C" const weir::PluginInfo* weir_plugin() {
#if defined(OTHER_ABI)
  static constexpr weir::PluginInfo kInfo{weir::kAbi + 1, weir::kStdLayout};
#else
  static constexpr weir::PluginInfo kInfo{weir::kAbi, weir::kStdLayout + 1};
#endif
  return &kInfo;
}

#elif defined(MISSING_SYMBOL)

extern "C" void defined_nowhere();
WEIR_PLUGIN("broken", [](weir::Registry&) { defined_nowhere(); })

#else

#include "weir/registry.h"

namespace {

void add(weir::Registry& registry) {
#if defined(DUPLICATE_NAME)
  registry.add_connector({.type = "echo"});
#else
  registry.add_connector(
      {.type = "broken", .make = [](auto&&...) -> std::unique_ptr<weir::Connector> {
         throw std::runtime_error("no licence file");
       }});
#endif
#if defined(THROWING_ENTRY)
  throw 42;
#endif
}

}  // namespace

WEIR_PLUGIN("broken", add)

#endif
