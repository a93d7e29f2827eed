#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "framework/api/changing_secrets.h"
#include "weir/properties.h"

namespace weir::kafka {

[[nodiscard]] std::string to_base64url(std::string_view bytes);  // With no padding.

// From the jwt.* keys of oauth_settings.h, without that start. With no key it is not signed.
[[nodiscard]] std::string make_jwt(const Properties& recipe, std::int64_t now_ms);

// From a JWT's claims, which it does not check, and the `expires_in` of the reply that brought the
// token. Nothing if neither says.
[[nodiscard]] std::optional<Validity> token_validity(std::string_view token,
                                                     std::string_view expires_in,
                                                     std::int64_t now_ms);

}  // namespace weir::kafka
