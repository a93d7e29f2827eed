#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/config/connection_string.h"

// Finds out what listens on a port that weir's client could not use. It sends no credentials.
namespace weir::kafka::connect {

struct Lookup {
  std::vector<std::string> addresses;
  std::string error;
};

// `family` is a value of broker.address.family.
[[nodiscard]] Lookup look_up(const std::string& host, std::string_view family);

enum class Answer { kClosed, kSilent, kKafka, kOther };  // To an ApiVersions request.

struct PortFacts {
  int tcp_error = 0;  // An errno.
  Answer plain = Answer::kClosed;

  bool speaks_tls = false;
  bool asks_for_certificate = false;
  std::string issuer;  // Of its own certificate.
  std::vector<std::string> names;
  Answer within_tls = Answer::kClosed;
};

// Of the first of these addresses that takes a connection. It blocks for some seconds at most.
[[nodiscard]] PortFacts probe_port(const BrokerAddress& broker,
                                   const std::vector<std::string>& addresses);

}  // namespace weir::kafka::connect
