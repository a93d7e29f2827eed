#include "connectors/balancer/stream/connectors.h"

namespace weir::balancer {

void add_balancer(Registry& /*registry*/) {}

}  // namespace weir::balancer
