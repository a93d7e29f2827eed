#include "cli/stream_files.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "config/files.h"
#include "config/text.h"
#include "framework/host/admission.h"
#include "framework/host/datastream_json.h"
#include "weir/errors.h"

namespace weir {
namespace {

// The file's JSON values; `jq '.elements[]'` prints several in a row.
std::vector<Json> values_in(const std::string& text, const std::string& file) {
  std::vector<Json> values;
  std::size_t start = 0;
  for (std::istringstream in(text); in >> std::ws && (in.peek() == '{' || in.peek() == '[');) {
    try {
      in >> values.emplace_back();
    } catch (const Json::exception&) {
      break;
    }
    start = static_cast<std::size_t>(in.tellg());
  }
  if (start > 0 && trim(text.substr(start)).empty()) return values;
  // Blanks out what was good, so that the error has the line and column of the file.
  std::string rest = text;
  std::replace_if(
      rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(start),
      [](char c) { return c != '\n'; }, ' ');
  return {parse_json(rest, file)};
}

// Spells numbers as the API wants them: in quotes in metadata, and without in `partitions`.
void normalise(Json& stream) {
  if (!stream.is_object()) return;
  if (stream.contains("metadata") && stream["metadata"].is_object()) {
    // Brooklin adds it to replies and refuses it in requests.
    stream["metadata"].erase("numTasks");
    for (Json& value : stream["metadata"]) {
      if (!value.is_string() && !value.is_null()) value = json_text(value);
    }
  }
  for (const char* end : {"source", "destination"}) {
    if (!stream.contains(end) || !stream[end].contains("partitions")) continue;
    Json& count = stream[end]["partitions"];
    const auto number = to_number(count.is_string() ? count.get<std::string>() : json_text(count));
    if (number && *number >= 0 && *number < 1e9 && *number == std::floor(*number)) {
      count = static_cast<std::uint64_t>(*number);
    }
  }
}

void add_streams(const std::string& file, Json value, std::vector<FiledStream>& streams) {
  if (value.contains("elements")) value = Json(value["elements"]);
  if (!value.is_array()) value = Json::array({value});
  for (Json& item : value) {
    try {
      normalise(item);
      Datastream stream = datastream_from_json(item);
      check_datastream(stream);
      streams.push_back({file, std::move(stream)});
    } catch (const InputError& error) {
      const bool named = item.contains("name") && item["name"].is_string();
      throw InputError(
          fmt::format("{}: {}{}", file, named ? json_text(item["name"]) + ": " : "", error.what()));
    }
  }
}

}  // namespace

std::vector<FiledStream> read_stream_files(const std::vector<std::string>& paths) {
  std::vector<FiledStream> streams;
  for (const std::string& path : paths) {
    const std::string file = path == "-" ? "standard input" : path;
    const std::string text = decode_text(read_file(path), file);
    check_json_depth(text, file);
    const std::size_t before = streams.size();
    for (Json& value : values_in(text, file)) add_streams(file, std::move(value), streams);
    if (streams.size() == before) throw InputError(fmt::format("{} holds no datastream.", file));
  }
  std::map<std::string_view, const FiledStream*> seen;
  for (const FiledStream& filed : streams) {
    const FiledStream& first = *seen.emplace(filed.stream.name, &filed).first->second;
    if (first.stream != filed.stream) {
      throw InputError(fmt::format("{} and {} define the datastream '{}' differently. Keep one.",
                                   first.file, filed.file, filed.stream.name));
    }
  }
  return streams;
}

}  // namespace weir
