#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/import/facts.h"
#include "connectors/balancer/import/sections.h"

// A reader for each kind of text. It returns false if the content is not of its kind, and throws
// InputError if it is but cannot be trusted. `facts` comes with its `source` set.
namespace weir::balancer::input {

// Whose metrics a file holds, as the user gave it in `-i ID[:MOUNT,...]=FILE`.
struct Owner {
  BrokerId broker{};
  std::vector<std::string> mounts;
};

// Each of these picks its own lines and passes over the rest.
using LineReader = bool (*)(std::span<const Line> lines, Facts& facts);
bool read_own_series(std::span<const Line> lines, Facts& facts);
bool read_topics_describe(std::span<const Line> lines, Facts& facts);
bool read_api_versions(std::span<const Line> lines, Facts& facts);
bool read_reassignment_list(std::span<const Line> lines, Facts& facts);
bool read_prometheus(std::span<const Line> lines, const std::optional<Owner>& owner, Facts& facts);

// The JSON of the reassignment that a file asks for.
[[nodiscard]] std::string find_reassignment(std::string text, std::string_view source);

// Everything that a file says; it may hold the output of several commands. `also` lets a caller
// add a reader that the others are not linked with.
[[nodiscard]] std::vector<Facts> read_text(std::string text, const std::string& source,
                                           const std::optional<Owner>& owner,
                                           LineReader also = nullptr);

}  // namespace weir::balancer::input
