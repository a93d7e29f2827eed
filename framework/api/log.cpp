#include "weir/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "config/masking.h"
#include "framework/api/log_level.h"

namespace weir::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<std::size_t>(level));
}

spdlog::logger& logger() {
  // Never destroyed: a task that hangs may outlive main().
  static auto* const instance = [] {
    auto* made = new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

}  // namespace

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

void write(Level level, std::string_view message) {
  if (!logger().should_log(to_spdlog(level))) return;
  const std::string line = printable(without_credentials(message));
  logger().log(to_spdlog(level), spdlog::string_view_t(line));
}

}  // namespace weir::log
