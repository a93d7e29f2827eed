#include "config/properties.h"
#include "tests/fuzz/fuzz.h"

WEIR_FUZZ(properties, "input/client.properties") {
  for (const auto& [key, value] : weir::parse_properties(data, "fuzz")) {
    (void)weir::masked(key, value);
  }
}
