#include "connectors/balancer/state/slow_brokers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr int kSlowBrokersVersion = 1;

std::string slow_brokers_key(std::string_view cluster_id, std::string_view monitor) {
  return fmt::format("slow-brokers/{}/{}", cluster_id, monitor);
}

std::vector<SlowBroker> decode_slow_brokers(const std::string& value, std::string_view cluster_id,
                                            std::int64_t now_ms) {
  const std::string what = fmt::format("the slow brokers of cluster {}", cluster_id);
  return read_stored(value, what, kSlowBrokersVersion, [&](const nlohmann::json& json) {
    std::vector<SlowBroker> brokers;
    if (json.at("untilMs").get<std::int64_t>() <= now_ms) return brokers;
    for (const auto& item : json.at("brokers")) {
      brokers.push_back({.id = BrokerId{item.at("id").get<std::int32_t>()},
                         .since_ms = item.at("sinceMs").get<std::int64_t>(),
                         .round_trip = item.at("roundTrip").get<std::string>(),
                         .replication = item.at("replication").get<std::string>()});
      if (const auto& until = item.at("demotedUntilMs"); !until.is_null()) {
        brokers.back().demoted_until_ms = until.get<std::int64_t>();
      }
    }
    return brokers;
  });
}

}  // namespace

HealthFinding slow_broker_finding(const SlowBroker& broker, const FixCommands& commands) {
  std::string cause = fmt::format("Broker {} is slow.", broker.id);
  for (const std::string& evidence : {broker.round_trip, broker.replication}) {
    if (!evidence.empty()) cause += ' ' + evidence;
  }
  return {.rule = "slow-broker",
          .subject = fmt::to_string(broker.id),
          .level = FindingLevel::kWarn,
          .cause = std::move(cause),
          .fix =
              "Look at its disks, its network and its JVM's pauses. Until that is put right, "
              "take leadership off it.",
          .command =
              commands.plan_and_apply(fmt::format("--demote-brokers {} --goals none", broker.id)),
          .brokers = {broker.id}};
}

std::vector<SlowBroker> read_slow_brokers(const PersistedMap& map, std::string_view cluster_id,
                                          std::int64_t now_ms, std::string_view monitor) {
  const std::string wanted = slow_brokers_key(cluster_id, monitor);
  std::vector<SlowBroker> all;
  for (const auto& [key, stored] : map.scan(wanted)) {
    if (!monitor.empty() && key != wanted) continue;
    const auto brokers = decode_slow_brokers(stored.value, cluster_id, now_ms);
    all.insert(all.end(), brokers.begin(), brokers.end());
  }
  std::ranges::sort(all, {}, [](const SlowBroker& b) { return std::pair(b.id, b.since_ms); });
  all.erase(std::ranges::unique(all, {}, &SlowBroker::id).begin(), all.end());
  return all;
}

void store_slow_brokers(PersistedMap& map, std::string_view cluster_id, std::string_view monitor,
                        const std::vector<SlowBroker>& brokers, std::int64_t until_ms) {
  const std::string key = slow_brokers_key(cluster_id, monitor);
  if (brokers.empty() && !map.get(key)) return;
  OrderedJson list = OrderedJson::array();
  for (const SlowBroker& broker : brokers) {
    list.push_back({{"id", broker.id},
                    {"sinceMs", broker.since_ms},
                    {"roundTrip", broker.round_trip},
                    {"replication", broker.replication},
                    {"demotedUntilMs", or_null(broker.demoted_until_ms)}});
  }
  update(map, key, [&](const std::optional<std::string>& value) -> std::optional<std::string> {
    if (value) (void)decode_slow_brokers(*value, cluster_id, 0);  // A newer weir's value stays.
    if (brokers.empty()) return std::nullopt;
    return json_text(
        OrderedJson{{"version", kSlowBrokersVersion}, {"untilMs", until_ms}, {"brokers", list}});
  });
}

}  // namespace weir::balancer
