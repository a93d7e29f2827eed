#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "weir/registry.h"

namespace weir {

template <typename Product>
struct Offered {
  Factory<Product> factory;
  std::string file;  // Of the plugin.
};

// Everything that the program and its plugins have registered. It is filled on one thread before
// anything runs, and its entries never move.
class Catalog final : public Registry {
 public:
  Catalog();

  // Runs a plugin's registration. Throws InputError if it takes a name that is taken.
  void add_plugin(const std::string& name, const std::string& file, void (*add)(Registry&));
  [[nodiscard]] bool has_file(const std::string& file) const;

  void add_connector(Factory<Connector> factory) override;
  void add_transport(Factory<Transport> factory) override;
  void add_serde(Factory<Serde> factory) override;
  void add_store(StoreFactory factory) override;
  void add_settings(SettingsGroup group) override;
  void add_route(Route route) override;
  void add_command(Command command) override;
  void add_console(ConsolePart part) override;

  [[nodiscard]] const std::deque<Offered<Connector>>& connectors() const { return connectors_; }
  [[nodiscard]] const std::deque<Offered<Transport>>& transports() const { return transports_; }
  [[nodiscard]] const std::deque<Offered<Serde>>& serdes() const { return serdes_; }
  [[nodiscard]] const std::deque<StoreFactory>& stores() const { return stores_; }
  [[nodiscard]] const std::deque<SettingsGroup>& settings() const { return settings_; }
  [[nodiscard]] const std::deque<Route>& routes() const { return routes_; }
  [[nodiscard]] const std::deque<Command>& commands() const { return commands_; }
  [[nodiscard]] const std::deque<ConsolePart>& console() const { return console_; }

 private:
  void claim(std::string_view kind, std::string_view name);

  std::string file_ = "weir itself";           // Who is registering.
  std::map<std::string, std::string> owners_;  // The file behind each kind and name.
  std::deque<Offered<Connector>> connectors_;
  std::deque<Offered<Transport>> transports_;
  std::deque<Offered<Serde>> serdes_;
  std::deque<StoreFactory> stores_;
  std::deque<SettingsGroup> settings_;
  std::deque<Route> routes_;
  std::deque<Command> commands_;
  std::deque<ConsolePart> console_;
};

}  // namespace weir
