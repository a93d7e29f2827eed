#pragma once

#include <string>
#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

struct JaasLogin {
  std::string module;
  Properties options;
};

// One `Module flag key="value" ...;` entry, as in sasl.jaas.config. Throws InputError that gives a
// position and never quotes the line.
[[nodiscard]] JaasLogin parse_jaas(std::string_view line);

}  // namespace weir::kafka
