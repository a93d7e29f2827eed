#pragma once

#include <string>
#include <vector>

#include "weir/datastream.h"

namespace weir {

struct FiledStream {
  std::string file;
  Datastream stream;
};

// The datastreams in JSON files. A file holds one, an array, several in a row, or the reply to
// GET /datastream. Throws InputError with the file and the field, before anything is applied.
[[nodiscard]] std::vector<FiledStream> read_stream_files(const std::vector<std::string>& paths);

}  // namespace weir
