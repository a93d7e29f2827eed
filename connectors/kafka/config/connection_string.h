#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::kafka {

struct BrokerAddress {
  std::string host;  // An IPv6 address has no brackets here.
  std::int32_t port = 0;

  auto operator<=>(const BrokerAddress&) const = default;
  [[nodiscard]] std::string text() const;
};

// kafka://host:port,host:port/topic, or kafkassl:// for TLS.
struct ConnectionString {
  bool tls = false;
  std::vector<std::string> brokers;  // "host:port", sorted by host and then by port number.
  std::string topic;                 // A name or a pattern, as the connector reads it.

  [[nodiscard]] std::string canonical() const;
};

// Each throws InputError that names `field`.
[[nodiscard]] ConnectionString parse_connection_string(std::string_view text,
                                                       std::string_view field);
[[nodiscard]] std::vector<std::string> parse_brokers(std::string_view text, std::string_view field);
[[nodiscard]] BrokerAddress parse_broker(std::string_view text, std::string_view field);

// Throws InputError that names `field` unless Kafka allows a topic of this name.
void check_topic_name(std::string_view name, std::string_view field);

}  // namespace weir::kafka
