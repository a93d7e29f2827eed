#include "connectors/balancer/commands/commands.h"

namespace weir::balancer {

void add_demo_command(Registry& /*registry*/) {}

}  // namespace weir::balancer
