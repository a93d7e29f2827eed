#include "connectors/balancer/formats/prefixed_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <string>

#include "framework/api/mutex.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// A Key only views its name, which must therefore last as long as the process.
std::string_view interned(std::string name) {
  static struct {
    Mutex mutex;
    std::set<std::string> names GUARDED_BY(mutex);
  } pool;
  const MutexLock lock(pool.mutex);
  return *pool.names.insert(std::move(name)).first;
}

}  // namespace

Keys with_prefix(std::string_view prefix, Keys rows) {
  for (Key& row : rows) {
    row.name = interned(fmt::format("{}{}", prefix, row.name));
    if (!row.alias.empty()) row.alias = interned(fmt::format("{}{}", prefix, row.alias));
  }
  return rows;
}

Settings read_prefixed(std::string_view prefix, const Keys& rows, const Properties& defaults,
                       const Properties& metadata) {
  if (const auto unknown = Settings(metadata, prefix).unknown(rows); !unknown.empty()) {
    throw InputError(fmt::format("{}", fmt::join(unknown, " ")));
  }
  Settings settings(overlay(defaults, metadata), prefix);
  settings.check(rows);
  return settings;
}

Properties prefixed_defaults(std::string_view prefix, const Keys& rows,
                             const Settings& connector_settings) {
  connector_settings.check(with_prefix(prefix, rows));
  const std::string family = fmt::format("{}*", prefix);
  Properties defaults;
  for (const auto& [name, value] : connector_settings.family({.name = family})) {
    defaults.emplace(fmt::format("{}{}", prefix, name), value);
  }
  return defaults;
}

}  // namespace weir::balancer
