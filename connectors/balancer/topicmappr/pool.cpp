#include "connectors/balancer/topicmappr/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"
#include "connectors/balancer/model/topic_filter.h"
#include "weir/errors.h"

namespace weir::balancer::topicmappr {
namespace {

// A topic's name means that topic alone. As in topicmappr, any other item with a sign of a pattern,
// be it only a dot, may match anywhere in a name.
std::vector<std::string> as_whole_name_patterns(const Snapshot& snapshot,
                                                std::vector<std::string> items) {
  for (std::string& item : items) {
    if (snapshot.find_topic(item) || item.find_first_of("^$.*+?()[]{}|") == std::string::npos) {
      continue;
    }
    item = fmt::format(".*(?:{}).*", item);
  }
  return items;
}

void choose_topics(const Snapshot& snapshot, const Options& options, Pool& pool) {
  (void)select_topics(Snapshot{}, options.topics, options.topics_exclude);  // Errors as typed.
  const auto include = as_whole_name_patterns(snapshot, options.topics);
  const std::vector<bool> matched = select_topics(snapshot, include, {});
  const std::vector<bool> kept =
      select_topics(snapshot, include, as_whole_name_patterns(snapshot, options.topics_exclude));
  const auto is_down = [&](BrokerId id) { return !snapshot.find_broker(id)->alive; };
  const PinLookup pins(options.rules.pins, snapshot.brokers);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < snapshot.topics.size(); ++i) {
    const Topic& topic = snapshot.topics[i];
    names.push_back(topic.name);
    if (matched[i]) (kept[i] ? pool.topics : pool.excluded_topics).push_back(topic.name);
    if (!kept[i]) continue;
    const Allowance* allowed = pins.find(topic.name);
    const bool pinned = allowed != nullptr && allowed->named;
    for (std::size_t at = 0; allowed != nullptr && !pinned && at < snapshot.brokers.size(); ++at) {
      if (!allowed->holds[at]) pool.dedicated.insert(snapshot.brokers[at].id);
    }
    for (const Partition& partition : topic.partitions) {
      pool.partitions.push_back({&topic, &partition,
                                 partition.reassigning() || topic.constrained || pinned ||
                                     !partition.offline.empty() ||
                                     std::ranges::any_of(partition.replicas, is_down)});
    }
  }
  if (!pool.topics.empty()) return;
  if (!pool.excluded_topics.empty()) throw InputError("--topics-exclude leaves no topic to move");
  throw InputError(fmt::format("no topic matches --topics {}.{}", fmt::join(options.topics, ","),
                               did_you_mean(options.topics.front(), names)));
}

void refuse_if_any(const BrokerList& brokers, std::string_view fault, std::string_view fix) {
  if (brokers.empty()) return;
  throw InputError(fmt::format("{}: {}. {}", fault, fmt::join(brokers, ", "), fix));
}

void choose_brokers(const Snapshot& snapshot, const Options& options, Pool& pool) {
  BrokerList absent;
  for (const BrokerId id : options.brokers) {
    const Broker* broker = snapshot.find_broker(id);
    if (!broker || !broker->alive) absent.push_back(id);
  }
  refuse_if_any(absent, "--brokers lists brokers that are not live", "Take them off the list");

  BrokerSet mapped;
  for (const PoolPartition& each : pool.partitions) {
    mapped.insert(each.partition->replicas.begin(), each.partition->replicas.end());
  }
  BrokerList left_off;
  BrokerList unmeasured;
  for (const Broker& broker : snapshot.brokers) {
    const bool holds = mapped.contains(broker.id);
    // An emptied broker takes nothing, and its free space would only distort the mean.
    const bool wanted = holds
                            ? options.all_mapped || options.all_live
                            : options.all_live && !options.rules.remove_brokers.contains(broker.id);
    const bool listed = wanted || options.brokers.contains(broker.id);
    if (!broker.alive) {
      if (holds) pool.down.push_back(broker.id);
    } else if (!listed) {
      if (holds) left_off.push_back(broker.id);
    } else if (!broker.free_bytes) {
      unmeasured.push_back(broker.id);
    } else {
      pool.brokers.push_back({.broker = &broker, .free = *broker.free_bytes, .mapped = holds});
    }
  }
  refuse_if_any(left_off, "--brokers leaves out brokers that hold these topics",
                "Add -1 to the list, or empty them with weir plan --remove-brokers");
  refuse_if_any(unmeasured, "the free space of these brokers is unknown",
                "Add a file with their metrics, or give --capacity and the sizes of their logs");
  if (pool.brokers.empty()) throw InputError("--brokers selects no live broker");
  if (options.scale && std::ranges::all_of(pool.brokers, &PoolBroker::mapped)) {
    throw InputError(
        "scale needs a new broker, and all in --brokers hold these topics already. Add one, as in "
        "--brokers -1,1004, or use weir rebalance");
  }
}

// A full disk counts in the mean. It would make the harmonic mean zero, and so hide every target.
void compute_means(Pool& pool) {
  double sum = 0;
  double reciprocals = 0;
  double with_room = 0;
  for (const PoolBroker& broker : pool.brokers) {
    sum += static_cast<double>(broker.free);
    if (broker.free <= 0) continue;
    reciprocals += 1 / static_cast<double>(broker.free);
    ++with_room;
  }
  pool.mean = sum / static_cast<double>(pool.brokers.size());
  pool.harmonic_mean = with_room > 0 ? with_room / reciprocals : 0;
}

bool is_target(const PoolBroker& broker, const Options& options, double harmonic_mean) {
  const auto free = static_cast<double>(broker.free);
  if (options.storage_threshold_gb > 0) {
    return broker.mapped && free < options.storage_threshold_gb * kGb;
  }
  if (options.storage_threshold > 0) {
    return harmonic_mean > 0 && (harmonic_mean - free) / harmonic_mean > options.storage_threshold;
  }
  return broker.mapped;
}

}  // namespace

std::optional<std::size_t> Pool::find(BrokerId id) const {
  const auto id_of = [](const PoolBroker& each) { return each.broker->id; };
  const auto found = std::ranges::lower_bound(brokers, id, {}, id_of);
  if (found == brokers.end() || id_of(*found) != id) return std::nullopt;
  return found - brokers.begin();
}

void infer_free_space(Snapshot& snapshot) {
  const auto lacks = [](const auto& disk) { return disk.capacity_bytes && !disk.free_bytes; };
  const auto any_lacks = [&](const Broker& broker) {
    return lacks(broker) || std::ranges::any_of(broker.log_dirs, lacks);
  };
  if (std::ranges::none_of(snapshot.brokers, any_lacks)) return;
  // On disks that nothing can fill, the logs are what is not free.
  Snapshot unlimited = snapshot;
  assume_capacity(unlimited, kMaxDiskBytes);
  const auto infer = [&](auto& disk, const auto& measured) {
    if (!lacks(disk) || !measured.free_bytes) return;
    const std::int64_t used = *measured.capacity_bytes - *measured.free_bytes;
    disk.free_bytes = std::max<std::int64_t>(0, *disk.capacity_bytes - used);
  };
  for (std::size_t i = 0; i < snapshot.brokers.size(); ++i) {
    Broker& broker = snapshot.brokers[i];
    infer(broker, unlimited.brokers[i]);
    for (std::size_t dir = 0; dir < broker.log_dirs.size(); ++dir) {
      infer(broker.log_dirs[dir], unlimited.brokers[i].log_dirs[dir]);
    }
  }
}

std::vector<std::string> unmatched_topics(const Snapshot& snapshot, const Options& options) {
  std::vector<std::string> items = options.topics;
  items.insert(items.end(), options.topics_exclude.begin(), options.topics_exclude.end());
  std::erase_if(items, [&](const std::string& item) {
    if (snapshot.find_topic(item)) return true;
    const auto matched = select_topics(snapshot, as_whole_name_patterns(snapshot, {item}), {});
    return std::find(matched.begin(), matched.end(), true) != matched.end();
  });
  return items;
}

Pool make_pool(const Snapshot& snapshot, const Options& options) {
  Pool pool;
  choose_topics(snapshot, options, pool);
  choose_brokers(snapshot, options, pool);
  compute_means(pool);
  std::map<std::string_view, std::size_t> racks{{"", kNoRack}};
  const std::vector<std::string_view> sites = sites_of(snapshot.brokers);
  for (PoolBroker& broker : pool.brokers) {
    const std::string_view site = sites[broker.broker - snapshot.brokers.data()];
    broker.site = racks.try_emplace(site, racks.size()).first->second;
    broker.rack = racks.try_emplace(broker.broker->rack, racks.size()).first->second;
    broker.target = is_target(broker, options, pool.harmonic_mean);
  }
  return pool;
}

}  // namespace weir::balancer::topicmappr
