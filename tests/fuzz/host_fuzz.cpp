#include <nlohmann/json.hpp>

#include "diag/uri.h"
#include "framework/host/admission.h"
#include "framework/host/datastream_json.h"
#include "tests/fuzz/fuzz.h"

WEIR_FUZZ(datastream, "host/datastream.json") {
  using namespace weir;
  const Datastream stream = datastream_from_json(parse_json(data, "fuzz"));
  check_datastream(stream);
  const std::string text = json_text(datastream_to_json(stream));
  fuzz::check(datastream_from_json(parse_json(text, "fuzz")) == stream, "it reads back the same");
  const std::string query = "name=" + percent_encode(stream.name);
  fuzz::check(parse_query(query).at("name") == stream.name, "a URL carries its name");
}
