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

// A client setting, which has been checked, under the first of its names that is given.
[[nodiscard]] int number_setting(const Cluster& cluster,
                                 std::initializer_list<std::string_view> names, int fallback);
[[nodiscard]] bool flag_setting(const Cluster& cluster, std::string_view name, bool fallback);

enum class AclResource { kCluster, kTopic, kGroup, kTransactionalId };

// Sentences for an authorization error, which name the ACL and the command that grants it.
// `operation` is as kafka-acls spells it: "Read", "DescribeConfigs".
[[nodiscard]] std::string missing_acl(const Cluster& cluster, std::string_view operation,
                                      AclResource resource, std::string_view name = "");

// The settings less those of TLS and SASL, for a cluster that they were not written for.
[[nodiscard]] Properties without_security(Properties client);
[[nodiscard]] Properties only_security(Properties client);

}  // namespace weir::kafka
