#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "connectors/kafka/exact/map_store.h"

namespace weir::kafka {

// As MapStore::content(), for a caller that a stop must not keep waiting. Many share the map topic,
// so its calls cannot be interrupted: they run on this queue of the workers instead. After the stop
// each throws RetriableError at once, and a write that was under way may yet take effect.
[[nodiscard]] std::shared_ptr<PersistedMap> cancellable_content(std::shared_ptr<MapStore> store,
                                                                std::string queue,
                                                                std::stop_token stop);

}  // namespace weir::kafka
