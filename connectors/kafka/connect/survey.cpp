#include "connectors/kafka/connect/survey.h"

#include <fmt/format.h>

#include <future>
#include <random>
#include <set>

#include "connectors/kafka/admin/blocking_client.h"
#include "connectors/kafka/admin/refused_settings.h"
#include "connectors/kafka/connect/diagnosis.h"
#include "connectors/kafka/protocol/group_requests.h"
#include "connectors/kafka/protocol/transaction_requests.h"

namespace weir::kafka::connect {
namespace {

using Addresses = std::map<BrokerAddress, AddressFacts>;
using Operation = AclBinding::Operation;

constexpr Millis kAnswerTimeout{10'000};
constexpr std::size_t kAddressesAtOnce = 32;

// Asks one address, once for each request.
class Asker {
 public:
  Asker(const Cluster& cluster, BrokerAddress address)
      : client_(cluster),
        address_(std::move(address)),
        timeout_(kAnswerTimeout +
                 Millis{number_setting(cluster, {"socket.connection.setup.timeout.ms"}, 10'000)}) {}

  wire::Reply ask(wire::Request request) {
    return client_.exchange({{address_, std::move(request)}}, system_clock().now() + timeout_)
        .front();
  }

 private:
  wire::BlockingClient client_;
  BrokerAddress address_;
  Millis timeout_;
};

void greet_without_login(Cluster cluster, AddressFacts& facts) {
  cluster.client["security.protocol"] = cluster.uses_tls() ? "ssl" : "plaintext";
  std::erase_if(cluster.client, [](const auto& each) { return each.first.starts_with("sasl."); });
  Asker asker(cluster, facts.address);
  try {
    asker.ask({}).check();
  } catch (const std::runtime_error& error) {
    facts.greeting_error = error.what();
    facts.greeting_was_refused = dynamic_cast<const RetriableError*>(&error) == nullptr;
    return;
  }
  try {
    // A listener answers a mechanism that it lacks with those that it has.
    facts.mechanisms =
        asker.ask(wire::sasl_handshake("NONE")).read(wire::read_sasl_handshake).value;
  } catch (const std::runtime_error&) {
    return;  // The first error is reported.
  }
}

AddressFacts try_address(const Cluster& cluster, const BrokerAddress& address) {
  AddressFacts facts{address, look_up(address.host, cluster.setting("broker.address.family"))};
  if (!facts.lookup.error.empty()) return facts;
  Asker asker(cluster, address);
  try {
    facts.versions = asker.ask(wire::api_versions()).read(wire::read_api_versions).value;
    facts.metadata =
        asker.ask(wire::metadata(std::vector<std::string>{})).read(wire::read_metadata).metadata;
    if (!facts.metadata.brokers.empty()) return facts;
    facts.error = "It lists no live broker. Wait until the cluster has started.";
  } catch (const std::runtime_error& error) {
    facts.error = error.what();
  }
  if (!facts.versions.empty()) {
    facts.port = {
        .plain = Answer::kKafka, .speaks_tls = cluster.uses_tls(), .within_tls = Answer::kKafka};
    return facts;
  }
  facts.port = probe_port(address, facts.lookup.addresses);
  const bool may_greet =
      cluster.uses_tls() ? facts.port.speaks_tls : facts.port.plain == Answer::kKafka;
  if (may_greet) greet_without_login(cluster, facts);
  return facts;
}

void try_addresses(const Cluster& cluster, const std::set<BrokerAddress>& addresses,
                   Addresses& known) {
  for (auto next = addresses.begin(); next != addresses.end();) {
    std::vector<std::future<AddressFacts>> running;
    for (; next != addresses.end() && running.size() < kAddressesAtOnce; ++next) {
      if (!known.contains(*next))
        running.push_back(std::async(std::launch::async, try_address, cluster, *next));
    }
    for (std::future<AddressFacts>& each : running) {
      const AddressFacts facts = each.get();
      known[facts.address] = facts;
    }
  }
}

// What a broker tells of a user's ACLs without DescribeAcls, which needs an ACL itself and does not
// know super users.
class AccessSurvey {
 public:
  AccessSurvey(const Cluster& cluster, const BrokerAddress& broker) : asker_(cluster, broker) {}

  Access of(const Resource& resource) {
    // A name that nobody has is covered only by the ACLs on its prefix, or on all names.
    const std::string name = resource.prefixed      ? resource.name + unused_name_
                             : resource.name == "*" ? unused_name_
                                                    : resource.name;
    try {
      if (resource.kind == AclResource::kCluster) return {ask_about({}).cluster_operations};
      if (resource.kind == AclResource::kTopic) return of_topic(name);
      return resource.kind == AclResource::kGroup ? of_group(name) : of_transactional_id(name);
    } catch (const UnsupportedRequest&) {
      return {};
    }
  }

  bool lacks_authorizer() {
    constexpr wire::Code kSecurityDisabled{54};
    try {
      return asker_.ask(wire::describe_acls()).read(wire::read_acls).status.code ==
             kSecurityDisabled;
    } catch (const UnsupportedRequest&) {
      return false;  // The step `requests` says so.
    }
  }

 private:
  // A broker checks the ACL before it finds that there is no such member or producer. To find the
  // coordinator first would make a new cluster create its internal topics.
  Access of_group(const std::string& name) {
    const wire::Status read =
        asker_.ask(wire::heartbeat({name, unused_name_})).read(wire::read_heartbeat);
    const wire::Status describe =
        asker_.ask(wire::fetch_group_offsets(name, std::vector<TopicPartition>{}))
            .read(wire::read_group_offsets)
            .status;
    return {(read.denied() ? 0 : bit_of(Operation::kRead)) |
            (describe.denied() ? 0 : bit_of(Operation::kDescribe))};
  }

  Access of_transactional_id(const std::string& name) {
    const wire::Status status =
        asker_.ask(wire::end_transaction(name, {}, wire::TransactionEnd::kAbort))
            .read(wire::read_ended_transaction);
    return {status.code == wire::Code::kTransactionalIdDenied ? 0 : bit_of(Operation::kWrite)};
  }

  wire::MetadataReply ask_about(std::vector<std::string> topics) {
    return asker_.ask(wire::metadata_with_operations(std::move(topics))).read(wire::read_metadata);
  }

  Access of_topic(const std::string& name) {
    wire::MetadataReply reply = ask_about({name});
    if (reply.failed_topics[name].denied()) return {0};
    const auto told = reply.topic_operations.find(name);
    if (told == reply.topic_operations.end()) return {};
    Access access{told->second, !reply.metadata.topics.empty()};
    const std::int32_t create = bit_of(Operation::kCreate);
    if (!access.present && (told->second & create) == 0 && may_create_any(name, reply)) {
      access.operations = told->second | create;
    }
    return access;
  }

  // Create on the cluster counts for every topic. Only those who may describe it are told so.
  bool may_create_any(const std::string& topic, const wire::MetadataReply& reply) {
    const std::int32_t operations = reply.cluster_operations.value_or(0);
    if (operations != 0) return (operations & bit_of(Operation::kCreate)) != 0;
    const wire::Request dry_run = wire::try_topic({topic, 1, 1}, kAnswerTimeout);
    return !asker_.ask(dry_run).read(wire::read_topic_change).denied();
  }

  Asker asker_;
  const std::string unused_name_ = fmt::format("{:08x}.probe", std::random_device{}());
};

// A service may offer the request and still refuse the setting, which a dry run shows.
void try_throttle(const Cluster& cluster, const BrokerMetadata& broker, Step& step) {
  const std::string name = std::to_string(broker.id);
  const ConfigEdits edits{{.key = "leader.replication.throttled.rate", .value = "52428800"}};
  const wire::Status status =
      Asker(cluster, {broker.host, broker.port})
          .ask(wire::edit_configs(wire::ConfigOwner::kBroker, {{name, edits}}, /*dry_run=*/true))
          .read(wire::read_config_edits)[name];
  if (!refuses_settings(status)) return;
  step.outcome = Outcome::kFailed;
  step.details.push_back(fmt::format(
      "The cluster refuses throttles, without which weir copies no replica: {}.", status.text()));
}

// Returns the first that works. Any one will do, so the failures of the others are warnings.
const AddressFacts* try_bootstrap(const Cluster& cluster, Addresses& known, Steps& steps) {
  std::set<BrokerAddress> addresses;
  for (const std::string& each : cluster.brokers)
    addresses.insert(parse_broker(each, "--bootstrap-server"));
  try_addresses(cluster, addresses, known);
  const auto working =
      std::ranges::find_if(known, [](const auto& each) { return each.second.works(); });
  const AddressFacts* first = working == known.end() ? nullptr : &working->second;
  for (const auto& [address, facts] : known) {
    std::ranges::copy(diagnose(facts, cluster), std::back_inserter(steps));
    if (first == nullptr) continue;
    if (!facts.works()) {
      steps.back().outcome = Outcome::kWarning;
    } else if (ids_differ(facts.metadata.cluster_id, first->metadata.cluster_id)) {
      steps.push_back(
          {"kafka",
           address.text(),
           Outcome::kFailed,
           {fmt::format("It belongs to another cluster than {}. List the brokers of one cluster.",
                        first->address.text())}});
    }
  }
  return first;
}

}  // namespace

Steps survey(const Cluster& cluster, const std::vector<Job>& jobs) {
  const wire::BlockingClient keeps_login(cluster);  // So that a token or ticket is fetched once.
  Steps steps;
  Addresses known;
  const AddressFacts* first = try_bootstrap(cluster, known, steps);
  if (first == nullptr || worst(steps) == Outcome::kFailed) return steps;

  std::set<BrokerAddress> advertised;
  for (const BrokerMetadata& broker : first->metadata.brokers)
    advertised.insert({broker.host, broker.port});
  try_addresses(cluster, advertised, known);
  std::vector<wire::Versions> offered{first->versions};
  const BrokerMetadata* working = nullptr;
  for (const BrokerMetadata& broker : first->metadata.brokers) {
    const AddressFacts& facts = known.at({broker.host, broker.port});
    steps.push_back(diagnose_broker(broker.id, facts, cluster, first->metadata.cluster_id));
    if (steps.back().outcome != Outcome::kOk) continue;
    offered.push_back(facts.versions);
    working = &broker;
  }

  AccessSurvey access(cluster, first->address);
  Accesses accesses;
  for (const Job& job : jobs) {
    steps.push_back(judge_requests(job, offered));
    try {
      if (job.sets_throttles && working != nullptr && steps.back().outcome != Outcome::kFailed) {
        try_throttle(cluster, *working, steps.back());
      }
      if (job.needs_authorizer && access.lacks_authorizer()) {
        steps.push_back({"acls",
                         job.name,
                         Outcome::kFailed,
                         {"The cluster has no authorizer, and so no ACLs. Set "
                          "authorizer.class.name on its nodes, or leave out mirror.acls."}});
        continue;
      }
      for (const NeededAcls& need : job.acls) {
        if (!accesses.contains(need.resource)) accesses[need.resource] = access.of(need.resource);
      }
    } catch (const std::runtime_error& error) {
      steps.push_back({"acls", job.name, Outcome::kUnknown, {error.what()}});
      break;  // Each further job would wait for the same broker.
    }
    steps.push_back(judge_acls(job, accesses));
  }
  return steps;
}

}  // namespace weir::kafka::connect
