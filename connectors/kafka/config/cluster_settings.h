#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weir/properties.h"

// Java's client settings in librdkafka's terms. rdkafka/settings.h has librdkafka check the result.
namespace weir::kafka {

struct ClientSetting {
  std::string key;   // As the user wrote it.
  std::string name;  // librdkafka's.
  std::string value;
  bool optional = false;  // Java knows it, so it is no mistake if librdkafka does not.
};

// Leaves out the settings that mean nothing outside a JVM. Throws InputError, naming `prefix` and
// the key, for one that weir does not offer.
[[nodiscard]] std::vector<ClientSetting> rename_client_settings(Properties given,
                                                                std::string_view prefix);

// The warning for a key that librdkafka does not know. It suggests the nearest of `library_keys`
// and Java's keys.
[[nodiscard]] std::string describe_unknown_key(std::string_view prefix, const std::string& key,
                                               std::vector<std::string> library_keys);

}  // namespace weir::kafka
