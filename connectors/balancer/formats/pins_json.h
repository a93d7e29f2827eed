#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/model/pin.h"

// A cluster's pins, as the state topic keeps them, `weir pin list` prints them and --pins reads
// them.
namespace weir::balancer {

// {"version":1,"pins":[...]}, on one line.
[[nodiscard]] std::string to_json(const std::vector<Pin>& pins);

// Throws InputError that names `source`, the place and the cause.
[[nodiscard]] std::vector<Pin> parse_pins(const std::string& json, std::string_view source);

namespace json {
void write_pins(Writer& out, const std::vector<Pin>& pins);  // The list alone.
}  // namespace json

}  // namespace weir::balancer
