#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::kafka {

// kafka://host:port,host:port/topic, or kafkassl:// for TLS.
struct ConnectionString {
  bool tls = false;
  std::vector<std::string> brokers;  // "host:port", sorted by host and then by port number.
  std::string topic;                 // A name or a pattern, as the connector reads it.

  [[nodiscard]] std::string canonical() const;
};

// Both throw InputError that names `field`.
[[nodiscard]] ConnectionString parse_connection_string(std::string_view text,
                                                       std::string_view field);
[[nodiscard]] std::vector<std::string> parse_brokers(std::string_view text, std::string_view field);

// Throws InputError that names `field` unless Kafka allows a topic of this name.
void check_topic_name(std::string_view name, std::string_view field);

}  // namespace weir::kafka
