#pragma once

#include <compare>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

// The log directories that are to be emptied, as users name them: BROKER:PATH.
namespace weir::balancer {

struct PlanOptions;

struct BrokerDir {
  BrokerId broker{};
  std::string path;  // Without a slash at its end.
  auto operator<=>(const BrokerDir&) const = default;
};
using DirSet = std::set<BrokerDir>;

// "3:/data/b"
[[nodiscard]] std::string spelling_of(const BrokerDir& dir);

// Throws InputError. The path is all that follows the first colon.
[[nodiscard]] BrokerDir parse_broker_dir(std::string_view text);

// The items of a list such as "3:/a,4:/b". A comma within a path separates nothing, unless an id
// and a colon follow it.
[[nodiscard]] std::vector<std::string> split_broker_dirs(std::string_view text);

[[nodiscard]] bool has_dir(const DirSet& dirs, BrokerId broker, std::string_view path);
[[nodiscard]] bool has_dir_of(const DirSet& dirs, BrokerId broker);

// Why the directory is not among those of the brokers; empty if it is.
[[nodiscard]] std::string why_unknown(const BrokerDir& dir, const Snapshot& snapshot);

// Throws InputError for a directory that is unknown, with `flag` as the one that names it.
void require_known(const DirSet& dirs, const Snapshot& snapshot, std::string_view flag);

// Also removes each broker whose working directories are all removed, since it can keep nothing.
[[nodiscard]] PlanOptions with_brokers_without_dirs(PlanOptions options, const Snapshot& snapshot);

}  // namespace weir::balancer
