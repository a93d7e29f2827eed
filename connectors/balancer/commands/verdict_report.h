#pragma once

#include <string>

#include "connectors/balancer/verify/verify.h"

namespace weir::balancer {

// For a person: the first few findings of each rule, and the answer last.
[[nodiscard]] std::string verdict_report(const Verdict& verdict, std::size_t entries, bool colour);

// With every finding.
[[nodiscard]] std::string to_json(const Verdict& verdict, std::size_t entries);

}  // namespace weir::balancer
