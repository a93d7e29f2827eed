#include "config/files.h"
#include "config/masking.h"
#include "config/syntax.h"
#include "config/text.h"
#include "tests/fuzz/fuzz.h"
#include "weir/properties.h"
#include "weir/settings.h"

namespace weir {

WEIR_FUZZ(properties, "input/client.properties host/brooklin-server.properties") {
  const Properties properties = parse_properties(decode_text(std::string(data), "fuzz"), "fuzz");
  for (const auto& [key, value] : properties) {
    fuzz::check(is_utf8(key) && is_utf8(value), "keys and values are UTF-8");
    (void)masked_if_in_doubt(key, value);
    const std::string shown = printable(without_credentials(value));
    fuzz::check(printable(shown) == shown, "what is shown has no control character");
  }
}

// The first byte picks a type of setting, and the rest is its value.
WEIR_FUZZ(setting_value, "host/setting-value.txt") {
  if (data.empty()) return;
  const auto type = static_cast<unsigned char>(data[0]) % (static_cast<int>(KeyType::kIdList) + 1);
  const Key key{.name = "aMs", .type = static_cast<KeyType>(type), .choices = "one,two"};
  Settings(Properties{{"aMs", std::string(data.substr(1))}}).check({key});
}

}  // namespace weir
