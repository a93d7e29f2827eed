#include "connectors/balancer/model/placement_constraints.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "config/text.h"

namespace weir::balancer {

void set_placement_constraints(std::string_view value, Topic& topic) {
  constexpr std::int64_t kMostReplicas = 32767;
  value = trim(value);
  if (value.empty() || value.starts_with(',') || value.starts_with("null")) return;
  try {
    nlohmann::json rules;
    std::istringstream(std::string(value)) >> rules;
    if (rules.is_object() && rules.empty()) return;
    std::int64_t observers = 0;
    for (const auto& rule : rules["observers"]) {
      observers += std::clamp<std::int64_t>(rule.value("count", 0), 0, kMostReplicas);
    }
    topic.observers = static_cast<std::int32_t>(std::min(observers, kMostReplicas));
  } catch (const nlohmann::json::exception&) {
    topic.observers = 0;
  }
  topic.constrained = true;
}

}  // namespace weir::balancer
