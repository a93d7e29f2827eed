#include "connectors/balancer/commands/commands.h"

namespace weir::balancer {

void add_metrics_commands(Registry& /*registry*/) {}

}  // namespace weir::balancer
