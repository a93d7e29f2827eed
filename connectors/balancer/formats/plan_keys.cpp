#include "connectors/balancer/formats/plan_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "config/errors.h"
#include "config/text.h"
#include "connectors/balancer/model/topic_filter.h"

namespace weir::balancer {
namespace {

constexpr Key kRack{.name = "rack",
                    .type = KeyType::kList,
                    .placeholder = "ID=RACK,...",
                    .repeatable = true,
                    .help = "The racks of brokers, where the input lacks them."};
constexpr Key kCapacity{.name = "capacity",
                        .type = KeyType::kSize,
                        .min = 1,
                        .max = kMaxDiskBytes,
                        .help = "Give every broker this much disk, and count only logs as used."};
constexpr Key kAssumeBrokers{.name = "assumeBrokers",
                             .type = KeyType::kList,
                             .placeholder = "ID=RACK,...",
                             .repeatable = true,
                             .help = "Act as if these empty brokers of median size were added."};
constexpr Key kGoals{
    .name = "goals",
    .type = KeyType::kList,
    .choices =
        "disk,replicas,leaders,network-in,network-out,topic-leaders,topic-replicas,log-dirs,none",
    .help = "What to level, most important first. Default: the first five, as far as known."};
constexpr Key kTolerance{.name = "tolerance",
                         .type = KeyType::kFraction,
                         .fallback = "5%",
                         .max = 1,
                         .help = "How far a broker may be from its fair share."};
constexpr Key kNoRackRepair{.name = "noRackRepair",
                            .type = KeyType::kBoolean,
                            .help = "Leave partitions that span too few racks as they are."};
constexpr Key kRemoveBrokers{.name = "removeBrokers",
                             .type = KeyType::kIdList,
                             .repeatable = true,
                             .help = "Brokers to empty."};
constexpr Key kDemoteBrokers{.name = "demoteBrokers",
                             .type = KeyType::kIdList,
                             .repeatable = true,
                             .help = "Brokers that keep their replicas but should lead none."};
constexpr Key kFromBrokers{.name = "fromBrokers",
                           .type = KeyType::kIdList,
                           .repeatable = true,
                           .help = "The only brokers that may give replicas."};
constexpr Key kToBrokers{.name = "toBrokers",
                         .type = KeyType::kIdList,
                         .repeatable = true,
                         .help = "The only brokers that may receive replicas."};
constexpr Key kTopics{.name = "topics",
                      .type = KeyType::kList,
                      .repeatable = true,
                      .help = "The only topics that may change: names or whole-name patterns."};
constexpr Key kTopicsExclude{.name = "topicsExclude",
                             .type = KeyType::kList,
                             .repeatable = true,
                             .help = "Topics that must not change: names or whole-name patterns."};
constexpr Key kReplicationFactor{.name = "replicationFactor",
                                 .type = KeyType::kInteger,
                                 .min = 1,
                                 .max = 32767,
                                 .help = "A new replication factor for the chosen topics."};
constexpr Key kMaxBytes{.name = "maxBytes",
                        .type = KeyType::kSize,
                        .help = "Move no more than this, the most useful moves first."};
constexpr Key kMaxMoves{.name = "maxMoves",
                        .type = KeyType::kInteger,
                        .help = "Move no more replicas than this, the most useful first."};

std::vector<Goal> read_goals(const Settings& settings) {
  const std::vector<std::string> names = settings.list(kGoals);
  if (names == std::vector<std::string>{"none"}) return {};
  if (names.empty()) settings.refuse(kGoals, "name at least one goal, or none");
  std::vector<Goal> goals;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(kGoalNames, name);
    if (found == kGoalNames.end()) settings.refuse(kGoals, "none cannot go with other goals");
    if (std::ranges::count(names, name) > 1) settings.refuse(kGoals, name + " is there twice");
    goals.push_back(static_cast<Goal>(found - kGoalNames.begin()));
  }
  return goals;
}

// An empty restriction would mean "all", which is the opposite of what an unset variable in a
// script was meant to say.
void refuse_if_empty(const Settings& settings, const Key& key) {
  if (settings.given(key) && settings.list(key).empty()) {
    settings.refuse(key, "the list is empty. Leave it out to allow all");
  }
}

void read_brokers(const Settings& settings, const Key& key, BrokerSet& brokers) {
  if (!settings.given(key)) return;
  brokers.clear();
  for (const std::int32_t id : settings.ids(key)) brokers.insert(BrokerId{id});
}

// The comma of a pattern such as a{1,3} separates nothing.
void read_topics(const Settings& settings, const Key& key, std::vector<std::string>& topics) {
  if (!settings.given(key)) return;
  topics.clear();
  for (const std::string& item : settings.list(key)) {
    const bool open = !topics.empty() && std::ranges::count(topics.back(), '{') >
                                             std::ranges::count(topics.back(), '}');
    if (open) {
      topics.back() += "," + item;
    } else {
      topics.push_back(item);
    }
  }
  try {
    (void)select_topics({}, topics, {});  // Every legal name is a valid pattern too.
  } catch (const InputError& error) {
    settings.refuse(key, error.what());
  }
}

// ID=RACK items. Only an assumed broker may come without a rack.
std::map<BrokerId, std::string> read_racks(const Settings& settings, const Key& key) {
  std::map<BrokerId, std::string> racks;
  for (const std::string_view item : settings.list(key)) {
    const std::size_t equals = item.find('=');
    const auto id = to_integer(trim(item.substr(0, equals)));
    const std::string_view rack = equals == item.npos ? "" : trim(item.substr(equals + 1));
    const bool bare = equals == item.npos && key.name == kAssumeBrokers.name;
    if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max() ||
        (rack.empty() && !bare)) {
      settings.refuse(key, json_quote(item) + " is not ID=RACK. Write a list such as 1=a,2=b");
    }
    if (racks.emplace(BrokerId{static_cast<std::int32_t>(*id)}, rack).first->second != rack) {
      settings.refuse(key, fmt::format("broker {} has two racks", *id));
    }
  }
  return racks;
}

// Over the live brokers that have the figure.
template <class Figure>
auto median(const std::vector<Broker>& brokers, Figure figure) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Figure, const Broker&>>> figures;
  for (const Broker& broker : brokers) {
    if (broker.alive && std::invoke(figure, broker)) figures.push_back(std::invoke(figure, broker));
  }
  std::ranges::sort(figures);
  return figures.empty() ? std::nullopt : figures[(figures.size() - 1) / 2];
}

// What an empty broker would have free, where only free space is known.
std::optional<std::int64_t> median_room(const Snapshot& snapshot) {
  std::map<BrokerId, std::int64_t> logs;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        logs[partition.replicas[i]] += partition.replica_size(i).value_or(0);
      }
    }
  }
  return median(snapshot.brokers, [&](const Broker& broker) {
    return broker.free_bytes ? std::optional(*broker.free_bytes + logs[broker.id]) : std::nullopt;
  });
}

void assume_brokers(const Settings& settings, Snapshot& snapshot) {
  const std::map<BrokerId, std::string> racks = read_racks(settings, kAssumeBrokers);
  if (racks.empty()) return;
  for (const auto& [id, rack] : racks) {
    if (snapshot.find_broker(id) == nullptr) continue;
    settings.refuse(kAssumeBrokers,
                    fmt::format("the cluster has a broker {} already. Choose a new id", id));
  }
  const auto capacity = median(snapshot.brokers, &Broker::capacity_bytes);
  Broker added{.capacity_bytes = capacity,
               .free_bytes = capacity ? capacity : median_room(snapshot),
               .network_in_capacity = median(snapshot.brokers, &Broker::network_in_capacity),
               .network_out_capacity = median(snapshot.brokers, &Broker::network_out_capacity)};
  for (const auto& [id, rack] : racks) {
    added.id = id;
    added.rack = rack;
    snapshot.brokers.push_back(added);
  }
  std::ranges::sort(snapshot.brokers, {}, &Broker::id);
}

}  // namespace

Keys cluster_fact_keys() { return {kRack, kCapacity}; }

Keys rule_keys() {
  return {kMaxDisk, kRemoveBrokers, kDemoteBrokers,     kFromBrokers,  kToBrokers,
          kTopics,  kTopicsExclude, kReplicationFactor, kAssumeBrokers};
}

Keys plan_keys() {
  return cluster_fact_keys() + Keys{kGoals, kTolerance} + rule_keys() +
         Keys{kNoRackRepair, kMaxBytes, kMaxMoves, kMaxAge, kIgnoreMarks};
}

PlanOptions override_plan_options(PlanOptions options, const Settings& settings) {
  for (const Key& key : {kFromBrokers, kToBrokers, kTopics}) refuse_if_empty(settings, key);
  for (const Key& key : {kRack, kAssumeBrokers}) read_racks(settings, key);  // To fail early.
  if (settings.given(kGoals)) options.goals = read_goals(settings);
  if (settings.given(kTolerance)) options.tolerance = settings.number(kTolerance);
  if (settings.given(kMaxDisk)) options.max_disk = settings.number(kMaxDisk);
  if (settings.given(kNoRackRepair)) options.rack_repair = !settings.boolean(kNoRackRepair);
  read_brokers(settings, kRemoveBrokers, options.remove_brokers);
  read_brokers(settings, kDemoteBrokers, options.demote_brokers);
  read_brokers(settings, kFromBrokers, options.from_brokers);
  read_brokers(settings, kToBrokers, options.to_brokers);
  read_topics(settings, kTopics, options.topics);
  read_topics(settings, kTopicsExclude, options.topics_exclude);
  if (settings.given(kReplicationFactor)) {
    options.replication_factor = static_cast<std::int32_t>(settings.integer(kReplicationFactor));
  }
  if (settings.given(kMaxBytes)) options.max_bytes = settings.integer(kMaxBytes);
  if (settings.given(kMaxMoves)) options.max_moves = settings.integer(kMaxMoves);
  return options;
}

PlanOptions read_plan_options(const Settings& settings) {
  PlanOptions options = override_plan_options(
      {.tolerance = settings.number(kTolerance), .max_disk = settings.number(kMaxDisk)}, settings);
  if (options.replication_factor && options.topics.empty()) {
    settings.refuse(kReplicationFactor, fmt::format("name its topics with {}; '.*' is all of them",
                                                    settings.spelling(kTopics)));
  }
  return options;
}

bool has_cluster_facts(const Settings& settings) {
  return settings.given(kRack) || settings.given(kCapacity) || settings.given(kAssumeBrokers);
}

bool gives_capacity(const Settings& settings) { return settings.given(kCapacity); }

std::vector<std::string> apply_cluster_facts(const Settings& settings, Snapshot& snapshot) {
  std::vector<std::string> warnings;
  std::map<BrokerId, std::string> racks = read_racks(settings, kRack);
  for (Broker& broker : snapshot.brokers) {
    const auto given = racks.extract(broker.id);
    if (!given) continue;
    if (!broker.rack.empty() && broker.rack != given.mapped()) {
      warnings.push_back(fmt::format("{} puts broker {} in rack {}, although the input says {}.",
                                     settings.spelling(kRack), broker.id, given.mapped(),
                                     broker.rack));
    }
    broker.rack = given.mapped();
  }
  for (const auto& [id, rack] : racks) {
    warnings.push_back(
        fmt::format("{} names broker {}, which the input does not have. {} adds one.",
                    settings.spelling(kRack), id, settings.spelling(kAssumeBrokers)));
  }
  assume_brokers(settings, snapshot);
  if (settings.given(kCapacity)) assume_capacity(snapshot, settings.integer(kCapacity));
  return warnings;
}

}  // namespace weir::balancer
