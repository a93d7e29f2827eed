#pragma once

#include <string>
#include <vector>

#include "weir/command.h"

namespace weir {

// The setting that --bootstrap-server stands for.
inline constexpr const char* kDefaultBrokersKey = "cluster.default.bootstrap.servers";

struct CommandLine {
  Settings flags;
  std::vector<std::string> arguments;
  bool help = false;  // Nothing else is filled in or checked.
};

// Parses the words after a command's name. Throws InputError.
[[nodiscard]] CommandLine parse_command_line(const Command& command,
                                             const std::vector<std::string>& words);

// The host settings that a command's cluster flags and overrides stand for, over `base`.
[[nodiscard]] Properties settings_from_flags(const Keys& declared, const Settings& flags,
                                             Properties base = {});

}  // namespace weir
