#include "connectors/balancer/stream/connectors.h"

namespace weir::balancer {

void add_collector(Registry& /*registry*/) {}

}  // namespace weir::balancer
