#include "connectors/kafka/config/client_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr std::int64_t kAnyInt = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kTrueOrFalse = "true, false";
constexpr std::string_view kCodecs = "none, gzip, snappy, lz4, zstd, inherit";

// With neither a range nor choices, it takes any text.
struct ClientKey {
  std::string_view name;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::string_view choices;
};

constexpr ClientKey one_of(std::string_view name, std::string_view choices) {
  return {.name = name, .choices = choices};
}

// The ranges are librdkafka's, so that a file which is shared with it means the same.
constexpr ClientKey kCheckedKeys[]{
    {"batch.num.messages", 1, 1'000'000},
    {"batch.size", 1, kAnyInt},
    one_of("broker.address.family", "any, v4, v6"),
    one_of("check.crcs", kTrueOrFalse),
    {"client.id"},
    {"client.rack"},
    one_of("compression.codec", kCodecs),
    {"compression.level", -1, 12},
    one_of("compression.type", kCodecs),
    {"connections.max.idle.ms", 0, kAnyInt},
    {"fetch.error.backoff.ms", 0, 300'000},
    {"fetch.max.bytes", 0, kAnyInt},
    {"fetch.message.max.bytes", 1, 1'000'000'000},
    {"fetch.min.bytes", 1, 100'000'000},
    {"fetch.wait.max.ms", 0, 300'000},
    {"heartbeat.interval.ms", 1, 3'600'000},
    {"max.partition.fetch.bytes", 1, 1'000'000'000},
    {"max.poll.interval.ms", 1, kAnyInt},
    {"message.max.bytes", 1000, 1'000'000'000},
    {"partition.assignment.strategy"},
    one_of("partitioner",
           "murmur2, murmur2_random, consistent, consistent_random, fnv1a, fnv1a_random, random"),
    {"queue.buffering.max.kbytes", 1, kAnyInt},
    {"queued.max.messages.kbytes", 1, 2'097'151},
    {"receive.message.max.bytes", 1000, kAnyInt},
    {"reconnect.backoff.max.ms", 0, 3'600'000},
    {"reconnect.backoff.ms", 0, 3'600'000},
    {"retry.backoff.ms", 1, 300'000},
    {"session.timeout.ms", 1, 3'600'000},
    {"socket.connection.setup.timeout.ms", 1000, kAnyInt},
    one_of("socket.keepalive.enable", kTrueOrFalse),
    one_of("socket.nagle.disable", kTrueOrFalse),
    {"socket.receive.buffer.bytes", 0, 100'000'000},
    {"socket.send.buffer.bytes", 0, 100'000'000},
    {"socket.timeout.ms", 10, 300'000},
    {"ssl.crl.location"},
    {"ssl.curves.list"},
    {"ssl.sigalgs.list"},
    {"topic.metadata.refresh.interval.ms", -1, 3'600'000},
    {"transaction.timeout.ms", 1000, kAnyInt},

    // weir decides these itself, but a slip in one still shows that a file is not as meant.
    one_of("acks", "all, -1, 0, 1"),
    one_of("allow.auto.create.topics", kTrueOrFalse),
    {"auto.commit.interval.ms", 0, kAnyInt},
    one_of("auto.offset.reset", "earliest, latest, error, smallest, beginning, largest, end"),
    {"delivery.timeout.ms", 0, kAnyInt},
    one_of("enable.auto.commit", kTrueOrFalse),
    one_of("enable.idempotence", kTrueOrFalse),
    one_of("isolation.level", "read_committed, read_uncommitted"),
    {"linger.ms", 0, 900'000},
    {"max.in.flight.requests.per.connection", 1, 1'000'000},
    {"retries", 0, kAnyInt},
};

// These tune what weir's client does not have.
constexpr std::string_view kUnusedKeys[]{"api.version.fallback.ms",
                                         "api.version.request",
                                         "api.version.request.timeout.ms",
                                         "auto.commit.enable",
                                         "broker.address.ttl",
                                         "broker.version.fallback",
                                         "builtin.features",
                                         "client.dns.lookup",
                                         "client.software.name",
                                         "client.software.version",
                                         "consume.callback.max.messages",
                                         "coordinator.query.interval.ms",
                                         "debug",
                                         "delivery.report.only.error",
                                         "enable.auto.offset.store",
                                         "enable.gapless.guarantee",
                                         "enable.metrics.push",
                                         "enable.partition.eof",
                                         "enable.random.seed",
                                         "enable.sasl.oauthbearer.unsecure.jwt",
                                         "enabled_events",
                                         "fetch.queue.backoff.ms",
                                         "group.id",
                                         "group.instance.id",
                                         "internal.termination.signal",
                                         "log.connection.close",
                                         "log.queue",
                                         "log.thread.name",
                                         "log_level",
                                         "max.in.flight",
                                         "message.copy.max.bytes",
                                         "message.send.max.retries",
                                         "message.timeout.ms",
                                         "metadata.recovery.rebootstrap.trigger.ms",
                                         "metadata.recovery.strategy",
                                         "offset.store.method",
                                         "offset.store.path",
                                         "offset.store.sync.interval.ms",
                                         "produce.offset.report",
                                         "queue.buffering.backpressure.threshold",
                                         "queue.buffering.max.messages",
                                         "queue.buffering.max.ms",
                                         "queued.min.messages",
                                         "queuing.strategy",
                                         "reconnect.backoff.jitter.ms",
                                         "request.required.acks",
                                         "retry.backoff.max.ms",
                                         "socket.blocking.max.ms",
                                         "socket.max.fails",
                                         "ssl.ca.certificate.stores",
                                         "statistics.interval.ms",
                                         "sticky.partitioning.linger.ms",
                                         "topic.blacklist",
                                         "topic.metadata.propagation.max.ms",
                                         "topic.metadata.refresh.fast.cnt",
                                         "topic.metadata.refresh.fast.interval.ms",
                                         "topic.metadata.refresh.sparse",
                                         "transactional.id"};

const ClientKey* checked_key(std::string_view name) {
  const ClientKey* found = std::ranges::find(kCheckedKeys, name, &ClientKey::name);
  return found == std::end(kCheckedKeys) ? nullptr : found;
}

std::optional<std::string> range_fault(const ClientKey& key, std::string_view value) {
  const bool may_have_fraction = key.name == "linger.ms";
  const std::optional<double> number = to_number(value);
  if (number && (may_have_fraction || to_integer(value)) &&
      *number >= static_cast<double>(key.min) && *number <= static_cast<double>(key.max)) {
    return std::nullopt;
  }
  return fmt::format("a number from {} to {}", key.min, key.max);
}

std::optional<std::string> choice_fault(const ClientKey& key, std::string_view value) {
  std::vector<std::string> choices = split_list(key.choices);
  if (key.choices == kTrueOrFalse) choices.insert(choices.end(), {"t", "f", "1", "0"});
  // The others are read in any case of letters.
  const bool exact = key.name == "partitioner";
  if (std::ranges::count(choices, exact ? std::string(value) : to_lower(value)) > 0) {
    return std::nullopt;
  }
  if (key.name == "acks" && to_integer(value) > 1) return std::nullopt;
  return fmt::format("one of {}", key.choices);
}

}  // namespace

std::vector<std::string> client_keys() {
  std::vector<std::string> names(std::begin(kUnusedKeys), std::end(kUnusedKeys));
  for (const ClientKey& key : kCheckedKeys) names.emplace_back(key.name);
  return names;
}

bool is_client_key(std::string_view name) {
  return checked_key(name) != nullptr || std::ranges::count(kUnusedKeys, name) > 0;
}

std::optional<std::string> client_value_fault(std::string_view name, std::string_view value) {
  const ClientKey* key = checked_key(name);
  if (key == nullptr) return std::nullopt;
  if (key->min < key->max) return range_fault(*key, value);
  return key->choices.empty() ? std::nullopt : choice_fault(*key, value);
}

}  // namespace weir::kafka
