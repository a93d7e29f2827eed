#include "connectors/kafka/plugin/parts.h"

namespace weir::kafka {

void add_store(Registry& /*registry*/) {}

}  // namespace weir::kafka
