#include "framework/host/process_identity.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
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

bool is_predecessor(const Member& other, const Member& self) {
  if (other.instance == self.instance) return false;
  if (!self.pid_space.empty() && other.pid_space == self.pid_space) {
    const auto pid = static_cast<pid_t>(other.pid);
    if (other.pid == self.pid || (kill(pid, 0) != 0 && errno == ESRCH)) return true;
  }
  return other.machine == self.machine && other.url == self.url;
}

}  // namespace weir
