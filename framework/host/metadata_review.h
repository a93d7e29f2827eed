#pragma once

#include <string>
#include <vector>

#include "framework/host/configured_plugins.h"
#include "weir/datastream.h"

// Metadata holds settings and users' own notes side by side. This tells which keys look like
// settings and have no effect.
namespace weir {

struct IgnoredKey {
  std::string key;
  std::string cause;     // Whole sentences, which name the key.
  bool mistake = false;  // It is wrong, and not just a key of Brooklin or of another connector.
};

// None for a connector that is not configured.
[[nodiscard]] std::vector<IgnoredKey> ignored_keys(const Datastream& stream,
                                                   const ConfiguredPlugins& plugins);

// Throws InputError for the first mistake that `stored`, which may be null, does not have already.
void refuse_mistaken_keys(const Datastream& stream, const Datastream* stored,
                          const ConfiguredPlugins& plugins);

}  // namespace weir
