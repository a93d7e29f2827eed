#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The client settings that weir knows, under librdkafka's names, apart from those of logins.
namespace weir::kafka {

[[nodiscard]] std::vector<std::string> client_keys();
[[nodiscard]] bool is_client_key(std::string_view name);

// What the setting must be, as in "true or false", if `value` is not that.
[[nodiscard]] std::optional<std::string> client_value_fault(std::string_view name,
                                                            std::string_view value);

}  // namespace weir::kafka
