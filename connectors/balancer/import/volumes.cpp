// Picks the file systems that hold a broker's logs.
#include <algorithm>

#include <fmt/format.h>

#include "config/shell.h"
#include "connectors/balancer/import/merge.h"

namespace weir::balancer::input {
namespace {

using Mounts = std::vector<const Mount*>;

const Mount* mount_named(const Volumes& volumes, std::string_view path) {
  const auto found = std::ranges::find(volumes.mounts, path, &Mount::path);
  return found == volumes.mounts.end() ? nullptr : &*found;
}

// The innermost mount that a directory is on.
const Mount* mount_of(const Volumes& volumes, std::string_view dir) {
  for (; !dir.empty(); dir = dir.substr(0, dir.find('/') == dir.npos ? 0 : dir.rfind('/'))) {
    if (const Mount* mount = mount_named(volumes, dir)) return mount;
  }
  return mount_named(volumes, "/");
}

[[noreturn]] void ask(const Volumes& volumes, const Broker& broker, std::string_view source,
                      std::string_view cause) {
  std::vector<std::string_view> paths;
  for (const Mount& mount : volumes.mounts) {
    if (!mount.path.empty()) paths.push_back(mount.path);
  }
  if (paths.empty()) refuse(source, volumes.line, "it has no mount points. Give only the id.");
  refuse(source, volumes.line,
         fmt::format("{}. The file has {}; choose as in `-i {}`.", cause, fmt::join(paths, ", "),
                     shell_quote(fmt::format("{}:{}={}", broker.id, paths.back(), source))));
}

Mounts choose(const Volumes& volumes, const Broker& broker, std::string_view source) {
  Mounts chosen;
  for (const std::string& path : volumes.chosen) {
    chosen.push_back(mount_named(volumes, path));
    if (chosen.back() == nullptr) ask(volumes, broker, source, "nothing is mounted at " + path);
  }
  if (!chosen.empty()) return chosen;
  if (volumes.mounts.size() == 1) return {&volumes.mounts.front()};
  if (const Mount* redpandas_own = mount_named(volumes, "")) return {redpandas_own};
  if (const Mount* amazon_msk = mount_named(volumes, "/kafka/datalogs")) return {amazon_msk};
  for (const LogDir& dir : broker.log_dirs) {
    if (!dir.failed) chosen.push_back(mount_of(volumes, dir.path));
  }
  // Everything is under "/", also a container's directory whose real disk is mounted elsewhere.
  const auto doubtful = [](const Mount* mount) { return mount == nullptr || mount->path == "/"; };
  if (chosen.empty() || std::ranges::any_of(chosen, doubtful)) {
    ask(volumes, broker, source,
        fmt::format("weir cannot tell which file system holds the logs of broker {}", broker.id));
  }
  return chosen;
}

std::optional<std::int64_t> sum(const std::set<const Mount*>& mounts,
                                std::optional<std::int64_t> Mount::* figure) {
  std::int64_t total = 0;
  for (const Mount* mount : mounts) {
    if (!(mount->*figure)) return std::nullopt;
    total = std::min(total + *(mount->*figure), kMaxDiskBytes + 1);
  }
  return total;
}

// One device may be mounted in several places. The first of them stands for all.
const Mount* volume_of(const Volumes& volumes, const Mount* mount) {
  if (mount == nullptr || mount->device.empty()) return mount;
  return &*std::ranges::find_if(volumes.mounts, [&](const Mount& other) {
    return other.device == mount->device && other.capacity_bytes == mount->capacity_bytes;
  });
}

// A failed disk may still be mounted. Where it cannot be told which it is, the largest goes.
void drop_failed(const Volumes& volumes, const Broker& broker, std::set<const Mount*>& disks) {
  const bool one_each = disks.size() >= broker.log_dirs.size();
  std::set<const Mount*> suspects = disks;
  for (const LogDir& dir : broker.log_dirs) {
    if (!dir.failed) suspects.erase(volume_of(volumes, mount_of(volumes, dir.path)));
  }
  std::size_t unplaced = 0;
  for (const LogDir& dir : broker.log_dirs) {
    if (!dir.failed) continue;
    const Mount* mount = volume_of(volumes, mount_of(volumes, dir.path));
    if (suspects.erase(mount) > 0) disks.erase(mount);
    unplaced += mount == nullptr ? 1 : 0;
  }
  for (; one_each && unplaced > 0 && !suspects.empty(); --unplaced) {
    const Mount* largest = *std::ranges::max_element(suspects, {}, &Mount::capacity_bytes);
    suspects.erase(largest);
    disks.erase(largest);
  }
}

}  // namespace

Broker disk_from_volumes(const Volumes& volumes, const Broker& broker, std::string_view source) {
  std::set<const Mount*> disks;
  for (const Mount* mount : choose(volumes, broker, source))
    disks.insert(volume_of(volumes, mount));
  drop_failed(volumes, broker, disks);
  if (disks.empty()) return {.id = broker.id};
  Broker disk{.id = broker.id,
              .capacity_bytes = sum(disks, &Mount::capacity_bytes),
              .free_bytes = sum(disks, &Mount::free_bytes)};
  std::map<const Mount*, std::vector<std::string>> dirs_on;
  for (const LogDir& dir : broker.log_dirs) {
    const Mount* mount =
        disks.size() == 1 ? *disks.begin() : volume_of(volumes, mount_of(volumes, dir.path));
    if (!dir.failed && disks.contains(mount)) dirs_on[mount].push_back(dir.path);
  }
  for (const auto& [mount, paths] : dirs_on) {
    const auto sharers = static_cast<std::int32_t>(paths.size());
    const auto share = [&](std::optional<std::int64_t> bytes) {
      return bytes && bytes <= kMaxDiskBytes ? std::optional(*bytes / sharers) : std::nullopt;
    };
    for (const std::string& path : paths) {
      disk.log_dirs.push_back({.path = path,
                               .capacity_bytes = share(mount->capacity_bytes),
                               .free_bytes = share(mount->free_bytes),
                               .shared_by = broker.log_dirs.size() > 1 ? sharers : 0});
    }
  }
  return disk;
}

}  // namespace weir::balancer::input
