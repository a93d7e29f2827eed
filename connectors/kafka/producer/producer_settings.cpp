#include "connectors/kafka/producer/producer_settings.h"

#include <fmt/format.h>

#include <array>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

// Each of these stands for the keys that start with it.
constexpr std::array kLibraryOnly{"api.version.",
                                  "broker.address.ttl",
                                  "broker.version.fallback",
                                  "debug",
                                  "message.copy.max.bytes",
                                  "queue.buffering.backpressure.threshold",
                                  "queuing.strategy",
                                  "socket.max.fails",
                                  "sticky.partitioning.linger.ms",
                                  "topic.blacklist",
                                  "topic.metadata.propagation.max.ms",
                                  "topic.metadata.refresh.fast.",
                                  "topic.metadata.refresh.sparse",
                                  "transactional.id"};

}  // namespace

BatchRules batch_rules(const Cluster& cluster) {
  BatchRules rules;
  for (const char* key : {"compression.codec", "compression.type"}) {
    if (const auto codec = codec_named(to_lower(cluster.setting(key)))) rules.codec = codec;
  }
  // Each codec has its own range of levels.
  if (const int level = number_setting(cluster, {"compression.level"}, -1);
      rules.codec && level >= 0) {
    rules.level = level;
  }
  rules.max_records = number_setting(cluster, {"batch.num.messages"}, rules.max_records);
  return rules;
}

void check_producer_settings(const Properties& client, std::string_view prefix) {
  for (const auto& [key, value] : client) {
    for (const char* start : kLibraryOnly) {
      if (!key.starts_with(start)) continue;
      throw InputError(fmt::format(
          "{}{}: weir copies with a producer of its own, which has no such setting. Remove it.",
          prefix, key));
    }
  }
}

}  // namespace weir::kafka
