#include "connectors/kafka/connect/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace weir::kafka::connect {
namespace {

using Causes = std::vector<std::string>;

Causes tcp_fault(const AddressFacts& facts) {
  const int error = facts.port.tcp_error;
  if (error == 0) return {};
  const std::string where = fmt::to_string(fmt::join(facts.lookup.addresses, " or "));
  if (error == ECONNREFUSED) {
    return {fmt::format(
        "Nothing listens on port {} of {}. Check the port, and that the broker is running.",
        facts.address.port, where)};
  }
  return {
      fmt::format("Port {} of {} cannot be reached: {}. Check the address, the route to it, and "
                  "any firewall on the way.",
                  facts.address.port, where, std::generic_category().message(error))};
}

// What answers there, if that is no Kafka with or without TLS.
Causes stranger(const PortFacts& port) {
  const Answer answer = port.speaks_tls ? port.within_tls : port.plain;
  if (answer == Answer::kKafka) return {};
  if (answer == Answer::kOther) return {"What answers on this port is not Kafka. Check the port."};
  if (answer == Answer::kSilent) {
    return {
        "This port takes connections, but does not answer Kafka's first request. Check that it is "
        "Kafka's port, and that the broker is not stuck."};
  }
  if (port.speaks_tls) return {};  // It may only want a certificate.
  return {
      "This port hangs up at Kafka's first request, with TLS and without. Check that it is Kafka's "
      "port, and that a proxy in front of it has a broker to lead to."};
}

bool has_client_certificate(const Cluster& cluster) {
  return std::ranges::any_of(cluster.client,
                             [](const auto& each) { return each.first.starts_with("ssl.key"); });
}

Causes tls_fault(const AddressFacts& facts, const Cluster& cluster) {
  const PortFacts& port = facts.port;
  if (!cluster.uses_tls()) {
    if (!port.speaks_tls) return {};
    return {fmt::format(
        "This listener speaks TLS, and the settings do not. Set security.protocol to {}.",
        cluster.uses_sasl() ? "SASL_SSL" : "SSL, or to SASL_SSL if it wants a login")};
  }
  if (!port.speaks_tls) {
    return {
        fmt::format("This listener does not speak TLS. Use the port of one that does, or set "
                    "security.protocol to {}.",
                    cluster.uses_sasl() ? "SASL_PLAINTEXT" : "PLAINTEXT")};
  }
  if (facts.greeting_error.empty()) return {};
  if (!facts.greeting_was_refused && port.asks_for_certificate &&
      port.within_tls != Answer::kKafka) {
    return {has_client_certificate(cluster)
                ? "This listener does not accept the client certificate. Set ssl.keystore.location "
                  "to a "
                  "valid one from an authority in the broker's trust store."
                : "This listener wants a client certificate, and the settings have none. Set "
                  "ssl.keystore.location to a store with the key and its certificate."};
  }
  Causes causes{facts.greeting_error};
  if (!port.issuer.empty()) {
    causes.push_back(
        fmt::format("The broker's certificate is from {}, and lists {}.", port.issuer,
                    port.names.empty() ? "no names" : fmt::to_string(fmt::join(port.names, ", "))));
  }
  return causes;
}

Causes controller_fault(const wire::Versions& versions) {
  constexpr std::int16_t kJoinGroupKey = 11;
  constexpr std::int16_t kVoteKey = 52;
  if (!versions.contains(kVoteKey) || versions.contains(kJoinGroupKey)) return {};
  return {
      "This is a KRaft controller's listener, which serves no clients. Use a broker's port, as in "
      "its advertised.listeners."};
}

Causes login_fault(const AddressFacts& facts, const Cluster& cluster) {
  if (cluster.uses_sasl() || facts.mechanisms.empty()) return {facts.error};
  return {fmt::format(
      "This listener wants a login, and the settings have none. Set security.protocol to "
      "{}, sasl.mechanism to one of {}, and sasl.jaas.config.",
      cluster.uses_tls() ? "SASL_SSL" : "SASL_PLAINTEXT", fmt::join(facts.mechanisms, ", "))};
}

}  // namespace

Steps diagnose(const AddressFacts& facts, const Cluster& cluster) {
  Steps steps;
  const auto passes = [&](std::string_view name, Causes causes) {
    const Outcome outcome = causes.empty() ? Outcome::kOk : Outcome::kFailed;
    steps.push_back({name, facts.address.text(), outcome, std::move(causes)});
    return outcome == Outcome::kOk;
  };
  if (!facts.lookup.error.empty()) {
    passes("lookup",
           {fmt::format("The name {} has no address here: {}. Check its spelling, and that this "
                        "machine uses a name server that knows it.",
                        facts.address.host, facts.lookup.error)});
    return steps;
  }
  passes("lookup", {});
  const bool works = facts.works();
  if (!passes("tcp", works ? Causes{} : tcp_fault(facts))) return steps;
  if (const Causes causes = works ? Causes{} : stranger(facts.port); !causes.empty()) {
    passes("kafka", causes);
    return steps;
  }
  const Causes of_tls = works ? Causes{} : tls_fault(facts, cluster);
  if ((cluster.uses_tls() || !of_tls.empty()) && !passes("tls", of_tls)) return steps;
  Causes of_kafka = controller_fault(facts.versions);
  if (of_kafka.empty() && !facts.greeting_error.empty()) of_kafka = {facts.greeting_error};
  // Whoever has got the versions has logged in.
  if (of_kafka.empty() && !works && !facts.versions.empty()) of_kafka = {facts.error};
  if (!passes("kafka", of_kafka)) return steps;
  if (cluster.uses_sasl() || !works)
    passes("login", works ? Causes{} : login_fault(facts, cluster));
  return steps;
}

Step diagnose_broker(std::int32_t id, const AddressFacts& facts, const Cluster& cluster,
                     const std::string& cluster_id) {
  Step step{"broker", fmt::format("{} at {}", id, facts.address.text())};
  if (!facts.works()) {
    step.details = diagnose(facts, cluster).back().details;
  } else if (ids_differ(facts.metadata.cluster_id, cluster_id)) {
    step.details = {fmt::format("Another cluster, {}, answers there.", facts.metadata.cluster_id)};
  } else {
    return step;
  }
  step.outcome = Outcome::kFailed;
  step.details.push_back(fmt::format(
      "Broker {} gives clients this address, whichever they connect to first. If it is wrong from "
      "here, correct advertised.listeners on that broker.",
      id));
  return step;
}

}  // namespace weir::kafka::connect
