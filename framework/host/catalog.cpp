#include "framework/host/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "weir/errors.h"
#include "weir/persisted_map.h"

namespace weir {

Catalog::Catalog() {
  // A memory store has no place, so all locations are the same map.
  add_store({.method = "memory",
             .open = [map = std::shared_ptr(make_memory_map())](const Properties&, std::string_view,
                                                                StoreAccess) { return map; }});
}

void Catalog::add_plugin(const std::string& name, const std::string& file, void (*add)(Registry&)) {
  const std::string before = std::exchange(file_, file);
  claim("plugin", name);
  add(*this);
  file_ = before;
}

bool Catalog::has_file(const std::string& file) const {
  return std::any_of(owners_.begin(), owners_.end(),
                     [&](const auto& owner) { return owner.second == file; });
}

void Catalog::claim(std::string_view kind, std::string_view name) {
  const auto [owner, fresh] = owners_.emplace(fmt::format("{} '{}'", kind, name), file_);
  if (!fresh) {
    throw InputError(fmt::format("the {} is already registered by {}. Rename it, or remove one",
                                 owner->first, owner->second));
  }
}

void Catalog::add_connector(Factory<Connector> factory) {
  claim("connector", factory.type);
  connectors_.push_back({std::move(factory), file_});
}

void Catalog::add_transport(Factory<Transport> factory) {
  claim("transport", factory.type);
  transports_.push_back({std::move(factory), file_});
}

void Catalog::add_serde(Factory<Serde> factory) {
  claim("serde", factory.type);
  serdes_.push_back({std::move(factory), file_});
}

void Catalog::add_store(StoreFactory factory) {
  claim("store", factory.method);
  stores_.push_back(std::move(factory));
}

void Catalog::add_settings(SettingsGroup group) { settings_.push_back(std::move(group)); }

void Catalog::add_route(Route route) {
  claim("route", fmt::format("{} {}", route.method, route.path));
  routes_.push_back(std::move(route));
}

void Catalog::add_command(Command command) {
  claim("command", command.name);
  commands_.push_back(std::move(command));
}

void Catalog::add_console(ConsolePart part) {
  claim("console part", part.name);
  if (std::ranges::count(part.files, "panels.js", &EmbeddedFile::name) == 0) {
    throw InputError(
        fmt::format("the console part '{}' has no panels.js. Add it to its files", part.name));
  }
  console_.push_back(std::move(part));
}

}  // namespace weir
