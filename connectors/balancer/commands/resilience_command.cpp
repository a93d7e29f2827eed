#include "connectors/balancer/commands/commands.h"

namespace weir::balancer {

void add_resilience_command(Registry& /*registry*/) {}

}  // namespace weir::balancer
