#pragma once

#include <optional>
#include <string>

#include "weir/properties.h"

namespace weir::kafka {

// Where a cluster's security settings came from, so that they can be read again. It travels with
// the translated settings, under security.source.*.
struct SecuritySource {
  std::string label;         // Starts each error.
  std::string prefix;        // That of `given` in the host's settings.
  Properties given;          // The security settings among those.
  std::string file;          // A client.properties, below `given`; or empty.
  std::string file_servers;  // The bootstrap.servers of that file.
  std::string map;           // In place of `given`: KEY=VALUE;... as the host's setting `prefix`.
  std::string protocol;      // As first read. attach_to() sets it.

  // Whether `given` has values from other files.
  [[nodiscard]] bool has_placeholders() const;

  // The security settings as they are now, not translated. Throws InputError, also if the file has
  // become that of other brokers.
  [[nodiscard]] Properties read() const;

  // It takes the place of any source that these settings had.
  void attach_to(Properties& translated) const;

  // Nothing if they have none, or if they have been changed since, as a plugin may do.
  [[nodiscard]] static std::optional<SecuritySource> of(const Properties& translated);
};

// In translated settings, it says that some came from a pipe, and so they get no source.
inline constexpr const char* kFromPipeKey = "security.source.pipe";

// From KEY=VALUE;KEY=VALUE. Throws InputError that names `setting`.
[[nodiscard]] Properties parse_settings_map(std::string_view text, const std::string& setting);

// The settings less their source.
[[nodiscard]] Properties without_source(Properties translated);

}  // namespace weir::kafka
