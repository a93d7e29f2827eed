#include "connectors/kafka/login/program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::chrono::minutes kProgramTimeout{1};
constexpr std::size_t kMostProgramOutput = std::size_t{1} << 20;
constexpr int kProgramPollMs = 50;

// In a process group of its own, so that what it starts can be ended with it. -1 if it fails.
pid_t spawn_shell(std::string command, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), command.data(), nullptr};
  pid_t child = -1;
  if (posix_spawn(&child, shell.c_str(), &files, &attributes, arguments.data(), environ) != 0) {
    child = -1;
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return child;
}

}  // namespace

std::string output_of_program(const std::string& command, const std::string& what,
                              const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw RetriableError("cannot start " + what);
  const pid_t child = spawn_shell(command, ends[1]);
  close(ends[1]);
  const Instant deadline = system_clock().now() + kProgramTimeout;
  std::string output;
  pollfd pipe{.fd = ends[0], .events = POLLIN};
  int status = -1;
  bool ended = child < 0;
  while (!stop.stop_requested() && system_clock().now() < deadline &&
         output.size() < kMostProgramOutput) {
    if (poll(&pipe, 1, ended ? 0 : kProgramPollMs) > 0) {
      std::array<char, 4096> block{};
      const ssize_t count = read(pipe.fd, block.data(), block.size());
      if (count > 0) output.append(block.data(), count);
      if (count == 0) pipe.fd = -1;
      if (count > 0) continue;
    }
    if (ended) break;  // And all that it wrote has been read.
    ended = waitpid(child, &status, WNOHANG) != 0;
  }
  close(ends[0]);
  if (!ended) {
    kill(-child, SIGKILL);
    waitpid(child, nullptr, 0);
    throw RetriableError(what + " does not end. Run it by hand to see why");
  }
  if (status == 0) return output;
  throw RetriableError(fmt::format("{} fails with status {}. Run it by hand to see why", what,
                                   WIFEXITED(status) ? WEXITSTATUS(status) : -1));
}

}  // namespace weir::kafka
