#include "connectors/balancer/model/resource.h"

#include "weir/units.h"

namespace weir::balancer {

std::string format_byte_rate(double bytes_per_sec) { return format_size(bytes_per_sec) + "/s"; }

}  // namespace weir::balancer
