#include "weir/entry_point.h"

#include "connectors/kafka/audit/audit_command.h"
#include "connectors/kafka/audit/audit_routes.h"
#include "connectors/kafka/connect/connect_command.h"
#include "connectors/kafka/plugin/parts.h"
#include "connectors/kafka/store/store.h"

namespace weir::kafka {
namespace {

void add_all(Registry& registry) {
  add_cluster_keys(registry);
  add_copying(registry);
  add_offsets_route(registry);
  add_audit_routes(registry);
  add_audit_command(registry);
  add_connect_command(registry);
  add_store(registry);
  registry.add_console({.name = "kafka", .files = console_files()});
}

}  // namespace
}  // namespace weir::kafka

WEIR_PLUGIN("kafka", weir::kafka::add_all)
