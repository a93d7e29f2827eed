#pragma once

#include "connectors/kafka/config/setting_reader.h"

namespace weir::kafka {

// Takes the ssl.* settings in Java's or librdkafka's spelling, and gives stores as PEM text:
// ssl.ca.pem, ssl.key.pem and ssl.certificate.pem.
[[nodiscard]] Properties take_tls_settings(SettingReader& in);

}  // namespace weir::kafka
