#pragma once

#include <string>
#include <utility>
#include <vector>

#include "weir/connector.h"

namespace weir {

// Each host's name and its payload for one subquery.
using HostPayloads = std::vector<std::pair<std::string, std::string>>;

// The payload of allStatus. With `as_json`, no JSON in it is wrapped in a string.
[[nodiscard]] std::string merge_payloads(DiagQuery::Merge merge, const HostPayloads& payloads,
                                         bool as_json);

}  // namespace weir
