#include "connectors/kafka/config/connection_string.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kPlainScheme = "kafka://";
constexpr std::string_view kTlsScheme = "kafkassl://";
constexpr std::size_t kMaxTopicLength = 249;
constexpr std::int64_t kMaxPort = 65535;

bool made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

bool is_host(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    return made_of(host.substr(1, host.size() - 2), ":.%");
  }
  return made_of(host, ".-_");
}

// Kafka's own clients take a listener's name before the address, and ignore it.
std::string_view without_listener_name(std::string_view broker) {
  const auto end = broker.find("://");
  const bool named = end != std::string_view::npos && made_of(broker.substr(0, end), "-_");
  return named ? broker.substr(end + 3) : broker;
}

// Checked before any other error can quote a piece of the text.
void refuse_credentials(std::string_view text, std::string_view field) {
  if (text.find('@') == std::string_view::npos) return;
  throw InputError(fmt::format(
      "{}: an address cannot carry credentials or an @. Put them in the cluster's client settings.",
      field));
}

}  // namespace

std::string BrokerAddress::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

BrokerAddress parse_broker(std::string_view text, std::string_view field) {
  refuse_credentials(text, field);
  const auto colon = text.rfind(':');
  std::string_view host = trim(text.substr(0, colon));
  const auto port =
      colon == std::string_view::npos ? std::nullopt : to_integer(trim(text.substr(colon + 1)));
  if (!is_host(host) || !port || *port < 1 || *port > kMaxPort) {
    throw InputError(fmt::format(
        "{}: {} is not a broker's address. Write HOST:PORT with a port from 1 to {}, as in "
        "kafka1:9092 or [::1]:9092, and commas between brokers.",
        field, json_quote(text), kMaxPort));
  }
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  return {.host = std::string(host), .port = static_cast<std::int32_t>(*port)};
}

std::vector<std::string> parse_brokers(std::string_view text, std::string_view field) {
  refuse_credentials(text, field);
  std::vector<BrokerAddress> addresses;
  for (const std::string& item : split_list(text)) {
    addresses.push_back(parse_broker(without_listener_name(item), field));
  }
  if (addresses.empty()) {
    throw InputError(fmt::format("{}: no broker is named. Write HOST:PORT[,HOST:PORT].", field));
  }
  std::ranges::sort(addresses);
  std::vector<std::string> brokers;
  for (const BrokerAddress& address : addresses) brokers.push_back(address.text());
  return brokers;
}

ConnectionString parse_connection_string(std::string_view text, std::string_view field) {
  refuse_credentials(text, field);
  text = trim(text);
  const auto refuse = [&](std::string_view cause) {
    return InputError(
        fmt::format("{}: {}. Write kafka://HOST:PORT[,HOST:PORT]/TOPIC, or kafkassl://... for TLS.",
                    field, cause));
  };
  const bool tls = text.starts_with(kTlsScheme);
  if (!tls && !text.starts_with(kPlainScheme)) throw refuse("it does not start with kafka://");
  text.remove_prefix(tls ? kTlsScheme.size() : kPlainScheme.size());
  const auto slash = text.find('/');
  const auto topic = slash == std::string_view::npos ? "" : trim(text.substr(slash + 1));
  if (topic.empty()) throw refuse("it names no topic");
  if (topic.find('/') != std::string_view::npos) throw refuse("its topic contains a slash");
  return {.tls = tls,
          .brokers = parse_brokers(text.substr(0, slash), field),
          .topic = std::string(topic)};
}

std::string ConnectionString::canonical() const {
  return fmt::format("{}{}/{}", tls ? kTlsScheme : kPlainScheme, fmt::join(brokers, ","), topic);
}

void check_topic_name(std::string_view name, std::string_view field) {
  if (made_of(name, "._-") && name.size() <= kMaxTopicLength && name != "." && name != "..") return;
  throw InputError(fmt::format(
      "{}: {} is not a topic name that Kafka allows. Use 1 to {} letters, digits, dots, "
      "underscores and hyphens.",
      field, json_quote(name.substr(0, 2 * kMaxTopicLength)), kMaxTopicLength));
}

}  // namespace weir::kafka
