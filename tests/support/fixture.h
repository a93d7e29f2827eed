#pragma once

#include <string>

#include "config/files.h"
#include "config/text.h"

namespace weir {

// A stored format's sample from tests/fixtures/formats/, without the file's last line end.
inline std::string format_fixture(const std::string& name) {
  return std::string(trim(read_file(WEIR_FIXTURES "/formats/" + name)));
}

}  // namespace weir
