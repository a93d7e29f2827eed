#pragma once

#include <memory>
#include <string_view>

#include "weir/clock.h"
#include "weir/properties.h"

namespace weir {

class Metrics;
class PersistedMap;
class Serde;
class Transport;

enum class StoreAccess {
  kReadWrite,
  kReadOnly,  // Creates nothing; a store that does not exist reads as empty.
};

// What the process offers a plugin. It outlives everything that it is passed to, and is safe from
// any thread. A look-up throws InputError that lists the valid names.
class Context {
 public:
  virtual ~Context() = default;

  [[nodiscard]] virtual const Clock& clock() const = 0;
  [[nodiscard]] virtual Metrics& metrics() = 0;

  // The host's settings in their native form. --bootstrap-server and --command-config appear as
  // `cluster.default.bootstrap.servers` and `cluster.default.config`.
  [[nodiscard]] virtual const Properties& settings() const = 0;

  // `coordinator.cluster`.
  [[nodiscard]] virtual std::string_view cluster_name() const = 0;

  [[nodiscard]] virtual const Serde& serde(std::string_view name) = 0;
  [[nodiscard]] virtual Transport& transport(std::string_view name) = 0;

  // The store that `persisted.data.*` describes, loaded whole; opened once and then shared.
  // `location` is a connection string for the store to place itself at; empty for the host's own.
  [[nodiscard]] virtual std::shared_ptr<PersistedMap> store(std::string_view location,
                                                            StoreAccess access) = 0;
};

}  // namespace weir
