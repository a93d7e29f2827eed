#include "connectors/balancer/health/fix_commands.h"

#include <fmt/format.h>

#include "config/shell.h"

namespace weir::balancer {
namespace {

std::string connection_flags(const FixCommands& commands, std::string_view config_flag) {
  std::string flags = "--bootstrap-server " + shell_quote(commands.bootstrap_server);
  if (commands.command_config.empty()) return flags;
  return fmt::format("{} {} {}", flags, config_flag, shell_quote(commands.command_config));
}

}  // namespace

std::string FixCommands::weir(std::string_view arguments) const {
  return fmt::format("weir {} {}{}", arguments, connection_flags(*this, "--command-config"),
                     weir_flags);
}

std::string FixCommands::plan_and_apply(std::string_view arguments) const {
  return fmt::format("{} && {}", weir(fmt::format("plan {}{} -o fix.json", arguments, plan_flags)),
                     weir("apply fix.json"));
}

std::string FixCommands::kafka(std::string_view tool, std::string_view arguments) const {
  const bool elects = tool == "leader-election";
  return fmt::format("kafka-{} {} {}", tool,
                     connection_flags(*this, elects ? "--admin.config" : "--command-config"),
                     arguments);
}

std::string FixCommands::alter(std::string_view type, const std::vector<std::string>& names,
                               std::string_view arguments) const {
  const auto alter_one = [&](std::string_view name) {
    // With "=", a name that starts with a hyphen is not taken for a flag.
    return kafka("configs", fmt::format("--alter --entity-type {} --entity-name={} {}", type, name,
                                        arguments));
  };
  if (names.size() == 1) return alter_one(shell_quote(names.front()));
  std::string loop = "for name in";
  for (const std::string& name : names) loop += ' ' + shell_quote(name);
  return fmt::format("{}; do {}; done", loop, alter_one("\"$name\""));
}

}  // namespace weir::balancer
