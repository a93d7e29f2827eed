#include "framework/api/plugin.h"

WEIR_PLUGIN("serde", [](weir::Registry&) {})
