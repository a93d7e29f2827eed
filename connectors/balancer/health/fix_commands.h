#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::balancer {

// Writes commands for one cluster, to paste into a shell. All `arguments` are quoted already.
struct FixCommands {
  std::string bootstrap_server = "HOST:PORT";
  std::string command_config;  // A file's name, or empty.
  std::string weir_flags;      // Quoted, each after a space: further ones for weir's commands,
  std::string plan_flags;      // and for those that read the cluster as `weir plan` does.

  [[nodiscard]] std::string weir(std::string_view arguments) const;  // "apply --resume"

  // Plans, and runs the plan once the user has agreed to it.
  [[nodiscard]] std::string plan_and_apply(std::string_view arguments) const;

  [[nodiscard]] std::string kafka(std::string_view tool, std::string_view arguments) const;

  // Runs `kafka-configs --alter` for each of the names. `type` is "topics" or "brokers".
  [[nodiscard]] std::string alter(std::string_view type, const std::vector<std::string>& names,
                                  std::string_view arguments) const;
};

}  // namespace weir::balancer
