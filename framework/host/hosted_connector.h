#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framework/host/assignment.h"
#include "weir/connector.h"
#include "weir/metrics.h"
#include "weir/settings.h"

namespace weir {

// A configured connector, with what the host keeps for it.
struct HostedConnector {
  HostedConnector(std::string connector_name, std::unique_ptr<Connector> made,
                  const Settings& settings, Metrics& metrics);

  std::string name;
  std::string_view type;  // Of its factory.
  std::unique_ptr<Connector> connector;
  std::vector<DiagQuery> queries;
  std::vector<StreamAction> actions;
  Strategy strategy;

  Millis check_interval;
  Millis hung_after;
  Millis kill_timeout;

  std::unique_ptr<MetricHandle> datastreams;
  std::unique_ptr<MetricHandle> tasks;
  std::unique_ptr<MetricHandle> restarts;
  std::unique_ptr<MetricHandle> stop_failures;
};

using HostedConnectors = std::map<std::string, HostedConnector, std::less<>>;

}  // namespace weir
