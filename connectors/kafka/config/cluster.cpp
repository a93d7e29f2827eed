#include "connectors/kafka/config/cluster.h"

#include <fmt/format.h>

#include "config/text.h"

namespace weir::kafka {
namespace {

bool is_security_setting(const Properties::value_type& entry) {
  const std::string& key = entry.first;
  return key == "security.protocol" || key.starts_with("security.source.") ||
         key.starts_with("ssl.") || key.starts_with("sasl.") || key.starts_with("https.ca.") ||
         key.starts_with("enable.ssl.") || key.starts_with("enable.sasl.");
}

}  // namespace

Properties without_security(Properties client) {
  std::erase_if(client, is_security_setting);
  return client;
}

Properties only_security(Properties client) {
  std::erase_if(client, std::not_fn(is_security_setting));
  return client;
}

std::string Cluster::address() const { return fmt::format("{}", fmt::join(brokers, ",")); }

std::string Cluster::setting(std::string_view key) const {
  const auto found = client.find(key);
  return found == client.end() ? std::string() : found->second;
}

bool Cluster::uses_tls() const { return to_lower(setting("security.protocol")).ends_with("ssl"); }

bool Cluster::uses_sasl() const {
  return to_lower(setting("security.protocol")).starts_with("sasl");
}

int number_setting(const Cluster& cluster, std::initializer_list<std::string_view> names,
                   int fallback) {
  for (const std::string_view name : names) {
    if (const auto number = to_integer(cluster.setting(name))) return static_cast<int>(*number);
  }
  return fallback;
}

bool flag_setting(const Cluster& cluster, std::string_view name, bool fallback) {
  const std::string text = to_lower(cluster.setting(name));
  return text.empty() ? fallback : text.starts_with('t') || text == "1";
}

}  // namespace weir::kafka
