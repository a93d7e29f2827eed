#pragma once

#include <string_view>

#include "weir/settings.h"

// The parameters and sample bodies of the host's own routes.
namespace weir {

inline constexpr Key kStartParameter{
    .name = "start", .type = KeyType::kInteger, .fallback = "0", .help = "How many to pass over."};
inline constexpr Key kCountParameter{
    .name = "count", .type = KeyType::kInteger, .help = "The most to list; by default all."};
inline constexpr Key kStoppedParameter{.name = "stopped",
                                       .type = KeyType::kBoolean,
                                       .help = "Creates it STOPPED, to wait for a resume."};
inline constexpr Key kPausedParameter{.name = "paused",
                                      .type = KeyType::kBoolean,
                                      .help = "Creates it PAUSED, to wait for a resume."};
inline constexpr Key kIdsParameter{
    .name = "ids",
    .repeatable = true,
    .help = "The datastreams' names, as ids=a&ids=b or ids=List(a,b)."};
inline constexpr Key kActionParameter{
    .name = "action",
    .help =
        "pause, resume, stop or one of its connector's actions. A stop with force in the body "
        "marks a STOPPING datastream STOPPED at once, and a pause with force also takes one that "
        "is INITIALIZING."};

[[nodiscard]] inline Keys diag_parameters() {
  return {{.name = "q",
           .type = KeyType::kChoice,
           .choices = "status,allStatus",
           .help = "Required. allStatus merges the hosts' answers, in Brooklin's shapes."},
          {.name = "type",
           .type = KeyType::kChoice,
           .choices = "connector",
           .help = "Asks for a subquery."},
          {.name = "scope", .help = "The connector's name."},
          {.name = "content", .help = "The subquery, as in datastream_state?datastream=NAME."},
          {.name = "format",
           .type = KeyType::kChoice,
           .choices = "json",
           .help = "Puts the payload into status as JSON instead of a string."}};
}

inline constexpr std::string_view kSampleNewStream = R"({"name": "west", "connectorName": "mirror",
  "source": {"connectionString": "kafka://east:9092/orders.*"},
  "destination": {"connectionString": "kafka://west:9092/*"},
  "metadata": {"owner": "sre"}})";

inline constexpr std::string_view kSampleStream = R"({"name": "west", "connectorName": "mirror",
  "transportProviderName": "kafka", "Status": "READY",
  "source": {"connectionString": "kafka://east:9092/orders.*"},
  "destination": {"connectionString": "kafka://west:9092/*"},
  "metadata": {"owner": "sre", "system.creation.ms": "1767225600000"}})";

inline constexpr std::string_view kSampleListing = R"({
  "elements": [{"name": "west", "connectorName": "mirror", "Status": "READY",
                "source": {"connectionString": "kafka://east:9092/orders.*"},
                "destination": {"connectionString": "kafka://west:9092/*"},
                "metadata": {"owner": "sre"}}],
  "paging": {"count": 10, "start": 0, "links": []}})";

inline constexpr std::string_view kSampleBatch = R"({"entities": {"west": {
  "name": "west", "connectorName": "mirror", "transportProviderName": "kafka", "Status": "READY",
  "source": {"connectionString": "kafka://east:9092/orders.*"},
  "destination": {"connectionString": "kafka://west:9092/*"},
  "metadata": {"owner": "sre", "maxTasks": "4"}}}})";

inline constexpr std::string_view kSampleBatchResults =
    R"({"results": {"west": {"status": 200}}, "errors": {}})";

// With format=json.
inline constexpr std::string_view kSampleStatus = R"({
  "elements": [{"succeeded": true, "instanceName": "weir-1", "errorMessages": "",
                "status": {"connector": "mirror", "datastreams": [
                  {"name": "west", "status": "READY", "healthy": true, "lag": 0,
                   "lastError": null, "tasks": 1, "hosts": ["weir-1"]}]}}],
  "paging": {"count": 10, "start": 0, "links": []}})";

inline constexpr std::string_view kSampleHealth = R"({
  "clusterName": "weir", "instanceName": "weir-1-0365773238",
  "connectors": [{"connectorName": "mirror", "tasks": [
    {"name": "west_0", "datastreams": "west", "source": "kafka://east:9092/orders.*",
     "destination": "kafka://west:9092/*", "partitions": "[0]", "sourceCheckpoint": "{0=0-1731}",
     "statusCode": "OK", "statusMessage": ""}]}]})";

}  // namespace weir
