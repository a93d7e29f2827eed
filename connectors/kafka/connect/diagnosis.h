#pragma once

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/connect/port_probe.h"
#include "connectors/kafka/connect/report.h"
#include "connectors/kafka/protocol/messages.h"

// From what one address did to the step that fails there. It calls nothing.
namespace weir::kafka::connect {

// Each group of fields is filled in only if the one before leaves the cause open.
struct AddressFacts {
  BrokerAddress address;
  Lookup lookup;

  // With the user's settings.
  std::string error;
  wire::Versions versions;
  Metadata metadata;

  PortFacts port;

  // With the same settings less their SASL login.
  std::string greeting_error;
  bool greeting_was_refused = false;  // By weir, as for a certificate, and not by a hang-up.
  std::vector<std::string> mechanisms;

  [[nodiscard]] bool works() const { return lookup.error.empty() && error.empty(); }
};

// The steps in their order, up to the first that fails.
[[nodiscard]] Steps diagnose(const AddressFacts& facts, const Cluster& cluster);

// One step for a broker, from the facts of the address that it advertises.
[[nodiscard]] Step diagnose_broker(std::int32_t id, const AddressFacts& facts,
                                   const Cluster& cluster, const std::string& cluster_id);

}  // namespace weir::kafka::connect
