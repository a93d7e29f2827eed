#include "connectors/balancer/metrics/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weir::balancer {

Fingerprint fingerprint(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

}  // namespace weir::balancer
