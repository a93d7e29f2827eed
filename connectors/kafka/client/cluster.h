#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/properties.h"
#include "connectors/kafka/client/connection_string.h"

namespace weir::kafka {

// How to reach one cluster. Its consumer, producer and admin client all start from this.
struct Cluster {
  std::vector<std::string> brokers;
  Properties client;  // Under librdkafka's names, without bootstrap.servers. Holds secrets.

  [[nodiscard]] std::string address() const;  // The brokers, comma-separated.
};

// Java client settings under librdkafka's names; librdkafka's own names pass through. Throws
// InputError that names `prefix` and the key, never a value.
[[nodiscard]] Properties translate_client_settings(const Properties& java, std::string_view prefix);

// The `cluster.<name>.*` blocks of a host's settings. Connects to nothing.
class Clusters {
 public:
  explicit Clusters(const Properties& host_settings);

  // The block that lists one of these brokers, over `fallback` (translated already), whose
  // connection and security keys count only where there is no such block.
  [[nodiscard]] Cluster resolve(const ConnectionString& where,
                                const Properties& fallback = {}) const;

  // The block of that name; "default" is --bootstrap-server.
  [[nodiscard]] std::optional<Cluster> named(std::string_view name) const;

  [[nodiscard]] const std::map<std::string, Cluster, std::less<>>& all() const { return blocks_; }

 private:
  std::map<std::string, Cluster, std::less<>> blocks_;
};

}  // namespace weir::kafka
