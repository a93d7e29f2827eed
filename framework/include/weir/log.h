#pragma once

#include <string_view>

// The process's one log, on standard error. Control characters are escaped, so a user's text
// cannot forge a line. Safe from any thread.
namespace weir::log {

enum class Level { kDebug, kInfo, kWarning, kError };

void write(Level level, std::string_view message);

inline void debug(std::string_view message) { write(Level::kDebug, message); }
inline void info(std::string_view message) { write(Level::kInfo, message); }
inline void warning(std::string_view message) { write(Level::kWarning, message); }
inline void error(std::string_view message) { write(Level::kError, message); }

}  // namespace weir::log
