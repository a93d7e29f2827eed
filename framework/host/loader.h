#pragma once

#include <string>
#include <string_view>

#include "framework/host/catalog.h"

namespace weir {

// Each function throws InputError that names the file and the fix. A file is loaded once, however
// often it is named, and is never unloaded.

// Loads ../lib/weir/ beside the executable, then what WEIR_PLUGIN_PATH names.
void load_default_plugins(Catalog& catalog);

// Loads a plugin, or each *.so in a folder. `setting` is where the path was written.
void load_plugins(Catalog& catalog, const std::string& path, std::string_view setting);

}  // namespace weir
