#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weir/command.h"
#include "weir/connector.h"
#include "weir/context.h"
#include "weir/membership.h"
#include "weir/metrics.h"
#include "weir/route.h"
#include "weir/settings.h"

namespace weir {

// A named way to make a connector, transport or serde. `make` connects to nothing, so that
// `weir serve --check` can call it, and throws InputError for a bad setting.
template <typename Product>
struct Factory {
  std::string_view type;
  std::vector<std::string_view> class_names;  // Brooklin's Java classes that mean this type.
  std::string_view help;
  Keys keys;  // Under `connector.<name>.`, `transportProvider.<name>.` or `serde.<name>.`.

  // For the reference: what a connector reads of a datastream's metadata, and what it measures.
  Keys metadata_keys;
  std::vector<Metric> metrics;

  std::function<std::unique_ptr<Product>(Context&, const std::string& name, const Settings&)> make;
};

// A value of `persisted.data.backing.method`. `open` blocks until the map is loaded.
struct StoreFactory {
  std::string_view method;
  std::function<std::shared_ptr<PersistedMap>(const Properties& settings, std::string_view location,
                                              StoreAccess access)>
      open;

  // Enters the group of the hosts that share the store and the name `cluster`, and returns without
  // waiting for it. A store that leaves this out serves one host alone.
  std::function<std::unique_ptr<Membership>(const Properties& settings, std::string_view cluster,
                                            std::string_view instance)>
      join;
};

// Host settings that a plugin reads from Context::settings(), under their full names.
struct SettingsGroup {
  Keys keys;
  std::function<void(const Properties& settings)> check;  // Optional; connects to nothing.
};

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

// A plugin's part of the console. The files are served to anyone under /console/<name>/, and the
// page imports panels.js from among them. CMake's weir_embed_files makes the list.
struct ConsolePart {
  std::string_view name;
  std::vector<EmbeddedFile> files;
};

// What a plugin offers. It registers while it loads and does nothing else then; a name that is
// taken is refused.
class Registry {
 public:
  virtual ~Registry() = default;
  virtual void add_connector(Factory<Connector> factory) = 0;
  virtual void add_transport(Factory<Transport> factory) = 0;
  virtual void add_serde(Factory<Serde> factory) = 0;
  virtual void add_store(StoreFactory factory) = 0;
  virtual void add_settings(SettingsGroup group) = 0;
  virtual void add_route(Route route) = 0;
  virtual void add_command(Command command) = 0;
  virtual void add_console(ConsolePart part) = 0;
};

}  // namespace weir
