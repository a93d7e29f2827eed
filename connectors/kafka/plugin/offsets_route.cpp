#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/base/bundled_connector.h"
#include "connectors/kafka/plugin/parts.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

nlohmann::ordered_json or_null(std::optional<std::int64_t> number) {
  return number ? nlohmann::ordered_json(*number) : nullptr;
}

Response get_offsets(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  const std::optional<Datastream> stream = host.datastream(name);
  if (!stream) {
    throw HttpError(404, fmt::format("there is no datastream {}. GET /datastream lists them.",
                                     json_quote(name)));
  }
  const auto* connector = dynamic_cast<KafkaConnector*>(host.connector(stream->connector_name));
  if (connector == nullptr) {
    throw InputError(fmt::format("{} has no offsets: the connector {} consumes no topic.", name,
                                 stream->connector_name));
  }
  auto rows = nlohmann::ordered_json::array();
  for (const auto& [partition, stored] : BundledConnector::stored_offsets(*connector, *stream)) {
    const auto& [committed, end] = stored;
    std::optional<std::int64_t> lag;
    if (committed && end) lag = std::max<std::int64_t>(0, *end - *committed);
    rows.push_back({{"topic", partition.topic},
                    {"partition", partition.index},
                    {"committed", or_null(committed)},
                    {"end", or_null(end)},
                    {"lag", or_null(lag)}});
  }
  return {.body = rows.dump()};
}

}  // namespace

void add_offsets_route(Registry& registry) {
  registry.add_route(
      {.method = "GET",
       .path = "/datastream/{datastream}/offsets",
       .help = "Each source partition's committed offset and end, read from Kafka, so also while "
               "the datastream is paused or stopped.",
       .sample_reply = R"([{"topic":"orders","partition":0,"committed":90,"end":100,"lag":10}])",
       .blocking = true,
       .handle = get_offsets});
}

}  // namespace weir::kafka
