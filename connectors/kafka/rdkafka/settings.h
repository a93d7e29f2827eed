#pragma once

#include <string>
#include <string_view>

#include "connectors/kafka/config/cluster.h"

// The parts of client settings that depend on the loaded librdkafka.
namespace weir::kafka {

// Java client settings under librdkafka's names; librdkafka's own names pass through. Throws
// InputError that names `prefix` and the key, never a value.
[[nodiscard]] Properties translate_client_settings(const Properties& java, std::string_view prefix);

// librdkafka's text for a failed connection or login, followed by the cause and the fix where weir
// knows better, as for a fault of the loaded librdkafka.
[[nodiscard]] std::string explain_client_error(const Cluster& cluster, std::string_view reason);

}  // namespace weir::kafka
