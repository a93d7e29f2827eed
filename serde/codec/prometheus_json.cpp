#include "serde/codec/prometheus_json.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "config/invisible.h"
#include "serde/codec/prometheus_text.h"
#include "serde/codec/serdes.h"
#include "serde/codec/utc_time.h"

namespace weir::serde {
namespace {

constexpr std::string_view kNameLabel = "__name__";
constexpr std::string_view kNotAReply = "the reply is not from Prometheus's query API";

using Element = simdjson::dom::element;

Refusal read_labels(Element json, std::string_view& name, std::vector<Label>& labels) {
  simdjson::dom::object object;
  if (json.get(object) != simdjson::SUCCESS) return "\"labels\" must be an object";
  for (const auto field : object) {
    Label label{.name = field.key};
    if (label.name.empty() || field.value.get(label.value) != simdjson::SUCCESS) {
      return "each label must have a name and a string as its value";
    }
    if (label.name != kNameLabel) {
      labels.push_back(label);
    } else if (name.empty()) {
      name = label.value;
    }
  }
  std::ranges::sort(labels, {}, &Label::name);
  const bool repeated = std::ranges::adjacent_find(labels, {}, &Label::name) != labels.end();
  return repeated ? Refusal("a label is given twice") : std::nullopt;
}

// A field that is a string to be parsed, or else the number itself.
template <typename Number>
std::optional<Number> read_number(Element json, std::optional<Number> (*parse)(std::string_view)) {
  if (std::string_view text; json.get(text) == simdjson::SUCCESS) return parse(text);
  if (Number number{}; json.get(number) == simdjson::SUCCESS) return number;
  return std::nullopt;
}

Refusal read_sample(simdjson::dom::object json, Sample& sample, std::vector<Label>& labels) {
  std::optional<double> value;
  for (const auto field : json) {
    if (field.key == "value") {
      value = read_number(field.value, parse_value);
    } else if (field.key == "name") {
      if (field.value.get(sample.name) != simdjson::SUCCESS) return "\"name\" must be a string";
    } else if (field.key == "labels" && !field.value.is_null()) {
      if (Refusal refusal = read_labels(field.value, sample.name, labels)) return refusal;
    } else if (field.key == "timestamp") {
      const auto time = read_number(field.value, parse_utc);
      if (!time) return "\"timestamp\" must be a time such as 2026-03-14T10:00:00Z";
      sample.time_ms = *time;
    }
  }
  if (sample.name.empty()) return "\"name\" is missing";
  if (!value) return "\"value\" is missing or not a number";
  sample.value = *value;
  sample.labels = labels;
  return std::nullopt;
}

class PrometheusJsonSerde final : public DecodingSerde {
 public:
  Refusal decode(std::string_view bytes, std::int64_t record_time_ms,
                 const SampleSink& sink) const override {
    // Borrowed for the call: its buffers are reused, yet a sink may decode another record.
    thread_local std::unique_ptr<Buffers> spare;
    std::unique_ptr<Buffers> buffers = spare ? std::move(spare) : std::make_unique<Buffers>();
    Refusal refusal = decode_with(*buffers, bytes, record_time_ms, sink);
    spare = std::move(buffers);
    return refusal;
  }

  Refusal encode(const Sample& sample, std::string& out) const override {
    using Json = nlohmann::ordered_json;
    std::string value;
    write_value(sample.value, value);
    Json json;
    json["timestamp"] = format_utc(sample.time_ms);
    json["value"] = std::move(value);
    json["name"] = sample.name;
    Json& labels = json["labels"];
    labels[kNameLabel] = sample.name;
    for (const Label& label : sample.labels) labels[label.name] = label.value;
    out += escape_invisible(json.dump(-1, ' ', false, Json::error_handler_t::replace));
    return std::nullopt;
  }

 private:
  struct Buffers {
    simdjson::dom::parser parser;
    std::vector<Label> labels;
  };

  static Refusal decode_with(Buffers& buffers, std::string_view bytes, std::int64_t record_time_ms,
                             const SampleSink& sink) {
    if (bytes.empty()) return "the record is empty";
    simdjson::dom::object json;
    if (const auto error = buffers.parser.parse(bytes.data(), bytes.size()).get(json)) {
      return fmt::format("not a JSON object ({})", simdjson::error_message(error));
    }
    Sample sample{.time_ms = record_time_ms};
    buffers.labels.clear();
    if (Refusal refusal = read_sample(json, sample, buffers.labels)) return refusal;
    sink(sample);
    return std::nullopt;
  }
};

}  // namespace

Refusal parse_query_reply(std::string_view json, const SampleSink& sink) {
  simdjson::dom::parser parser;
  simdjson::dom::object reply;
  std::string_view text;
  if (json.empty() || parser.parse(json.data(), json.size()).get(reply) != simdjson::SUCCESS) {
    return Refusal(kNotAReply);
  }
  if (reply["error"].get(text) == simdjson::SUCCESS) return Refusal(text);
  simdjson::dom::array results;
  if (reply["data"]["resultType"].get(text) != simdjson::SUCCESS) return Refusal(kNotAReply);
  if (text != "vector") return fmt::format("the result is a {}, not an instant vector", text);
  if (reply["data"]["result"].get(results) != simdjson::SUCCESS) return Refusal(kNotAReply);
  std::vector<Label> labels;
  for (const Element result : results) {
    Element metric;
    if (result["metric"].get(metric) != simdjson::SUCCESS ||
        result["value"].at(1).get(text) != simdjson::SUCCESS) {
      return Refusal(kNotAReply);
    }
    std::string_view name;
    labels.clear();
    const auto value = parse_value(text);
    if (!value || read_labels(metric, name, labels)) return Refusal(kNotAReply);
    sink({.name = name, .labels = labels, .value = *value});
  }
  return std::nullopt;
}

std::unique_ptr<SampleSerde> make_prometheus_json_serde() {
  return std::make_unique<PrometheusJsonSerde>();
}

}  // namespace weir::serde
