#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/properties.h"

namespace weir {

enum class DatastreamStatus { kInitializing, kReady, kPaused, kStopping, kStopped, kDeleting };

// The source or the destination of a datastream. An empty string is a field that was left out.
struct Endpoint {
  std::string connection_string;
  std::optional<std::int32_t> partitions;
  std::string key_serde;
  std::string payload_serde;
  std::string envelope_serde;
  bool operator==(const Endpoint&) const = default;
};

// One deployed use of a connector.
struct Datastream {
  std::string name;
  std::string connector_name;
  std::string transport_name;
  Endpoint source;
  Endpoint destination;
  DatastreamStatus status = DatastreamStatus::kInitializing;
  Properties metadata;
  bool operator==(const Datastream&) const = default;
};

}  // namespace weir
