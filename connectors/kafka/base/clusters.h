#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kafka/config/cluster.h"

namespace weir::kafka {

// The `cluster.<name>.*` blocks of a host's settings. Connects to nothing.
class Clusters {
 public:
  explicit Clusters(const Properties& host_settings);

  // The block that lists one of these brokers, over `fallback` (translated already), whose
  // connection and security keys count only where there is no such block. The brokers are the
  // block's own, so that a connection string cannot lead its credentials elsewhere.
  [[nodiscard]] Cluster resolve(const ConnectionString& where,
                                const Properties& fallback = {}) const;

  // The block of that name; "default" is --bootstrap-server.
  [[nodiscard]] std::optional<Cluster> named(std::string_view name) const;

  [[nodiscard]] const std::map<std::string, Cluster, std::less<>>& all() const { return blocks_; }

 private:
  std::map<std::string, Cluster, std::less<>> blocks_;
};

}  // namespace weir::kafka
