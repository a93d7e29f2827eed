#include "diag/json_splice.h"

#include <nlohmann/json.hpp>

#include "framework/host/json.h"

namespace weir {

std::string splice_object(const JsonMembers& members) {
  std::string text = "{";
  for (const auto& [name, value] : members) {
    text.append(text.size() > 1 ? "," : "").append(json_text(name)).append(":").append(value);
  }
  return std::move(text += '}');
}

std::string splice_array(const std::vector<std::string>& items) {
  std::string text = "[";
  for (const std::string& item : items) text.append(text.size() > 1 ? "," : "").append(item);
  return std::move(text += ']');
}

}  // namespace weir
