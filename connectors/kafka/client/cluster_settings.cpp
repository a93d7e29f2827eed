#include "connectors/kafka/client/cluster.h"

namespace weir::kafka {

Properties translate_client_settings(const Properties& java, std::string_view) { return java; }

}  // namespace weir::kafka
