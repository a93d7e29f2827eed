#include "connectors/kafka/rdkafka/client.h"

#include <fmt/format.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "config/syntax.h"
#include "config/text.h"
#include "connectors/kafka/net/warnings.h"
#include "connectors/kafka/protocol/status.h"
#include "connectors/kafka/rdkafka/settings.h"
#include "weir/clock.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

// librdkafka's text without the thread's name before it and the timing after it.
std::string_view essence(std::string_view text) {
  if (const auto end = text.find("]: "); text.starts_with("[thrd:") && end != text.npos) {
    text.remove_prefix(end + 3);
  }
  return text.substr(0, text.rfind(" (after "));
}

void set_all(rd_kafka_conf_t* conf, const Properties& settings, std::string_view prefix = "") {
  for (const auto& [key, value] : settings) {
    std::array<char, 512> cause{};
    const auto result =
        rd_kafka_conf_set(conf, key.c_str(), value.c_str(), cause.data(), cause.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    const bool may_quote_secret = result == RD_KAFKA_CONF_INVALID && is_secret(key);
    throw InputError(fmt::format("{}{}: librdkafka {} refuses it: {}. Correct or remove it.",
                                 prefix, key, rd_kafka_version_str(),
                                 may_quote_secret ? "invalid value" : cause.data()));
  }
}

Properties producer_defaults() {
  return {{"client.id", "weir"},
          {"allow.auto.create.topics", "false"},
          {"message.max.bytes", "100000000"},  // The topic's own limit decides.
          {"partitioner", "murmur2_random"},
          {"reconnect.backoff.max.ms", "1000"},
          {"socket.connection.setup.timeout.ms", "10000"},
          {"socket.keepalive.enable", "true"},
          {"socket.nagle.disable", "true"},
          {"topic.metadata.refresh.interval.ms", "10000"}};
}

}  // namespace

Client::Client(const Cluster& cluster, const ClientOptions& options)
    : cluster_(cluster), address_(cluster.address()), owner_(options.owner) {
  ConfHandle conf(rd_kafka_conf_new());
  set_all(conf.get(), producer_defaults());
  set_all(conf.get(), options.defaults);
  set_all(conf.get(), cluster.client);
  set_all(conf.get(), options.fixed);
  set_all(conf.get(), {{"bootstrap.servers", address_}});
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), on_log);
  // Each of these errors is in the log as well.
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int, const char*, void*) {});
  if (options.configure) options.configure(conf.get());

  std::array<char, 512> cause{};
  handle_ = rd_kafka_new(RD_KAFKA_PRODUCER, conf.get(), cause.data(), cause.size());
  if (handle_ == nullptr) {
    throw InputError(fmt::format("cannot make a client for Kafka at {}: {}. Check its settings.",
                                 address_, cause.data()));
  }
  (void)conf.release();  // The client owns it now.
}

Client::~Client() {
  rd_kafka_purge(
      handle_, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  rd_kafka_destroy(handle_);
}

void Client::on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
  auto& client = *static_cast<Client*>(rd_kafka_opaque(handle));
  const std::string_view kind = facility;
  const std::string said = explain_client_error(client.cluster_, essence(text));
  if (kind == "FAIL" && level <= LOG_INFO) {
    const MutexLock lock(client.mutex_);
    client.last_error_ = said;
  }
  // A cluster's settings serve consumers and producers alike, so some are always unused.
  // A fatal error ends only this client, and its owner reports what that means.
  // Only the demo's built-in broker cannot be told not to create topics.
  const bool notable =
      level <= LOG_WARNING && kind != "CONFWARN" && kind != "FATAL" && kind != "AUTOCREATE";
  const std::string line = fmt::format("Kafka at {}: {}", client.address_, said);
  if (notable) {
    warn_rate_limited(line);
  } else {
    log::debug(line);
  }
}

TopicHandle Client::topic(const std::string& name) const {
  TopicHandle topic(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (!topic) {
    throw InputError(fmt::format("topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error())));
  }
  return topic;
}

std::string Client::setting(const char* name) const {
  std::size_t size = 0;
  const rd_kafka_conf_t* conf = rd_kafka_conf(handle_);
  if (rd_kafka_conf_get(conf, name, nullptr, &size) != RD_KAFKA_CONF_OK || size == 0) return {};
  std::string value(size, '\0');
  rd_kafka_conf_get(conf, name, value.data(), &size);
  value.resize(value.find('\0'));
  return value;
}

std::string Client::last_error() const {
  const MutexLock lock(mutex_);
  return last_error_;
}

void Client::clear_last_error() {
  const MutexLock lock(mutex_);
  last_error_.clear();
}

std::string Client::explain(rd_kafka_resp_err_t error, std::string_view operation,
                            std::string_view topic) const {
  const auto denied = [&](std::string_view what, AclResource resource, std::string_view name) {
    std::string text = missing_acl(cluster_, what, resource, name);
    if (text.ends_with('.')) text.pop_back();
    return text;
  };
  switch (error) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:  // For idempotence: any topic's Write.
      return denied(operation, AclResource::kTopic, topic);
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return denied("Write", AclResource::kTransactionalId, setting("transactional.id"));
    default:
      break;
  }
  std::array<char, 512> fatal{};
  const bool is_fatal = rd_kafka_fatal_error(handle_, fatal.data(), fatal.size()) != 0;
  const std::string detail = is_fatal ? fatal.data() : last_error();
  const std::string text = fmt::format("Kafka at {}: {}", address_, rd_kafka_err2str(error));
  return detail.empty() ? text : fmt::format("{} ({})", text, detail);
}

Properties idempotent_settings() {
  return {{"enable.idempotence", "true"},
          {"acks", "all"},
          {"max.in.flight", "5"},
          {"retries", "2147483647"}};
}

bool is_retriable(rd_kafka_resp_err_t error) {
  // librdkafka gives a broker's errors Kafka's numbers, and its own negative ones.
  return error != RD_KAFKA_RESP_ERR__INVALID_ARG &&
         error != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE &&
         !wire::Status{static_cast<wire::Code>(error)}.permanent();
}

int timeout_ms(std::chrono::steady_clock::duration timeout) {
  return static_cast<int>(std::clamp<std::int64_t>(std::chrono::ceil<Millis>(timeout).count(), 0,
                                                   std::numeric_limits<int>::max()));
}

}  // namespace weir::kafka
