#include "framework/host/process_context.h"

#include <fmt/core.h>

#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "weir/errors.h"
#include "weir/serde.h"
#include "weir/transport.h"

namespace weir {

ProcessContext::ProcessContext(const Catalog& catalog, Properties settings, const Clock& clock,
                               Metrics& metrics)
    : clock_(clock),
      metrics_(metrics),
      settings_(std::move(settings)),
      plugins_(configure_plugins(catalog, settings_)),
      cluster_name_(Settings(settings_).text(kClusterNameKey)) {
  settings_[std::string(kDefaultTransportKey.name)] = plugins_.default_transport;
}

ProcessContext::~ProcessContext() = default;

template <typename Product>
std::unique_ptr<Product> ProcessContext::make(const Instance<Product>& instance) {
  std::string cause = "it returned nothing";
  try {
    const Settings own(settings_, instance.prefix);
    if (auto product = instance.offered->factory.make(*this, instance.name, own)) return product;
  } catch (const InputError&) {
    throw;
  } catch (...) {
    cause = current_error();
  }
  throw InputError(fmt::format(
      "the plugin {} failed to make '{}': {}. Check the settings {}*, fix the plugin, or take it "
      "off the plugin path.",
      instance.offered->file, instance.name, cause, instance.prefix));
}

template <typename Product>
Product& ProcessContext::find(Made<Product>& made, const std::vector<Instance<Product>>& instances,
                              std::string_view noun, std::string_view name) {
  for (const auto& instance : instances) {
    if (instance.name != name) continue;
    MutexLock lock(made.mutex);
    Slot<Product>& slot = made.slots[instance.name];
    lock.unlock();
    const MutexLock making(slot.making);
    if (!slot.product) slot.product = make(instance);
    return *slot.product;
  }
  throw InputError(no_such(noun, name, names_of(instances)));
}

std::unique_ptr<Connector> ProcessContext::make_connector(const Instance<Connector>& instance) {
  return make(instance);
}

const Serde& ProcessContext::serde(std::string_view name) {
  return find(serdes_, plugins_.serdes, "serde", name);
}

Transport& ProcessContext::transport(std::string_view name) {
  return find(transports_, plugins_.transports, "transport",
              name.empty() ? plugins_.default_transport : name);
}

std::shared_ptr<PersistedMap> ProcessContext::store(std::string_view location, StoreAccess access) {
  if (plugins_.store == nullptr) {
    throw InputError(fmt::format(
        "no plugin offers the store '{}'. Install it in ../lib/weir beside the program, or set {}.",
        kStoreMethodKey.fallback, kStoreMethodKey.name));
  }
  MutexLock lock(stores_mutex_);
  StoreSlot& slot = stores_[{std::string(location), access}];
  lock.unlock();
  const MutexLock opening(slot.opening);
  if (!slot.map) slot.map = plugins_.store->open(settings_, location, access);
  return slot.map;
}

std::unique_ptr<Membership> ProcessContext::join(std::string_view instance) const {
  if (plugins_.store == nullptr || !plugins_.store->join) return nullptr;
  return plugins_.store->join(settings_, cluster_name_, instance);
}

}  // namespace weir
