#pragma once

#include "connectors/kafka/base/clusters.h"

namespace weir::kafka {

// As Clusters::resolve(), for `settings` that do not say which cluster they are meant for. If their
// password or client certificate would go there, it throws InputError that names `prefix`, and
// `home_key` as the setting that would say it.
[[nodiscard]] Cluster resolve_unlisted(const Clusters& clusters, const ConnectionString& where,
                                       const Properties& settings, std::string_view prefix,
                                       std::string_view home_key);

}  // namespace weir::kafka
