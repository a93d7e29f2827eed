#include "connectors/balancer/model/removed_dirs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "config/text.h"
#include "connectors/balancer/model/plan_options.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

std::string_view without_final_slash(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

std::optional<BrokerId> id_before_colon(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto id = colon == text.npos ? std::nullopt : to_integer(trim(text.substr(0, colon)));
  if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return BrokerId{static_cast<std::int32_t>(*id)};
}

}  // namespace

std::string spelling_of(const BrokerDir& dir) { return fmt::format("{}:{}", dir.broker, dir.path); }

BrokerDir parse_broker_dir(std::string_view text) {
  const std::optional<BrokerId> id = id_before_colon(text);
  const std::string_view path = id ? trim(text.substr(text.find(':') + 1)) : "";
  if (path.empty()) {
    throw InputError(
        fmt::format("{:?} is not BROKER:PATH. Write a directory as in 3:/data/b", text));
  }
  return {*id, std::string(without_final_slash(path))};
}

std::vector<std::string> split_broker_dirs(std::string_view text) {
  std::vector<std::string> items;
  while (!trim(text).empty()) {
    const std::string_view piece = text.substr(0, text.find(','));
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
    if (!items.empty() && id_before_colon(items.back()) && !id_before_colon(piece)) {
      items.back().append(",").append(piece);
    } else if (!trim(piece).empty()) {
      items.emplace_back(piece);
    }
  }
  return items;
}

bool has_dir(const DirSet& dirs, BrokerId broker, std::string_view path) {
  return has_dir_of(dirs, broker) &&
         dirs.contains({broker, std::string(without_final_slash(path))});
}

bool has_dir_of(const DirSet& dirs, BrokerId broker) {
  if (dirs.empty()) return false;
  const auto first = dirs.lower_bound({broker, ""});
  return first != dirs.end() && first->broker == broker;
}

std::string why_unknown(const BrokerDir& dir, const Snapshot& snapshot) {
  const Broker* broker = snapshot.find_broker(dir.broker);
  if (broker == nullptr) return fmt::format("the cluster has no broker {}", dir.broker);
  std::vector<std::string_view> paths;
  for (const LogDir& each : broker->log_dirs) paths.push_back(without_final_slash(each.path));
  if (std::ranges::count(paths, dir.path) > 0) return {};
  if (!paths.empty()) {
    return fmt::format("broker {} has no log directory {:?}, only {:?}", dir.broker, dir.path,
                       fmt::join(paths, ", "));
  }
  if (!broker->alive)
    return fmt::format("broker {} is down, so its log directories are unknown", dir.broker);
  return fmt::format(
      "the log directories of broker {} are unknown; they come from the live broker or from "
      "kafka-log-dirs",
      dir.broker);
}

void require_known(const DirSet& dirs, const Snapshot& snapshot, std::string_view flag) {
  for (const BrokerDir& dir : dirs) {
    const std::string why = why_unknown(dir, snapshot);
    if (!why.empty()) throw InputError(fmt::format("{}: {}.", flag, why));
  }
}

PlanOptions with_brokers_without_dirs(PlanOptions options, const Snapshot& snapshot) {
  for (const BrokerDir& dir : options.remove_dirs) {
    if (!why_unknown(dir, snapshot).empty()) continue;
    const auto stays = [&](const LogDir& each) {
      return !each.failed && !has_dir(options.remove_dirs, dir.broker, each.path);
    };
    if (std::ranges::none_of(snapshot.find_broker(dir.broker)->log_dirs, stays)) {
      options.remove_brokers.insert(dir.broker);
    }
  }
  return options;
}

}  // namespace weir::balancer
