#include "framework/host/loader.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "config/text.h"
#include "framework/host/guard.h"
#include "weir/entry_point.h"
#include "weir/errors.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPathVariable = "WEIR_PLUGIN_PATH";

[[noreturn]] void refuse(const std::string& file, std::string_view cause_and_fix) {
  throw InputError(fmt::format("cannot load the plugin {}: {}.", file, cause_and_fix));
}

void* open_library(const std::string& file) {
  // Bound at once, so that a missing symbol is an error here and not a crash at its first use.
  if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) return library;
  std::string_view cause = dlerror();
  if (cause.starts_with(file + ": ")) cause.remove_prefix(file.size() + 2);
  const bool unresolved =
      cause.find("symbol") != std::string_view::npos || cause.find(".so") != std::string_view::npos;
  refuse(file, fmt::format("{}. {}", cause,
                           unresolved ? "Rebuild it against this weir; `ldd -r` lists what it lacks"
                                      : "Replace it with a readable shared library for this "
                                        "machine, or take it off the plugin path"));
}

void load_file(Catalog& catalog, const fs::path& path) {
  const std::string file = fs::weakly_canonical(fs::absolute(path)).string();
  if (catalog.has_file(file)) return;
  void* entry = dlsym(open_library(file), "weir_plugin");
  const PluginInfo* info =
      entry != nullptr ? reinterpret_cast<const PluginInfo* (*)()>(entry)() : nullptr;
  if (info == nullptr) {
    refuse(file, "it has no entry point. Add WEIR_PLUGIN to it, or take it off the plugin path");
  }
  if (info->abi != kAbi) {
    refuse(file, fmt::format("it was built for ABI {} and this weir has ABI {}. Rebuild it "
                             "against this weir",
                             info->abi, kAbi));
  }
  if (info->std_layout != kStdLayout) {
    refuse(file,
           "its standard library has another layout. Rebuild it without _GLIBCXX_DEBUG and "
           "with the C++11 string ABI");
  }
  try {
    catalog.add_plugin(info->name, file, info->add);
  } catch (const InputError& error) {
    refuse(file, error.what());
  } catch (...) {
    refuse(file, fmt::format("it failed while registering: {}. Fix it, or take it off the "
                             "plugin path",
                             current_error()));
  }
}

}  // namespace

void load_plugins(Catalog& catalog, const std::string& path, std::string_view setting) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return load_file(catalog, path);
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path, error)) {
    if (entry.path().extension() == ".so") files.insert(entry.path());
  }
  if (error) {
    throw InputError(fmt::format("{}: cannot read {}: {}. Name a plugin or a folder of plugins.",
                                 setting, path, error.message()));
  }
  for (const auto& file : files) load_file(catalog, file);
}

void load_default_plugins(Catalog& catalog) {
  std::error_code error;
  const fs::path bundled =
      fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "lib" / "weir";
  if (!error && fs::is_directory(bundled, error)) {
    load_plugins(catalog, bundled.string(), "the bundled plugins");
  }
  if (const char* paths = std::getenv(kPathVariable)) {
    for (const auto& path : split_list(paths, ':')) load_plugins(catalog, path, kPathVariable);
  }
}

}  // namespace weir
