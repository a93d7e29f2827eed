#include "connectors/balancer/collector/epoch_origin.h"

#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {

std::int64_t epoch_origin(PersistedMap& store, const std::string& key, std::int64_t now_ms) {
  constexpr int kFormatVersion = 1;
  if (!store.get(key)) {
    const std::string first =
        json_text(OrderedJson{{"version", kFormatVersion}, {"sinceMs", now_ms}});
    update(store, key, [&](const auto& stored) { return stored.value_or(first); });
  }
  return read_stored(
      store.get(key).value().value, key, kFormatVersion,
      [](const nlohmann::json& json) { return json.at("sinceMs").get<std::int64_t>(); });
}

}  // namespace weir::balancer
