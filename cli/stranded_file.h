#pragma once

#include <set>
#include <string>

#include "framework/host/json.h"

namespace weir {

// The file in which a failback saves records, one JSON object a line. A run that is repeated adds
// only what is missing.
class StrandedFile {
 public:
  // Throws InputError if it cannot be made, or holds anything else.
  explicit StrandedFile(std::string path);
  ~StrandedFile();
  StrandedFile(const StrandedFile&) = delete;
  StrandedFile& operator=(const StrandedFile&) = delete;

  // Returns once they are on the disk.
  void add(const Json& records);

 private:
  const std::string path_;
  std::set<std::string> earlier_;
  int descriptor_ = -1;
};

}  // namespace weir
