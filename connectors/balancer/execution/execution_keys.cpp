#include "connectors/balancer/execution/execution_keys.h"

#include "config/syntax.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kAuto = "auto";

}  // namespace

ThrottleChoice read_throttle(const Settings& settings) {
  const std::string text = settings.text(kThrottle);
  std::string_view rate = trim(text);
  const std::string word = to_lower(trim(rate.substr(0, rate.find(':'))));
  if (word == kAuto && rate.find(':') == kNotFound) return {kDefaultCeiling, true};
  if (word == kAuto) rate.remove_prefix(rate.find(':') + 1);
  std::int64_t bytes = 0;
  try {
    bytes = parse_rate(rate);
  } catch (const InputError&) {
    settings.refuse(kThrottle,
                    "it must be a rate with a unit, such as 50MiB/s or 100MB/s, or auto, or auto "
                    "with a ceiling, such as auto:400MiB/s");
  }
  if (bytes < 1024) settings.refuse(kThrottle, "it must be at least 1.0 KiB/s");
  if (bytes > std::int64_t{1} << 40) settings.refuse(kThrottle, "it must be at most 1.0 TiB/s");
  return {bytes, word == kAuto};
}

}  // namespace weir::balancer
