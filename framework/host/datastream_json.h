#pragma once

#include <string_view>

#include "framework/host/json.h"
#include "weir/datastream.h"

namespace weir {

// A datastream in Brooklin's JSON.
[[nodiscard]] Json datastream_to_json(const Datastream& stream);

// Checks the shape alone, and throws InputError that names the field. A field that looks like a
// typo for a known one is refused; other unknown fields are ignored.
[[nodiscard]] Datastream datastream_from_json(const Json& json);

}  // namespace weir
