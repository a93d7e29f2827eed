#pragma once

#include <map>
#include <memory>
#include <string>

#include "framework/api/dead_hosts.h"
#include "framework/api/mutex.h"
#include "framework/host/catalog.h"
#include "framework/host/configured_plugins.h"
#include "weir/context.h"

namespace weir {

// The Context of a host or a command. Serdes, transports and stores are made when first asked for.
class ProcessContext final : public Context, public HostContext {
 public:
  // `settings` are native. The catalog, the clock and the metrics must outlive the context.
  ProcessContext(const Catalog& catalog, Properties settings, const Clock& clock, Metrics& metrics);
  ~ProcessContext() override;

  [[nodiscard]] const ConfiguredPlugins& plugins() const { return plugins_; }
  [[nodiscard]] std::unique_ptr<Connector> make_connector(const Instance<Connector>& instance);

  [[nodiscard]] const Clock& clock() const override { return clock_; }
  [[nodiscard]] Metrics& metrics() override { return metrics_; }
  [[nodiscard]] const Properties& settings() const override { return settings_; }
  [[nodiscard]] std::string_view cluster_name() const override { return cluster_name_; }
  [[nodiscard]] const Serde& serde(std::string_view name) override;
  [[nodiscard]] Transport& transport(std::string_view name) override;
  [[nodiscard]] std::shared_ptr<PersistedMap> store(std::string_view location,
                                                    StoreAccess access) override;

  void set_instance(std::string instance) { instance_ = std::move(instance); }  // Before any task.
  [[nodiscard]] const std::string& instance() const override { return instance_; }
  [[nodiscard]] DeadHosts& dead_hosts() override { return dead_hosts_; }

  // Enters the group of this cluster's hosts. Null if the store serves one host alone.
  [[nodiscard]] std::unique_ptr<Membership> join(std::string_view instance) const;

 private:
  // Each has a lock of its own, since a factory may look up what it builds on.
  template <typename Product>
  struct Slot {
    Mutex making;
    std::unique_ptr<Product> product GUARDED_BY(making);
  };
  template <typename Product>
  struct Made {
    Mutex mutex;
    std::map<std::string, Slot<Product>, std::less<>> slots GUARDED_BY(mutex);
  };

  // Has a lock of its own, so that a store that is slow to open holds up no other.
  struct StoreSlot {
    Mutex opening;
    std::shared_ptr<PersistedMap> map GUARDED_BY(opening);
  };

  template <typename Product>
  std::unique_ptr<Product> make(const Instance<Product>& instance);
  template <typename Product>
  Product& find(Made<Product>& made, const std::vector<Instance<Product>>& instances,
                std::string_view noun, std::string_view name);

  const Clock& clock_;
  Metrics& metrics_;
  Properties settings_;
  const ConfiguredPlugins plugins_;
  const std::string cluster_name_;
  std::string instance_;
  DeadHosts dead_hosts_;

  Mutex stores_mutex_;
  std::map<std::pair<std::string, StoreAccess>, StoreSlot> stores_ GUARDED_BY(stores_mutex_);

  Made<Serde> serdes_;
  Made<Transport> transports_;
};

}  // namespace weir
