#include "connectors/kafka/rdkafka/settings.h"

#include <fmt/format.h>

#include <array>
#include <set>
#include <vector>

#include "config/text.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/config/security_settings.h"
#include "connectors/kafka/rdkafka/handles.h"
#include "framework/api/mutex.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// Earlier releases repeat the client's nonce in a SCRAM login, which Kafka 4.0 stopped tolerating.
constexpr int kFirstWithScramFix = 0x02060100;
// Earlier releases send intermediate certificates only if they read them from a file.
constexpr int kFirstToSendPemChains = 0x02080000;

// Those of librdkafka's keys that have a default.
std::vector<std::string> library_keys() {
  std::vector<std::string> keys;
  std::size_t count = 0;
  const auto add = [&](const char** names_and_values) {
    for (std::size_t at = 0; at < count; at += 2) keys.emplace_back(names_and_values[at]);
    rd_kafka_conf_dump_free(names_and_values, count);
  };
  using TopicConfHandle = Handle<rd_kafka_topic_conf_t, rd_kafka_topic_conf_destroy>;
  add(rd_kafka_conf_dump(ConfHandle(rd_kafka_conf_new()).get(), &count));
  add(rd_kafka_topic_conf_dump(TopicConfHandle(rd_kafka_topic_conf_new()).get(), &count));
  return keys;
}

// Every connector translates the same settings, and the user needs to read a warning only once.
void warn_once(const std::string& message) {
  static struct {
    Mutex mutex;
    std::set<std::string> messages GUARDED_BY(mutex);
  } logged;
  const MutexLock lock(logged.mutex);
  if (logged.messages.insert(message).second) log::warning(message);
}

// librdkafka's reason quotes the value, which may be a secret. A range comes after the value.
[[noreturn]] void refuse_setting(std::string_view prefix, const ClientSetting& setting,
                                 std::string_view reason) {
  const std::size_t range = reason.rfind("allowed range ");
  throw InputError(fmt::format("{}{}: librdkafka {} does not take this value. {}.", prefix,
                               setting.key, rd_kafka_version_str(),
                               range == std::string_view::npos
                                   ? fmt::format("See {} in its CONFIGURATION.md", setting.name)
                                   : fmt::format("Keep to the {}", trim(reason.substr(range)))));
}

}  // namespace

Properties translate_client_settings(const Properties& java, std::string_view prefix) {
  Properties rest = java;
  const bool chain_as_file = rd_kafka_version() < kFirstToSendPemChains;
  Properties translated = take_security_settings(rest, prefix, chain_as_file);
  const ConfHandle trial(rd_kafka_conf_new());
  for (const ClientSetting& setting : rename_client_settings(rest, prefix)) {
    const auto& [key, name, value, optional] = setting;
    std::array<char, 256> reason{};
    const auto result =
        rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), reason.data(), reason.size());
    if (result == RD_KAFKA_CONF_UNKNOWN) {
      if (!optional) warn_once(describe_unknown_key(prefix, key, library_keys()));
    } else if (value.empty()) {
      continue;  // As in Java, where it leaves the default.
    } else if (result != RD_KAFKA_CONF_OK) {
      refuse_setting(prefix, setting, reason.data());
    } else if (name == key || !rest.contains(name)) {
      translated[name] = value;
    }
  }
  return translated;
}

std::string explain_client_error(const Cluster& cluster, std::string_view reason) {
  const bool scram = cluster.uses_sasl() && cluster.setting("sasl.mechanism").starts_with("SCRAM");
  if (!scram || rd_kafka_version() >= kFirstWithScramFix ||
      reason.find("SASL authentication error") == std::string_view::npos) {
    return std::string(reason);
  }
  return fmt::format(
      "{}. The loaded librdkafka {} cannot log in to Kafka 4.0 or later with SCRAM, even with the "
      "right password. Put librdkafka 2.6.1 or later on LD_LIBRARY_PATH, run weir's tarball, which "
      "carries one, or use PLAIN over TLS or mutual TLS",
      reason, rd_kafka_version_str());
}

}  // namespace weir::kafka
