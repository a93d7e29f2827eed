// Adds a panel for the test connector `echo`, as a third party's plugin would.

#include "weir/entry_point.h"

#include "weir/registry.h"

std::vector<weir::EmbeddedFile> panel_files();

namespace {

void add(weir::Registry& registry) {
  registry.add_console({.name = "echo", .files = panel_files()});
}

}  // namespace

WEIR_PLUGIN("echo_panel", add)
