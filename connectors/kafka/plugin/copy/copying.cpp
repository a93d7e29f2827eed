#include "connectors/kafka/plugin/parts.h"

namespace weir::kafka {

void add_copying(Registry& /*registry*/) {}

}  // namespace weir::kafka
