#include "framework/host/process_identity.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>

namespace weir {
namespace {

// This boot of this kernel, and the namespace of process ids within it.
std::string pid_space() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  struct stat space{};
  if (boot.empty() || stat("/proc/self/ns/pid", &space) != 0) return "";
  return fmt::format("{}/{}", boot, space.st_ino);
}

// It has ended, and its parent has yet to collect it. Only its own /proc says so reliably.
bool is_zombie(std::int64_t pid) {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) != std::to_string(getpid())) return false;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string::npos && line.compare(name_end, 3, ") Z") == 0;
}

}  // namespace

std::string machine_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

Member this_process() {
  const std::string machine = machine_name();
  // Not the process id, which repeats across containers and their restarts.
  return {.instance = fmt::format("{}-{:010}", machine, std::random_device()()),
          .machine = machine,
          .pid_space = pid_space(),
          .pid = getpid()};
}

bool has_exited(const Member& other, const Member& self) {
  if (other.instance == self.instance) return false;
  if (self.pid_space.empty() || other.pid_space != self.pid_space) return false;
  if (other.pid == self.pid) return true;  // The id has been given out again.
  return (kill(static_cast<pid_t>(other.pid), 0) != 0 && errno == ESRCH) || is_zombie(other.pid);
}

bool is_predecessor(const Member& other, const Member& self) {
  if (other.instance == self.instance) return false;
  if (has_exited(other, self)) return true;
  return other.machine == self.machine && other.url == self.url;
}

}  // namespace weir
