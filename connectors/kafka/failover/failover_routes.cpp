#include "connectors/kafka/failover/failover_routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/failover/failback.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using ReplyJson = nlohmann::ordered_json;

constexpr Millis kSourceTimeout{2000};  // A translation must work without the source too.

constexpr Key kPartitionParameter{.name = "partition",
                                  .help = "The source partition, as orders-3."};
constexpr Key kOffsetParameter{
    .name = "offset", .type = KeyType::kInteger, .help = "A consumer's offset in the source."};
constexpr Key kDryRunParameter{.name = "dryRun",
                               .type = KeyType::kBoolean,
                               .fallback = "false",
                               .help = "Change nothing, and say what would happen."};
constexpr Key kFromParameter{
    .name = "from", .type = KeyType::kInteger, .help = "The first offset to read."};
constexpr Key kToParameter{
    .name = "to", .type = KeyType::kInteger, .help = "The offset before which to stop."};

struct FoundStream {
  const FailoverConnector& connector;
  CopiedStream copied;
};

// A datastream that this host does not have may have gone with another site's state topic.
FoundStream find_stream(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  const auto copier = [&](std::string_view connector) {
    return dynamic_cast<const FailoverConnector*>(host.connector(connector));
  };
  if (const std::optional<Datastream> stream = host.datastream(name)) {
    if (const auto* connector = copier(stream->connector_name)) {
      return {*connector, connector->open(*stream)};
    }
    throw InputError(fmt::format("{} has no map of offsets: the connector {} copies no topics.",
                                 name, stream->connector_name));
  }
  const FailoverConnector* any = copier("mirror") != nullptr ? copier("mirror") : copier("kafka");
  if (std::optional<StreamDefinition> found =
          any != nullptr ? any->find_at_destination(name) : std::nullopt) {
    Datastream& stream = found->stream;
    if (copier(stream.connector_name) == nullptr) {
      stream.connector_name =
          stream.destination.connection_string.ends_with(kEveryTopic) ? "mirror" : "kafka";
    }
    if (const auto* connector = copier(stream.connector_name)) {
      return {*connector, connector->open(*found)};
    }
  }
  throw HttpError(404, fmt::format("there is no datastream {}, and none of that name has copied to "
                                   "the cluster of --bootstrap-server.",
                                   json_quote(name)));
}

// A mistyped dryRun must not be taken for a real run.
Settings parameters_of(const Request& request, const Keys& keys) {
  Properties given = request.parameters;
  given.erase("datastream");
  Settings parameters(given);
  for (const std::string& unknown : parameters.unknown(keys)) throw InputError(unknown);
  parameters.check(keys);
  return parameters;
}

TopicPartition parse_partition(const std::string& text, const CopiedStream& copied) {
  const std::size_t dash = text.rfind('-');
  const std::int64_t index =
      dash == kNotFound ? -1 : to_integer(text.substr(dash + 1)).value_or(-1);
  if (index < 0 || index > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(fmt::format("partition: {} is not a topic and a number, as in orders-3.",
                                 json_quote(text)));
  }
  TopicPartition partition{text.substr(0, dash), static_cast<std::int32_t>(index)};
  check_topic_name(partition.topic, "partition");
  if (!copied.topics.selects(partition.topic)) {
    throw InputError(
        fmt::format("partition: the datastream does not read topic {}.", partition.topic));
  }
  return partition;
}

Response reply_with(const ReplyJson& body) {
  return {.body = body.dump(-1, ' ', false, ReplyJson::error_handler_t::replace)};
}

template <typename Value>
ReplyJson nullable(const std::optional<Value>& value) {
  return value ? ReplyJson(*value) : nullptr;
}

ReplyJson group_row(const std::string& id, const FollowedGroup& group) {
  return {{"group", id},
          {"state", name_of(group.state)},
          {"reason", group.reason.empty() ? nullptr : ReplyJson(group.reason)},
          {"partitions", group.source.size()},
          {"changedMs", group.changed_ms}};
}

ReplyJson progress_to_json(const Progress& progress, const CopiedStream& copied) {
  return {{"source", copied.source.address()},
          {"destination", copied.destination.address()},
          {"done", progress.done},
          {"waitingFor", progress.waiting},
          {"problems", progress.problems},
          {"notes", progress.notes}};
}

// Whether the source has these offsets, and no record at any. One that is away does not say so.
bool is_gap(const Cluster& source, const OffsetRange& range) {
  try {
    bool empty = true;
    const std::int64_t next = LogFetcher(source, kSourceTimeout)
                                  .read(range.partition, range.from, range.to,
                                        [&](const Record&) { return empty = false; });
    return empty && next == range.to;
  } catch (const std::runtime_error&) {
    return false;
  }
}

// Only a running task notices that. A source that is away does not say so.
bool is_made_anew(const Cluster& source, const PartitionCopy& copy) {
  try {
    const Metadata now = Admin(source, kSourceTimeout).metadata({copy.name().source.topic});
    return !now.topics.empty() && (ids_differ(now.cluster_id, copy.name().source_cluster_id) ||
                                   ids_differ(now.topics.front().id, copy.map().source_topic_id));
  } catch (const std::runtime_error&) {
    return false;
  }
}

Response get_translation(const Request& request, const HostView& host) {
  const Settings parameters = parameters_of(request, {kPartitionParameter, kOffsetParameter});
  if (!parameters.given(kPartitionParameter) || !parameters.given(kOffsetParameter)) {
    throw InputError("give a partition and an offset, as in ?partition=orders-3&offset=1042.");
  }
  const CopiedStream copied = find_stream(request, host).copied;
  const TopicPartition source = parse_partition(parameters.text(kPartitionParameter), copied);
  const std::int64_t offset = parameters.integer(kOffsetParameter);
  Admin admin(copied.destination);
  LogFetcher log(copied.destination);
  const std::shared_ptr<PersistedMap> store = existing_map_topic(*copied.maps, admin);
  const Copies copies = load_copies(copied, *store, admin, {&log, source});
  if (!copies.unknown.empty()) throw RetriableError(copies.why_missing(source) + '.');
  if (copies.partitions.empty()) throw HttpError(409, copies.why_missing(source) + '.');
  const PartitionCopy& copy = copies.partitions.at(source);
  // After a promotion the offsets are those from before it, whatever has become of the source.
  if (!copies.any_promoted() && is_made_anew(copied.source, copy)) {
    throw HttpError(409,
                    fmt::format("topic {} at {} was made anew, and the map of {} is still that "
                                "of the earlier topic. Let the datastream run, and ask again.",
                                source.topic, copied.source.address(), source.name()));
  }
  const std::optional<Translation> found = copy.to_destination(offset);
  if (!found) throw HttpError(409, copy.why_untranslatable(offset) + '.');

  // Markers and aborted records may follow the last copied record, which only the source can tell.
  std::int64_t copied_to = copy.resume_offset();
  if (found->ahead && offset > copied_to) {
    copied_to = std::max(copied_to, last_seen_ends(*store, copied.keys)[source].position);
  }
  if (found->ahead && offset > copied_to && !is_gap(copied.source, {source, copied_to, offset})) {
    throw HttpError(
        409, fmt::format("offset {} of {} has not been copied: the copy has come to "
                         "offset {}, which is {} in {}.",
                         offset, source.name(), copied_to, copy.end(), copy.destination().name()));
  }
  return reply_with({{"topic", copy.destination().topic},
                     {"partition", source.index},
                     {"offset", found->offset},
                     {"shared", copy.map().shared}});
}

Response get_groups(const Request& request, const HostView& host) {
  const CopiedStream copied = find_stream(request, host).copied;
  const std::string pattern = Settings(copied.stream.metadata).text(kFollowedGroups);
  Admin admin(copied.destination);
  const std::shared_ptr<PersistedMap> store = existing_map_topic(*copied.maps, admin);
  const Copies copies = load_copies(copied, *store, admin);
  auto rows = ReplyJson::array();
  for (const auto& [id, group] : stored_groups(copied, *store))
    rows.push_back(group_row(id, group));
  const bool following = !pattern.empty() && !copies.any_promoted() &&
                         copied.stream.status == DatastreamStatus::kReady;
  return reply_with(
      {{"pattern", pattern.empty() ? nullptr : ReplyJson(pattern)},
       {"following", following},
       {"promotedMs", copies.promotion ? ReplyJson(copies.promotion->time_ms) : nullptr},
       {"groups", rows}});
}

ReplyJson partition_row(const TopicPartition& source, const PromotedPartition& row) {
  ReplyJson object{{"partition", source.name()},
                   {"copiedTo", nullable(row.copied_to)},
                   {"sourceEnd", nullptr},
                   {"seenMs", nullptr},
                   {"missing", nullptr},
                   {"destination", row.destination ? ReplyJson(row.destination->name()) : nullptr},
                   {"destinationEnd", nullable(row.destination_end)}};
  if (!row.source) return object;
  const std::int64_t copied_to = row.copied_to.value_or(0);
  object["sourceEnd"] = std::max(row.source->end, copied_to);
  object["seenMs"] = row.source->seen_ms;
  // Without a map, the destination may have any of the records.
  if (row.copied_to || row.source->end == 0) {
    object["missing"] = std::max<std::int64_t>(0, row.source->end - copied_to);
  }
  return object;
}

auto promoting(PromotionReport (*promote)(const CopiedStream&, bool)) {
  return [promote](const Request& request, const HostView& host) {
    const bool dry_run = parameters_of(request, {kDryRunParameter}).boolean(kDryRunParameter);
    const CopiedStream copied = find_stream(request, host).copied;
    const PromotionReport report = promote(copied, dry_run);
    ReplyJson body = progress_to_json(report, copied);
    body["partitions"] = body["groups"] = ReplyJson::array();
    body["grants"] = report.grants;
    for (const auto& [source, row] : report.partitions) {
      body["partitions"].push_back(partition_row(source, row));
    }
    for (const auto& [id, decision] : report.groups) {
      body["groups"].push_back(group_row(id, decision.group));
    }
    return reply_with(body);
  };
}

Offsets read_saved(std::string_view body, const CopiedStream& copied) {
  Offsets saved;
  if (trim(body).empty()) return saved;
  // Nothing deeper is kept, so a body cannot nest further than is safe to handle.
  const auto shallow = [](int depth, auto /*event*/, auto& /*parsed*/) { return depth <= 2; };
  try {
    const nlohmann::json ends =
        nlohmann::json::parse(body, shallow).value("saved", nlohmann::json::object());
    for (const auto& [name, end] : ends.get_ref<const nlohmann::json::object_t&>()) {
      saved[parse_partition(name, copied)] = end.get<std::int64_t>();
    }
  } catch (const nlohmann::json::exception&) {
    throw InputError(R"(the body must be JSON such as {"saved":{"orders-0":1200}}.)");
  }
  return saved;
}

Response post_failback(const Request& request, const HostView& host) {
  const bool dry_run = parameters_of(request, {kDryRunParameter}).boolean(kDryRunParameter);
  const auto [connector, copied] = find_stream(request, host);
  const FailbackReport report =
      fail_back(connector, copied, host, {dry_run, read_saved(request.body, copied)});
  ReplyJson body = progress_to_json(report, copied);
  body["partitions"] = body["stranded"] = ReplyJson::array();
  for (const auto& [partition, start] : report.starts) {
    body["partitions"].push_back({{"partition", partition.name()}, {"from", start}});
  }
  for (const auto& [partition, from, to] : report.stranded) {
    body["stranded"].push_back({{"partition", partition.name()}, {"from", from}, {"to", to}});
  }
  body["anchored"] = report.anchored;
  body["reverse"] = nullptr;
  if (const std::optional<Datastream>& reverse = report.reverse) {
    body["reverse"] = {
        {"name", reverse->name},
        {"connectorName", reverse->connector_name},
        {"transportProviderName", reverse->transport_name},
        {"source", {{"connectionString", reverse->source.connection_string}}},
        {"destination", {{"connectionString", reverse->destination.connection_string}}},
        {"metadata", reverse->metadata}};
  }
  return reply_with(body);
}

Response post_stranded(const Request& request, const HostView& host) {
  const Settings parameters =
      parameters_of(request, {kPartitionParameter, kFromParameter, kToParameter});
  const CopiedStream copied = find_stream(request, host).copied;
  LogFetcher log(copied.source);
  const RecordPage page =
      read_page(log, {parse_partition(parameters.text(kPartitionParameter), copied),
                      parameters.integer(kFromParameter), parameters.integer(kToParameter)});
  return {.body = fmt::format(R"({{"next":{},"records":[{}]}})", page.next,
                              fmt::join(page.lines, ","))};
}

constexpr std::string_view kPromotionSample =
    R"({"source":"east:9092","destination":"west:9092","done":true,"waitingFor":[],"problems":[],)"
    R"("notes":[],"grants":[],"partitions":[{"partition":"orders-0","copiedTo":1042,"sourceEnd":1042,)"
    R"("seenMs":1760000000000,"missing":0,"destination":"orders-0","destinationEnd":998}],)"
    R"("groups":[{"group":"billing","state":"current","reason":null,"partitions":1}]})";

}  // namespace

void add_failover_routes(Registry& registry) {
  registry.add_route(
      {.method = "GET",
       .path = "/datastream/{datastream}/translate",
       .help = "The destination's offset of the first copied record at or after a source offset. "
               "`shared` says that other clients write to that partition too. An offset that "
               "cannot be translated gets 409, with the cause.",
       .parameters = {kPartitionParameter, kOffsetParameter},
       .sample_reply = R"({"topic":"orders","partition":3,"offset":998,"shared":false})",
       .blocking = true,
       .handle = get_translation});
  registry.add_route(
      {.method = "GET",
       .path = "/datastream/{datastream}/groups",
       .help =
           "The consumer groups that `mirror.groups` selects, from the destination's map topic. "
           "A `state` is `current`, `behind`, `active` (at the destination) or `leftAlone`, "
           "with its `reason`. While `following` is false, they are as they were last stored.",
       .sample_reply = R"({"pattern":"billing|shop-.*","following":true,"promotedMs":null,)"
                       R"("groups":[{"group":"billing","state":"current","reason":null,)"
                       R"("partitions":12,"changedMs":1760000000000}]})",
       .blocking = true,
       .handle = get_groups});
  registry.add_route(
      {.method = "POST",
       .path = "/datastream/{datastream}/cutover",
       .help = "Has the destination take over, if the source is quiet and all of it is copied. "
               "Repeat it until `done`, unless it has `problems`.",
       .parameters = {kDryRunParameter},
       .sample_reply = kPromotionSample,
       .blocking = true,
       .handle = promoting(cut_over)});
  registry.add_route(
      {.method = "POST",
       .path = "/datastream/{datastream}/failover",
       .help = "Has the destination take over without the source. Repeat it while it is "
               "`waitingFor` something. At least `missing` offsets of a partition were not copied.",
       .parameters = {kDryRunParameter},
       .sample_reply = kPromotionSample,
       .blocking = true,
       .handle = promoting(fail_over)});
  registry.add_route(
      {.method = "POST",
       .path = "/datastream/{datastream}/failback",
       .help =
           "Prepares the copy back from a destination that has taken over. Stop the datastream, "
           "and repeat this until `done`: save what is `stranded` and say so in the body, and "
           "create `reverse` once it is `anchored`.",
       .parameters = {kDryRunParameter},
       .sample_request = R"({"saved":{"orders-0":1200}})",
       .sample_reply =
           R"({"source":"east:9092","destination":"west:9092","done":false,"waitingFor":[],)"
           R"("problems":[],"notes":[],"partitions":[{"partition":"orders-0","from":998}],)"
           R"("stranded":[{"partition":"orders-0","from":1042,"to":1200}],"anchored":false,)"
           R"("reverse":{"name":"east-to-west-back","connectorName":"mirror"}})",
       .blocking = true,
       .handle = post_failback});
  registry.add_route(
      {.method = "POST",
       .path = "/datastream/{datastream}/stranded",
       .help =
           "Reads a few megabytes of the source's committed records, for a failback to save. It "
           "changes nothing, but the read token must not see records.",
       .parameters = {kPartitionParameter, kFromParameter, kToParameter},
       .sample_reply = R"({"next":1043,"records":[{"topic":"orders","partition":0,"offset":1042,)"
                       R"("timestamp":1760000000000,"key":"a","value":"b","headers":[]}]})",
       .blocking = true,
       .handle = post_stranded});
}

}  // namespace weir::kafka
