#include "weir/entry_point.h"

#include "serde/codec/serdes.h"
#include "weir/registry.h"

namespace weir::serde {
namespace {

void add_serdes(Registry& registry) {
  const auto add = [&](std::string_view type, auto make, std::string_view help) {
    registry.add_serde(
        {.type = type, .help = help, .make = [make](Context&, const std::string&, const Settings&) {
           return make();
         }});
  };
  add("bytes", make_bytes_serde, "Anything, untouched.");
  add("string", make_string_serde, "Valid UTF-8.");
  add("json", make_json_serde, "One valid JSON value.");
  add("prometheus", make_prometheus_serde, "Lines of Prometheus's text exposition format.");
  add("prometheus-json", make_prometheus_json_serde,
      "One sample, as prometheus-kafka-adapter writes it.");
  add("cruise-control", make_cruise_control_serde,
      "One record of Cruise Control's metrics reporter.");
}

}  // namespace
}  // namespace weir::serde

WEIR_PLUGIN("serde", weir::serde::add_serdes)
