#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/config/connection_string.h"
#include "weir/properties.h"

namespace weir::kafka {

// How to reach one cluster. Its consumer, producer and admin client all start from this.
struct Cluster {
  std::vector<std::string> brokers;
  Properties client;  // Under librdkafka's names, without bootstrap.servers. Holds secrets.

  [[nodiscard]] std::string address() const;  // The brokers, comma-separated.

  // The value of a client setting; empty if it is not set.
  [[nodiscard]] std::string setting(std::string_view key) const;
  [[nodiscard]] bool uses_tls() const;
  [[nodiscard]] bool uses_sasl() const;
};

enum class AclResource { kCluster, kTopic, kGroup, kTransactionalId };

// Sentences for an authorization error, which name the ACL and the command that grants it.
// `operation` is as kafka-acls spells it: "Read", "DescribeConfigs".
[[nodiscard]] std::string missing_acl(const Cluster& cluster, std::string_view operation,
                                      AclResource resource, std::string_view name = "");

// librdkafka's text for a failed connection or login, followed by the cause and the fix where weir
// knows better, as for a fault of the loaded librdkafka.
[[nodiscard]] std::string explain_client_error(const Cluster& cluster, std::string_view reason);

// The settings less those of TLS and SASL, for a cluster that they were not written for.
[[nodiscard]] Properties without_security(Properties client);

// Java client settings under librdkafka's names; librdkafka's own names pass through. Throws
// InputError that names `prefix` and the key, never a value.
[[nodiscard]] Properties translate_client_settings(const Properties& java, std::string_view prefix);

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
