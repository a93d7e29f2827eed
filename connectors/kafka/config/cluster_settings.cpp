#include "connectors/kafka/config/cluster_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/text.h"
#include "connectors/kafka/config/client_keys.h"
#include "connectors/kafka/config/security_settings.h"
#include "framework/api/mutex.h"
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
    Renamed{"fetch.min.bytes", "fetch.min.bytes", 1, 100'000'000},
    Renamed{"max.partition.fetch.bytes", "max.partition.fetch.bytes", 1, 1'000'000'000},
    Renamed{"max.request.size", "message.max.bytes", 1000, 1'000'000'000},
    Renamed{"metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 1, 3'600'000},
    Renamed{"receive.buffer.bytes", "socket.receive.buffer.bytes", 0, 100'000'000},
    Renamed{"reconnect.backoff.max.ms", "reconnect.backoff.max.ms", 0, 3'600'000},
    Renamed{"reconnect.backoff.ms", "reconnect.backoff.ms", 0, 3'600'000},
    Renamed{"request.timeout.ms", "socket.timeout.ms", 10, 300'000},
    Renamed{"retry.backoff.ms", "retry.backoff.ms", 1, 300'000},
    Renamed{"send.buffer.bytes", "socket.send.buffer.bytes", 0, 100'000'000},
    Renamed{"socket.connection.setup.timeout.ms", "socket.connection.setup.timeout.ms", 1000,
            2'147'483'647}};

// Prefixes of the keys that mean nothing outside a JVM.
constexpr std::array kJavaOnly{"auto.include.jmx.reporter",
                               "basic.auth.",
                               "bearer.auth.",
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
                               "ssl.provider",
                               "ssl.secure.random.",
                               "ssl.trustmanager.algorithm",
                               "ssl.truststore.type",
                               "value.deserializer",
                               "value.serializer"};

// These would load code.
constexpr std::array kNotOffered{"plugin.library.paths", "ssl.engine.", "ssl.providers"};

// The common keys of logins, for suggestions.
constexpr std::array kLoginKeys{"sasl.jaas.config",
                                "sasl.jaas.file",
                                "sasl.mechanism",
                                "sasl.password",
                                "sasl.username",
                                "security.protocol",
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
                                "ssl.truststore.password"};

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
  if (key == "broker.address.family") return {key, to_lower(value)};
  if (key == "partition.assignment.strategy") return {key, assignor_names(value)};
  return {key, value};
}

// Java has a level for each codec, and uses that of the chosen one.
void choose_compression_level(Properties& given) {
  const auto codec = given.find("compression.type");
  if (codec == given.end()) return;
  const auto found = given.find(fmt::format("compression.{}.level", to_lower(codec->second)));
  const auto level = found == given.end() ? std::nullopt : to_integer(found->second);
  constexpr std::int64_t kHighest = 12;
  if (level > 0) given.emplace("compression.level", std::to_string(std::min(*level, kHighest)));
}

// A line that lost the backslash before it reads as a key, and may be a piece of a secret.
std::string describe_unknown_key(std::string_view prefix, const std::string& key) {
  std::vector<std::string> known = client_keys();
  for (const Renamed& row : kRenamed) known.emplace_back(row.java);
  known.insert(known.end(), kLoginKeys.begin(), kLoginKeys.end());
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

// Every connector translates the same settings, and the user needs to read a warning only once.
void warn_of_key_once(const std::string& message) {
  static struct {
    Mutex mutex;
    std::set<std::string> messages GUARDED_BY(mutex);
  } logged;
  const MutexLock lock(logged.mutex);
  if (logged.messages.insert(message).second) log::warning(message);
}

}  // namespace

Properties translate_client_settings(const Properties& java, std::string_view prefix) {
  Properties rest = java;
  Properties translated = take_security_settings(rest, prefix);
  choose_compression_level(rest);
  for (const auto& [key, text] : rest) {
    if (covered(kNotOffered, key)) {
      throw InputError(fmt::format("{}{}: weir does not offer this. Remove it.", prefix, key));
    }
    if (covered(kJavaOnly, key)) continue;
    const auto [name, value] = in_library_terms(key, text);
    if (!is_client_key(name)) {
      warn_of_key_once(describe_unknown_key(prefix, key));
    } else if (value.empty()) {
      continue;  // As in Java, where it leaves the default.
    } else if (const auto wanted = client_value_fault(name, value)) {
      throw InputError(fmt::format("{}{}: it must be {}.", prefix, key, *wanted));
    } else if (name == key || !rest.contains(name)) {
      translated[name] = value;
    }
  }
  return translated;
}

}  // namespace weir::kafka
