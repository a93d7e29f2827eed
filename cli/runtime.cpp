#include "cli/runtime.h"

#include "framework/api/log_level.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_settings.h"
#include "framework/host/loader.h"
#include "weir/log.h"

namespace weir {
namespace {

const Catalog& with_plugin_path(Catalog& catalog, const Properties& settings) {
  for (const auto& path : Settings(settings).list(kPluginPathKey)) {
    load_plugins(catalog, path, kPluginPathKey.name);
  }
  return catalog;
}

log::Level log_level(const std::string& name) {
  if (name == "debug") return log::Level::kDebug;
  if (name == "warning") return log::Level::kWarning;
  return name == "error" ? log::Level::kError : log::Level::kInfo;
}

}  // namespace

Runtime::Runtime(Catalog& catalog, const Properties& settings)
    : metrics(system_clock()),
      context(with_plugin_path(catalog, settings), settings, system_clock(), metrics) {
  const Settings given(settings);
  if (given.given(kLogLevelKey)) log::set_level(log_level(given.text(kLogLevelKey)));
  SettingsReview review = review_settings(catalog, context.plugins(), context.settings());
  if (!review.notice.empty()) log::info(review.notice);
  for (const auto& warning : review.warnings) log::warning(warning);
  effective_settings = std::move(review.effective);
}

}  // namespace weir
