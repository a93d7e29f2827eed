#pragma once

#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

// A rack that is named /site/rack lies in the site /site.
namespace weir::balancer {

// Each broker's site, in their order. Any other rack is a site by itself, and so is every rack of a
// cluster that is all in one site. The names point into the brokers.
[[nodiscard]] std::vector<std::string_view> sites_of(const std::vector<Broker>& brokers);

// Whether `place` is that rack or its site, which may be written without its slash.
[[nodiscard]] bool lies_in(std::string_view rack, std::string_view place);

}  // namespace weir::balancer
