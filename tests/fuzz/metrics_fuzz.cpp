#include <algorithm>

#include "connectors/balancer/metrics/load_model.h"
#include "serde/codec/prometheus_json.h"
#include "serde/codec/serdes.h"
#include "tests/fuzz/fuzz.h"

namespace {

using weir::Sample;
using weir::fuzz::check;

// A refused record yields no sample, and what is written from a sample reads back as the same.
void check_serde(const weir::SampleSerde& serde, std::string_view data) {
  bool any = false;
  const weir::Refusal refusal = serde.decode(data, 0, [&](const Sample& sample) {
    any = true;
    std::string once;
    std::string twice;
    check(!serde.encode(sample, once), "a decoded sample can be encoded");
    (void)serde.decode(once, 0, [&](const Sample& again) { (void)serde.encode(again, twice); });
    check(once == twice, "an encoded sample reads back");
  });
  check(!refusal || !any, "a refused record yields no sample");
}

}  // namespace

WEIR_FUZZ(prometheus_text, "metrics/exporter.prom") {
  check_serde(*weir::serde::make_prometheus_serde(), data);
}

WEIR_FUZZ(prometheus_json, "metrics/*.json") {
  const auto serde = weir::serde::make_prometheus_json_serde();
  check_serde(*serde, data);
  (void)weir::serde::parse_query_reply(data, [](const Sample&) {});
  const bool is_json = !weir::serde::make_json_serde()->validate(data);
  check(is_json || serde->validate(data), "the json serde takes all that simdjson does");
}

WEIR_FUZZ(cruise_control, "metrics/cruise-control-*.bin") {
  const auto serde = weir::serde::make_cruise_control_serde();
  check_serde(*serde, data);
  std::string again;
  (void)serde->decode(data, 0, [&](const Sample& sample) { (void)serde->encode(sample, again); });
  check(data.starts_with(again), "a record is written back byte for byte");
}

WEIR_FUZZ(load_model, "formats/series-v1.prom metrics/history.prom") {
  const auto serde = weir::serde::make_prometheus_serde();
  weir::balancer::LoadModel model(*serde, {.window = weir::Millis{900'000}, .keeps_sizes = true});
  while (!data.empty()) {
    const std::string_view line = data.substr(0, data.find('\n'));
    model.add({.timestamp_ms = 1, .value = line});
    data.remove_prefix(std::min(data.size(), line.size() + 1));
  }
  const bool has_snapshot = model.snapshot() != nullptr;
  check(has_snapshot || !model.status().waiting_for.empty(), "it says what it waits for");
  if (const auto found = model.measurements()) {
    for (const auto& [disk, growth] : found->disks->growth())
      check(growth >= 0, "a disk's growth is a number");
  }
}
