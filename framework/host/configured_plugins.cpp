#include "framework/host/configured_plugins.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "framework/host/host_keys.h"
#include "weir/errors.h"

namespace weir {
namespace {

struct Kind {
  std::string_view noun;
  std::string_view prefix;
  const Key& names;
  bool always_all = false;  // Listing names adds to the plugins' own.
};

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

// The listed names; with no list, every type under its own name and every name given a type.
std::vector<std::string> wanted_names(const Kind& kind, const std::vector<std::string>& types,
                                      const Properties& settings) {
  std::vector<std::string> names;
  for (const auto& name : Settings(settings).list(kind.names)) add_once(names, name);
  if (!names.empty() && !kind.always_all) return names;
  for (const auto& [key, value] : with_prefix(settings, kind.prefix)) {
    const std::size_t dot = key.find('.');
    const std::string rest = dot == std::string::npos ? "" : key.substr(dot + 1);
    if (rest == kTypeKey.name || rest == kFactoryClassKey.name) add_once(names, key.substr(0, dot));
  }
  for (const auto& type : types) add_once(names, type);
  return names;
}

template <typename Product>
bool answers_to(const Factory<Product>& factory, const std::string& java_class) {
  return java_class == factory.type ||
         std::any_of(factory.class_names.begin(), factory.class_names.end(), [&](auto known) {
           return java_class == known || java_class.ends_with(fmt::format(".{}", known));
         });
}

template <typename Product>
std::vector<Instance<Product>> instances(const Kind& kind,
                                         const std::deque<Offered<Product>>& offers,
                                         const Properties& settings, ConfiguredPlugins& plugins) {
  std::vector<std::string> types;
  for (const auto& offer : offers) types.emplace_back(offer.factory.type);
  std::vector<Instance<Product>> found;
  for (const auto& name : wanted_names(kind, types, settings)) {
    const std::string prefix = fmt::format("{}{}.", kind.prefix, name);
    const Settings own(settings, prefix);
    const std::string java_class = own.given(kTypeKey) ? "" : own.text(kFactoryClassKey);
    const std::string type = own.given(kTypeKey) ? own.text(kTypeKey) : name;
    const auto offer = std::find_if(offers.begin(), offers.end(), [&](const auto& each) {
      return java_class.empty() ? each.factory.type == type : answers_to(each.factory, java_class);
    });
    if (offer != offers.end()) {
      found.push_back({.name = name, .prefix = prefix, .offered = &*offer});
    } else if (!java_class.empty()) {
      plugins.skipped_prefixes.push_back(prefix);
      plugins.warnings.push_back(fmt::format("Skipping the {} '{}': no plugin stands in for {}.",
                                             kind.noun, name, java_class));
    } else {
      throw InputError(fmt::format("{}type: {} Set it, or add its plugin to plugin.path.", prefix,
                                   no_such(fmt::format("{} type", kind.noun), type, types)));
    }
  }
  return found;
}

std::string default_transport(const ConfiguredPlugins& plugins, const Settings& settings) {
  const std::vector<std::string> names = names_of(plugins.transports);
  std::string name = settings.text(kDefaultTransportKey);
  if (name.empty()) return names.empty() ? "" : names.front();
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    throw InputError(
        fmt::format("{}: {}", kDefaultTransportKey.name, no_such("transport", name, names)));
  }
  return name;
}

const StoreFactory* store_of(const Catalog& catalog, const Settings& settings) {
  const std::string method = settings.text(kStoreMethodKey);
  std::vector<std::string> methods;
  for (const auto& store : catalog.stores()) {
    if (store.method == to_lower(method)) return &store;
    methods.emplace_back(store.method);
  }
  if (!settings.given(kStoreMethodKey)) return nullptr;
  throw InputError(fmt::format("{}: {}", kStoreMethodKey.name, no_such("store", method, methods)));
}

}  // namespace

ConfiguredPlugins configure_plugins(const Catalog& catalog, const Properties& settings) {
  ConfiguredPlugins plugins;
  plugins.connectors = instances({"connector", "connector.", kConnectorNamesKey},
                                 catalog.connectors(), settings, plugins);
  plugins.transports = instances({"transport", "transportProvider.", kTransportNamesKey},
                                 catalog.transports(), settings, plugins);
  plugins.serdes =
      instances({.noun = "serde", .prefix = "serde.", .names = kSerdeNamesKey, .always_all = true},
                catalog.serdes(), settings, plugins);
  plugins.default_transport = default_transport(plugins, Settings(settings));
  plugins.store = store_of(catalog, Settings(settings));
  return plugins;
}

std::string no_such(std::string_view noun, std::string_view name,
                    const std::vector<std::string>& valid) {
  std::string text =
      fmt::format("There is no {} '{}'.{}", noun, masked("", name), did_you_mean(name, valid));
  if (!valid.empty()) text += fmt::format(" Choose from: {}.", fmt::join(valid, ", "));
  return text;
}

}  // namespace weir
