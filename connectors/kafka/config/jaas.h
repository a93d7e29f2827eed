#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weir/properties.h"

namespace weir::kafka {

struct JaasLogin {
  std::string module;
  Properties options;
};

// One `Module flag key="value" ...;` entry, as in sasl.jaas.config. Throws InputError that gives a
// position and never quotes the line.
[[nodiscard]] JaasLogin parse_jaas(std::string_view line);

// The modules of the entry `name { ... };` in a JAAS file. Throws likewise, also if there is none.
[[nodiscard]] std::vector<JaasLogin> parse_jaas_file(std::string_view text, std::string_view name);

// From -DNAME=VALUE in KAFKA_OPTS, where Kafka's tools take the JAAS file from. Empty if not set.
[[nodiscard]] std::string java_property(std::string_view name);

}  // namespace weir::kafka
