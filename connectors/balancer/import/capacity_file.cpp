// Cruise Control's capacity.json, capacityJBOD.json and capacityCores.json.
#include <cmath>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/json_readers.h"

namespace weir::balancer::input {
namespace {

// Cruise Control's KB and MB are binary.
constexpr double kKilobyte = 1024;
constexpr double kMegabyte = kKilobyte * kKilobyte;
// The disk size in the file that Cruise Control ships.
constexpr auto kPlaceholderBytes = static_cast<std::int64_t>(100'000 * kMegabyte);

double scaled(Element value, double unit, std::string_view unit_name) {
  const double amount = as_number(value) * unit;
  if (amount < 1 || amount > static_cast<double>(kMaxReplicaBytes)) {
    refuse_value(
        value, fmt::format("{} is not a capacity in {}. Correct it.", as_number(value), unit_name));
  }
  return amount;
}

std::int64_t disk_bytes(Element value) { return std::llround(scaled(value, kMegabyte, "MB")); }

Broker read_entry(Element entry) {
  const Element id = member(entry, "brokerId");
  Broker broker{.id = as_number(id) == -1 ? kAnyBroker : as_broker_id(id)};
  const Element capacity = member(entry, "capacity");
  const Element disk = member(capacity, "DISK");
  if (disk.is_object()) {
    for (auto [path, size] : as_object(disk)) {
      if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
      broker.log_dirs.push_back({std::string(path), disk_bytes(size)});
    }
  } else {
    broker.capacity_bytes = disk_bytes(disk);
  }
  if (const auto in = find_member(capacity, "NW_IN")) {
    broker.rate_capacities[kNetworkIn] = scaled(*in, kKilobyte, "KB/s");
  }
  if (const auto out = find_member(capacity, "NW_OUT")) {
    broker.rate_capacities[kNetworkOut] = scaled(*out, kKilobyte, "KB/s");
  }
  // A plain number there is a percentage, which says nothing of the machine.
  if (const auto cpu = find_member(capacity, "CPU"); cpu && cpu->is_object()) {
    if (const auto cores = find_member(*cpu, "num.cores")) {
      broker.cpu.capacity_cores = as_number(*cores);
      if (!(as_number(*cores) > 0 && as_number(*cores) <= kMaxCores))
        refuse_value(*cores,
                     fmt::format("{} is not a number of cores. Correct it.", as_number(*cores)));
    }
  }
  return broker;
}

}  // namespace

bool read_capacity_file(Element root, Facts& facts) {
  const auto entries = find_member(root, "brokerCapacities");
  if (!entries || !entries->is_array()) return false;
  std::set<BrokerId> seen;
  for (const Element entry : as_list(*entries)) {
    Broker broker = read_entry(entry);
    if (!seen.insert(broker.id).second) {
      refuse_value(entry,
                   fmt::format("broker {} has an entry already. Keep one of them.", broker.id));
    }
    if (broker.id == kAnyBroker && broker.capacity_bytes == kPlaceholderBytes) {
      facts.warnings.push_back(fmt::format(
          "{}: the default disk of 100000 MB is Cruise Control's placeholder. Correct it, or give "
          "--capacity, unless the disks really have that size.",
          facts.source));
    }
    facts.capacities.push_back(std::move(broker));
  }
  return true;
}

}  // namespace weir::balancer::input
