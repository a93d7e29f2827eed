#include "connectors/kafka/config/cluster_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

// A number of Java's that librdkafka knows under another name, in other units or within a range.
struct Renamed {
  std::string_view java;
  std::string_view name;
  std::int64_t min;
  std::int64_t max;
  std::int64_t divisor = 1;
};

constexpr std::array kRenamed{
    Renamed{"batch.size", "batch.size", 1, 2'147'483'647},
    Renamed{"buffer.memory", "queue.buffering.max.kbytes", 1, 2'147'483'647, 1024},
    Renamed{"connections.max.idle.ms", "connections.max.idle.ms", 0, 2'147'483'647},
    Renamed{"fetch.max.wait.ms", "fetch.wait.max.ms", 0, 300'000},
    Renamed{"max.request.size", "message.max.bytes", 1000, 1'000'000'000},
    Renamed{"metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 1, 3'600'000},
    Renamed{"receive.buffer.bytes", "socket.receive.buffer.bytes", 0, 100'000'000},
    Renamed{"request.timeout.ms", "socket.timeout.ms", 10, 300'000},
    Renamed{"send.buffer.bytes", "socket.send.buffer.bytes", 0, 100'000'000}};

// Prefixes of the keys that mean nothing to librdkafka.
constexpr std::array kJavaOnly{"auto.include.jmx.reporter",
                               "basic.auth.",
                               "bootstrap.servers",
                               "compression.gzip.",
                               "compression.lz4.",
                               "compression.zstd.",
                               "config.providers",
                               "default.api.timeout.ms",
                               "exclude.internal.topics",
                               "group.protocol",
                               "group.remote.assignor",
                               "interceptor.classes",
                               "key.deserializer",
                               "key.serializer",
                               "max.block.ms",
                               "max.poll.records",
                               "metadata.broker.list",
                               "metadata.max.idle.ms",
                               "metric.reporters",
                               "metrics.",
                               "partitioner.",
                               "sasl.client.",
                               "sasl.kerberos.",
                               "sasl.login.",
                               "sasl.oauthbearer.",
                               "schema.registry.",
                               "security.providers",
                               "socket.connection.setup.timeout.max.ms",
                               "ssl.enabled.protocols",
                               "ssl.keymanager.algorithm",
                               "ssl.keystore.type",
                               "ssl.protocol",
                               "ssl.secure.random.",
                               "ssl.trustmanager.algorithm",
                               "ssl.truststore.type",
                               "value.deserializer",
                               "value.serializer"};

// Java knows these, and librdkafka only from some release on or not at all.
constexpr std::array kOptional{"client.dns.lookup", "enable.metrics.push",
                               "metadata.recovery.strategy", "retry.backoff.max.ms",
                               "ssl.provider"};

// These load code, into librdkafka alone.
constexpr std::array kNotOffered{"plugin.library.paths", "ssl.engine.", "ssl.providers"};

// Common keys that librdkafka does not list: Java's own, aliases, and those without a default.
constexpr std::array kUnlistedKeys{"acks",
                                   "client.rack",
                                   "compression.type",
                                   "delivery.timeout.ms",
                                   "group.id",
                                   "group.instance.id",
                                   "linger.ms",
                                   "max.partition.fetch.bytes",
                                   "retries",
                                   "sasl.jaas.config",
                                   "sasl.mechanism",
                                   "sasl.password",
                                   "sasl.username",
                                   "ssl.ca.location",
                                   "ssl.ca.pem",
                                   "ssl.certificate.location",
                                   "ssl.certificate.pem",
                                   "ssl.cipher.suites",
                                   "ssl.key.location",
                                   "ssl.key.password",
                                   "ssl.key.pem",
                                   "ssl.keystore.certificate.chain",
                                   "ssl.keystore.key",
                                   "ssl.keystore.location",
                                   "ssl.keystore.password",
                                   "ssl.truststore.certificates",
                                   "ssl.truststore.location",
                                   "ssl.truststore.password",
                                   "transactional.id"};

template <std::size_t N>
bool covered(const std::array<const char*, N>& starts, std::string_view key) {
  return std::ranges::any_of(starts, [&](const char* start) { return key.starts_with(start); });
}

std::string assignor_names(const std::string& classes) {
  std::vector<std::string> names;
  for (const std::string& each : split_list(classes)) {
    const bool java = each.ends_with("Assignor");
    names.push_back(!java ? each : each.ends_with(".RangeAssignor") ? "range" : "roundrobin");
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return fmt::format("{}", fmt::join(names, ","));
}

std::pair<std::string, std::string> in_library_terms(const std::string& key,
                                                     const std::string& value) {
  if (const auto* row = std::ranges::find(kRenamed, key, &Renamed::java); row != kRenamed.end()) {
    const auto number = to_integer(value);
    return {
        std::string(row->name),
        number ? std::to_string(std::clamp(*number / row->divisor, row->min, row->max)) : value};
  }
  if (key == "auto.offset.reset" && to_lower(value) == "none") return {key, "error"};
  if (key == "partition.assignment.strategy") return {key, assignor_names(value)};
  return {key, value};
}

// Java has a level for each codec, and uses that of the chosen one.
void choose_compression_level(Properties& given) {
  const auto codec = given.find("compression.type");
  if (codec == given.end()) return;
  const auto found = given.find(fmt::format("compression.{}.level", to_lower(codec->second)));
  const auto level = found == given.end() ? std::nullopt : to_integer(found->second);
  constexpr std::int64_t kHighest = 12;  // That librdkafka takes.
  if (level > 0) given.emplace("compression.level", std::to_string(std::min(*level, kHighest)));
}

}  // namespace

std::vector<ClientSetting> rename_client_settings(Properties given, std::string_view prefix) {
  choose_compression_level(given);
  std::vector<ClientSetting> settings;
  for (const auto& [key, text] : given) {
    if (covered(kJavaOnly, key)) continue;
    if (covered(kNotOffered, key)) {
      throw InputError(fmt::format("{}{}: weir does not offer this. Remove it.", prefix, key));
    }
    auto [name, value] = in_library_terms(key, text);
    settings.push_back({key, std::move(name), std::move(value), covered(kOptional, key)});
  }
  return settings;
}

// A line that lost the backslash before it reads as a key, and may be a piece of a secret.
std::string describe_unknown_key(std::string_view prefix, const std::string& key,
                                 std::vector<std::string> library_keys) {
  std::vector<std::string> known = std::move(library_keys);
  for (const Renamed& row : kRenamed) known.emplace_back(row.java);
  known.insert(known.end(), kUnlistedKeys.begin(), kUnlistedKeys.end());
  known.insert(known.end(), kJavaOnly.begin(), kJavaOnly.end());
  const std::string hint = did_you_mean(key, known);
  const bool dotted = key.find('.') != std::string::npos &&
                      key.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") == std::string::npos;
  if (dotted || !hint.empty()) {
    return fmt::format("{}{} is not a client setting, and is ignored.{}", prefix, key, hint);
  }
  return fmt::format(
      "{}* has an entry that is not a client setting, and is ignored. If it continues a value, end "
      "the line before it with a backslash.",
      prefix);
}

}  // namespace weir::kafka
