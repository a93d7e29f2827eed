#pragma once

#include <string_view>

#include "connectors/kafka/config/connection_string.h"
#include "weir/datastream.h"

namespace weir::balancer {

// An end of a datastream that must name one topic. Throws InputError that names `field`.
[[nodiscard]] inline kafka::ConnectionString parse_topic(const Endpoint& endpoint,
                                                         std::string_view field) {
  kafka::ConnectionString where = kafka::parse_connection_string(endpoint.connection_string, field);
  kafka::check_topic_name(where.topic, field);
  return where;
}

}  // namespace weir::balancer
