#include "connectors/balancer/formats/input/input.h"

#include <utility>

#include "config/errors.h"
#include "connectors/balancer/formats/input/unpack.h"
#include "connectors/balancer/formats/snapshot_json.h"

namespace weir::balancer {

Input read_inputs(const std::vector<std::string>& files, std::optional<Snapshot> live) {
  if (files.empty() && live) return {.snapshot = std::move(*live)};
  if (files.size() != 1 || live) throw InputError("give one snapshot file or a live cluster.");
  const std::string& file = files.front();
  return {.snapshot = parse_snapshot(unpack_text(read_file(file, kJsonPadding), file), file)};
}

std::string read_reassignment_json(const std::string& file) {
  return unpack_text(read_file(file, kJsonPadding), file);
}

}  // namespace weir::balancer
