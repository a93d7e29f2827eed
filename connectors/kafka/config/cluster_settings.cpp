#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <mutex>
#include <set>

#include "config/text.h"
#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/config/security_settings.h"
#include "weir/errors.h"
#include "weir/log.h"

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

// Each of these stands for the keys that start with it.
constexpr std::array kWithoutMeaning{"auto.include.jmx.reporter",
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

template <std::size_t N>
bool covered(const std::array<const char*, N>& starts, std::string_view key) {
  return std::ranges::any_of(starts, [&](const char* start) { return key.starts_with(start); });
}

// The loaded librdkafka's settings with the values that each takes, from its own reference table.
Properties library_ranges() {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* stream = open_memstream(&text, &size);
  if (!stream) throw std::bad_alloc();
  rd_kafka_conf_properties_show(stream);
  std::fclose(stream);
  Properties ranges;
  for (const std::string& row : split_list({text, size}, '\n')) {
    constexpr std::size_t kCellsWithRangeAndDefault = 6;
    const std::vector<std::string> cells = split_list(row, '|');
    if (cells.size() < 2) continue;
    ranges[cells[0]] = cells.size() >= kCellsWithRangeAndDefault ? cells[2] : "";
  }
  std::free(text);
  return ranges;
}

std::vector<std::string> known_keys() {
  std::vector<std::string> keys{"sasl.jaas.config",        "ssl.keystore.certificate.chain",
                                "ssl.keystore.key",        "ssl.truststore.certificates",
                                "ssl.truststore.location", "ssl.truststore.password"};
  for (const auto& entry : library_ranges()) keys.push_back(entry.first);
  for (const Renamed& row : kRenamed) keys.emplace_back(row.java);
  keys.insert(keys.end(), kWithoutMeaning.begin(), kWithoutMeaning.end());
  return keys;
}

// A line that lost the backslash before it reads as a key, and may be a piece of a secret.
std::string describe_unknown(std::string_view prefix, const std::string& key) {
  const std::string hint = did_you_mean(key, known_keys());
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

// Every connector translates the same settings, and the user needs to read it only once.
void warn_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::lock_guard lock(mutex);
  if (given.insert(message).second) log::warning(message);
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

Properties translate_client_settings(const Properties& java, std::string_view prefix) {
  Properties rest = java;
  Properties translated = take_security_settings(rest, prefix);
  choose_compression_level(rest);
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(
      rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [key, given] : rest) {
    if (covered(kWithoutMeaning, key)) continue;
    if (covered(kNotOffered, key)) {
      throw InputError(fmt::format("{}{}: weir does not offer this. Remove it.", prefix, key));
    }
    const auto [name, value] = in_library_terms(key, given);
    std::array<char, 256> unused{};  // librdkafka's own message would quote the value.
    const auto result =
        rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), unused.data(), unused.size());
    if (result == RD_KAFKA_CONF_UNKNOWN) {
      if (!covered(kOptional, key)) warn_once(describe_unknown(prefix, key));
    } else if (value.empty()) {
      continue;  // As in Java, where it leaves the default.
    } else if (result != RD_KAFKA_CONF_OK) {
      const std::string range = library_ranges()[name];
      throw InputError(fmt::format(
          "{}{}: librdkafka {} does not take this value. {}.", prefix, key, rd_kafka_version_str(),
          range.empty() ? "See its CONFIGURATION.md" : "It takes " + range));
    } else if (name == key || !rest.contains(name)) {
      translated[name] = value;
    }
  }
  return translated;
}

}  // namespace weir::kafka
