#include "connectors/kafka/audit/audit_routes.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/audit/audit_runs.h"
#include "connectors/kafka/mirror/copy_connector.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "framework/api/state_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kAuditPath = "/datastream/{datastream}/audit";

struct AuditedStream {
  AuditedStream(const Request& request, const HostView& host) {
    const std::string& name = request.parameters.at("datastream");
    std::optional<Datastream> found = host.datastream(name);
    if (!found) {
      throw HttpError(404, fmt::format("there is no datastream {}. GET /datastream lists them.",
                                       json_quote(name)));
    }
    stream = std::move(*found);
    const auto* copier = dynamic_cast<const CopyConnector*>(host.connector(stream.connector_name));
    if (copier != nullptr &&
        is_kafka_transport(copier->context().transport(stream.transport_name))) {
      connector = copier;
    }
  }

  [[nodiscard]] AuditEntry entry() const {
    if (connector == nullptr) {
      throw InputError(
          fmt::format("{} cannot be audited: it is no copy from Kafka to Kafka.", stream.name));
    }
    Context& context = connector->context();
    return {context.store("", StoreAccess::kReadWrite),
            audit_key(context.cluster_name(), stream.name), creation_time(stream)};
  }

  [[nodiscard]] AuditedCopy copy() const {
    SourceSpec spec = connector->source(stream);
    const CopyPlan plan(stream, spec.topic_is_pattern);
    if (!plan.keeps_partitions()) {
      throw InputError(fmt::format(
          "{} cannot be audited: its records are placed by key, since {} is false. An audit "
          "compares each partition with the one of the same number.",
          stream.name, kIdentityPartitioning.name));
    }
    const std::unique_ptr<Destination> session =
        connector->context().transport(stream.transport_name).destination(stream);
    auto& destination = dynamic_cast<KafkaDestination&>(*session);
    const ConnectionString source =
        parse_connection_string(stream.source.connection_string, "source.connectionString");
    // A group that a person has named may have had offsets before the datastream.
    const bool may_start_later = spec.start_at_end || !spec.start_offsets.empty() ||
                                 spec.group_is_named ||
                                 !Settings(stream.metadata).text(kTakeOver).empty();
    const bool may_compact =
        plan.accepts("cleanup.policy") || destination.chosen_settings().contains("cleanup.policy");
    return {
        connector->source_cluster(stream), destination.cluster(),
        TopicSelector(source.topic, spec.topic_is_pattern, spec.only_by_name),
        [plan](const std::string& topic) { return plan.destination_of(topic); },
        AuditedCopy::Stream{stream.name, spec, may_start_later, may_compact, destination.maps()}};
  }

  Datastream stream;
  const BundledConnector* connector = nullptr;  // Null unless it can be audited.
};

AuditOptions options_in(const Request& request) {
  Properties given = request.parameters;
  given.erase("datastream");
  const Settings parameters(given);
  for (const std::string& unknown : parameters.unknown(AuditOptions::keys()))
    throw InputError(unknown);
  return AuditOptions::read(parameters);
}

Response get_audit(const Request& request, const HostView& host) {
  const AuditedStream audited(request, host);
  return {.body =
              (audited.connector != nullptr ? audited.entry().view() : AuditEntry::none()).dump()};
}

Response cancel_audit(const Request& request, const HostView& host) {
  AuditedStream(request, host).entry().cancel();
  return {.status = 204};
}

}  // namespace

void add_audit_routes(Registry& registry) {
  registry.add_route(
      {.method = "GET",
       .path = kAuditPath,
       .help = "The audit that is running and the last one that ended, each null if there is none. "
               "The verdict is equal, different or incomplete.",
       .sample_reply =
           R"({"number":1,"running":null,"last":{"number":1,"verdict":"different",)"
           R"("startedMs":1767225600000,"finishedMs":1767225602000,"partitions":1,"records":100,)"
           R"("missing":0,"extra":0,"changed":1,"differences":[{"kind":"changed","topic":"orders",)"
           R"("partition":0,"destinationTopic":"orders","sourceOffset":42,"destinationOffset":42,)"
           R"("fields":["value"],"message":"source offset 42 differs in its value from offset 42 )"
           R"(of the destination's orders-0"}],"missingTopics":[],"notCompared":[],"notes":[]}})",
       .handle = get_audit});
  registry.add_route(
      {.method = "POST",
       .path = kAuditPath,
       .help = "Starts an audit on this host, in place of any that is running. It has ended once "
               "the last audit has this number, or a higher one.",
       .parameters = AuditOptions::keys(),
       .sample_reply = R"({"number":1})",
       .status = 202,
       .blocking = true,
       .handle = [runs = std::make_shared<AuditRuns>()](const Request& request,
                                                        const HostView& host) {
         const AuditedStream audited(request, host);
         AuditEntry entry = audited.entry();
         const std::int64_t number =
             runs->start(std::move(entry), audited.copy(), options_in(request), host.host_name());
         return Response{.status = 202, .body = nlohmann::json{{"number", number}}.dump()};
       }});
  registry.add_route({.method = "DELETE",
                      .path = kAuditPath,
                      .help = "Ends the audit that is running, on whichever host.",
                      .status = 204,
                      .blocking = true,
                      .handle = cancel_audit});
}

}  // namespace weir::kafka
