// Picks the file systems that hold a broker's logs.
#include <algorithm>

#include <fmt/format.h>

#include "connectors/balancer/formats/input/merge.h"

namespace weir::balancer::input {
namespace {

using Mounts = std::vector<const LogDir*>;

const LogDir* mount_named(const Volumes& volumes, std::string_view path) {
  const auto found = std::ranges::find(volumes.mounts, path, &LogDir::path);
  return found == volumes.mounts.end() ? nullptr : &*found;
}

// The innermost mount that a directory is on.
const LogDir* mount_of(const Volumes& volumes, std::string_view dir) {
  for (; !dir.empty(); dir = dir.substr(0, dir.find('/') == dir.npos ? 0 : dir.rfind('/'))) {
    if (const LogDir* mount = mount_named(volumes, dir)) return mount;
  }
  return mount_named(volumes, "/");
}

[[noreturn]] void ask(const Volumes& volumes, const Broker& broker, std::string_view source,
                      std::string_view cause) {
  std::vector<std::string_view> paths;
  for (const LogDir& mount : volumes.mounts) {
    if (!mount.path.empty()) paths.push_back(mount.path);
  }
  if (paths.empty()) refuse(source, volumes.line, "it has no mount points. Give only the id.");
  refuse(source, volumes.line,
         fmt::format("{}. The file has {}; choose as in `-i {}:{}={}`.", cause,
                     fmt::join(paths, ", "), broker.id, paths.back(), source));
}

Mounts choose(const Volumes& volumes, const Broker& broker, std::string_view source) {
  Mounts chosen;
  for (const std::string& path : volumes.chosen) {
    chosen.push_back(mount_named(volumes, path));
    if (chosen.back() == nullptr) ask(volumes, broker, source, "nothing is mounted at " + path);
  }
  if (!chosen.empty()) return chosen;
  if (volumes.mounts.size() == 1) return {&volumes.mounts.front()};
  if (const LogDir* redpandas_own = mount_named(volumes, "")) return {redpandas_own};
  if (const LogDir* amazon_msk = mount_named(volumes, "/kafka/datalogs")) return {amazon_msk};
  for (const LogDir& dir : broker.log_dirs) {
    if (!dir.failed) chosen.push_back(mount_of(volumes, dir.path));
  }
  // Everything is under "/", also a container's directory whose real disk is mounted elsewhere.
  const auto doubtful = [](const LogDir* mount) { return mount == nullptr || mount->path == "/"; };
  if (chosen.empty() || std::ranges::any_of(chosen, doubtful)) {
    ask(volumes, broker, source,
        fmt::format("weir cannot tell which file system holds the logs of broker {}", broker.id));
  }
  return chosen;
}

std::optional<std::int64_t> sum(const std::set<const LogDir*>& mounts,
                                std::optional<std::int64_t> LogDir::* figure) {
  std::int64_t total = 0;
  for (const LogDir* mount : mounts) {
    if (!(mount->*figure)) return std::nullopt;
    total = std::min(total + *(mount->*figure), kMaxDiskBytes + 1);
  }
  return total;
}

}  // namespace

Broker disk_from_volumes(const Volumes& volumes, const Broker& broker, std::string_view source) {
  const Mounts chosen = choose(volumes, broker, source);
  const std::set<const LogDir*> distinct(chosen.begin(), chosen.end());
  Broker disk{.id = broker.id,
              .capacity_bytes = sum(distinct, &LogDir::capacity_bytes),
              .free_bytes = sum(distinct, &LogDir::free_bytes)};
  std::map<const LogDir*, std::vector<std::string>> dirs_on;
  for (const LogDir& dir : broker.log_dirs) {
    const LogDir* mount = distinct.size() == 1 ? chosen.front() : mount_of(volumes, dir.path);
    if (!dir.failed && distinct.contains(mount)) dirs_on[mount].push_back(dir.path);
  }
  for (const auto& [mount, paths] : dirs_on) {
    const auto share = [sharers = std::ssize(paths)](std::optional<std::int64_t> bytes) {
      return bytes && bytes <= kMaxDiskBytes ? std::optional(*bytes / sharers) : std::nullopt;
    };
    for (const std::string& path : paths) {
      disk.log_dirs.push_back({path, share(mount->capacity_bytes), share(mount->free_bytes)});
    }
  }
  return disk;
}

}  // namespace weir::balancer::input
