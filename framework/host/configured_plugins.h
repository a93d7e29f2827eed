#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/host/catalog.h"

namespace weir {

// One configured connector, transport or serde.
template <typename Product>
struct Instance {
  std::string name;
  std::string prefix;  // Of its settings.
  const Offered<Product>* offered = nullptr;
};

// Which of the plugins' factories the settings ask for, and under which names.
struct ConfiguredPlugins {
  std::vector<Instance<Connector>> connectors;
  std::vector<Instance<Transport>> transports;
  std::vector<Instance<Serde>> serdes;
  std::string default_transport;
  const StoreFactory* store = nullptr;  // Null if the default's plugin is not installed.

  std::vector<std::string> skipped_prefixes;  // Of Java classes that have no counterpart.
  std::vector<std::string> warnings;
};

// Throws InputError for a name or type that no plugin offers.
[[nodiscard]] ConfiguredPlugins configure_plugins(const Catalog& catalog,
                                                  const Properties& settings);

// "There is no NOUN 'NAME'", with the nearest and all the valid names.
[[nodiscard]] std::string no_such(std::string_view noun, std::string_view name,
                                  const std::vector<std::string>& valid);

template <typename Named>
[[nodiscard]] std::vector<std::string> names_of(const Named& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

}  // namespace weir
