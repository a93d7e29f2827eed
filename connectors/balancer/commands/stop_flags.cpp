#include "connectors/balancer/commands/stop_flags.h"

#include "config/text.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::balancer {

kafka::Cluster cluster_to_restart(Invocation& invocation) {
  const auto cluster = kafka::Clusters(invocation.context().settings()).named("default");
  if (!cluster) throw InputError("no cluster is given. Name it with --bootstrap-server HOST:PORT.");
  return *cluster;
}

BrokerSet named_nodes(const Invocation& invocation) {
  BrokerSet nodes;
  for (const std::string& argument : invocation.arguments()) {
    // An empty one, as from an unset variable, must not come to mean all brokers.
    const std::vector<std::string> items = split_list(argument);
    for (const std::string& item : items.empty() ? std::vector{argument} : items) {
      nodes.insert(parse_marked_broker(item));
    }
  }
  return nodes;
}

std::string downtime_advice(const StopVerdict& verdict) {
  if (!is_never_safe(verdict)) return "";
  return "Give what is never safe more replicas, or accept its downtime with --allow-downtime.\n";
}

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (std::size_t end = text.find('\n'); end != kNotFound; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return lines + printable(text);
}

}  // namespace weir::balancer
