#include "connectors/balancer/commands/shell_commands.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <vector>

namespace weir::balancer {
namespace {

constexpr Millis kKillAfter{5'000};

std::vector<std::string> environment_for(const RollNode& node) {
  const std::map<std::string_view, std::string> own{
      {"WEIR_BROKER_ID", fmt::to_string(node.id)},
      {"WEIR_BROKER_HOST", node.host},
      {"WEIR_BROKER_PORT", node.port > 0 ? fmt::to_string(node.port) : ""},
      {"WEIR_BROKER_RACK", node.rack},
      {"WEIR_BROKER_ROLES", !node.broker ? "controller"
                            : node.voter ? "broker,controller"
                                         : "broker"}};
  std::vector<std::string> variables;
  for (const auto& [name, value] : own) variables.push_back(fmt::format("{}={}", name, value));
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (!own.contains(variable.substr(0, variable.find('=')))) variables.emplace_back(variable);
  }
  return variables;
}

// Returns an error number, or 0. The shell inherits neither weir's sockets nor its signal handling.
int spawn_shell(std::string line, std::vector<std::string> variables, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::array<std::string, 3> words{"sh", "-c", "--"};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       line.data(), nullptr};
  std::vector<char*> environment;
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  const int error =
      posix_spawn(&pid, "/bin/sh", &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

void ShellCommands::start(const RollNode& node, Millis timeout) {
  std::signal(SIGCHLD, SIG_DFL);  // If weir's parent ignores it, exit statuses are discarded.
  Run& run = runs_[node.id] = {.timeout = timeout, .deadline = clock_.now() + timeout};
  if (const int error = spawn_shell(line_, environment_for(node), run.pid); error != 0) {
    run.status = {true, "could not start: " + std::generic_category().message(error)};
  }
}

std::map<BrokerId, CommandStatus> ShellCommands::poll() {
  std::map<BrokerId, CommandStatus> statuses;
  for (auto& [id, run] : runs_) {
    if (!run.status.ended) follow(run);
    statuses[id] = run.status;
  }
  return statuses;
}

// A shell that is told to end is reaped only after the last signal, so that until then no other
// process group can get its id.
void ShellCommands::follow(Run& run) const {
  const Instant now = clock_.now();
  int status = 0;
  if (run.told_to_end) {
    if (now < run.deadline) return;
    kill(-run.pid, SIGKILL);
    waitpid(run.pid, &status, WNOHANG);
    run.status = {true, fmt::format("was still running after {}, and weir ended it",
                                    format_duration(run.timeout))};
  } else if (waitpid(run.pid, &status, WNOHANG) == run.pid) {
    run.status.ended = true;
    if (WIFSIGNALED(status)) {
      run.status.failure = fmt::format("was ended by signal {}", WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
      run.status.failure = fmt::format("ended with status {}", WEXITSTATUS(status));
    }
  } else if (now >= run.deadline) {
    kill(-run.pid, SIGTERM);
    run.told_to_end = true;
    run.deadline = now + kKillAfter;
  }
}

}  // namespace weir::balancer
