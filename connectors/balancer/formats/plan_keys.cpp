#include "connectors/balancer/formats/plan_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "config/text.h"
#include "connectors/balancer/model/topic_filter.h"
#include "weir/errors.h"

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

// "disk,replicas,...,none", and then zeros.
constexpr auto kGoalChoices = [] {
  std::array<char, 32 * kGoalNames.size()> text{};
  auto end = text.begin();
  for (const std::string_view name : kGoalNames) {
    end = std::ranges::copy(name, end).out;
    *end++ = ',';
  }
  std::ranges::copy(std::string_view("none"), end);
  return text;
}();
constexpr Key kGoals{.name = "goals",
                     .type = KeyType::kList,
                     .choices = kGoalChoices.data(),
                     .help =
                         "What to level, most important first. Default: large-topics, then each "
                         "load that is known."};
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
constexpr Key kRemoveDirs{.name = "removeDirs",
                          .type = KeyType::kList,
                          .placeholder = "BROKER:PATH,...",
                          .repeatable = true,
                          .help = "Log directories to empty."};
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

DirSet read_dirs(const Settings& settings) {
  DirSet dirs;
  for (const std::string& list : settings.each(kRemoveDirs)) {
    try {
      for (const std::string& item : split_broker_dirs(list)) dirs.insert(parse_broker_dir(item));
    } catch (const InputError& error) {
      settings.refuse(kRemoveDirs, error.what());
    }
  }
  return dirs;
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

}  // namespace

Keys cluster_fact_keys() { return {kRack, kCapacity}; }

Keys rule_keys() {
  return {kMaxDisk,   kRemoveBrokers, kRemoveDirs,    kDemoteBrokers,     kFromBrokers,
          kToBrokers, kTopics,        kTopicsExclude, kReplicationFactor, kAssumeBrokers};
}

Keys plan_keys() {
  return cluster_fact_keys() + Keys{kGoals, kTolerance} + rule_keys() +
         Keys{kNoRackRepair, kMaxBytes, kMaxMoves, kMaxAge, kIgnoreMarks};
}

StatedFacts override_stated_facts(StatedFacts stated, const Settings& settings) {
  for (auto& [id, rack] : read_racks(settings, kRack)) stated.racks[id] = std::move(rack);
  if (settings.given(kCapacity)) stated.capacity_bytes = settings.integer(kCapacity);
  if (settings.given(kAssumeBrokers)) stated.assumed_brokers = read_racks(settings, kAssumeBrokers);
  return stated;
}

PlanOptions override_plan_options(PlanOptions options, const Settings& settings) {
  for (const Key& key : {kFromBrokers, kToBrokers, kTopics}) refuse_if_empty(settings, key);
  options.stated = override_stated_facts(std::move(options.stated), settings);
  if (settings.given(kGoals)) options.goals = read_goals(settings);
  if (settings.given(kTolerance)) options.tolerance = settings.number(kTolerance);
  if (settings.given(kMaxDisk)) options.max_disk = settings.number(kMaxDisk);
  if (settings.given(kNoRackRepair)) options.rack_repair = !settings.boolean(kNoRackRepair);
  read_brokers(settings, kRemoveBrokers, options.remove_brokers);
  if (settings.given(kRemoveDirs)) options.remove_dirs = read_dirs(settings);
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

void require_named_dirs(const Settings& settings, const Snapshot& snapshot) {
  require_known(read_dirs(settings), snapshot, settings.spelling(kRemoveDirs));
}

bool has_cluster_facts(const Settings& settings) {
  return settings.given(kRack) || settings.given(kCapacity) || settings.given(kAssumeBrokers);
}

bool gives_capacity(const Settings& settings) { return settings.given(kCapacity); }

std::vector<std::string> apply_cluster_facts(const Settings& settings, Snapshot& snapshot,
                                             Basis basis, StatedFacts recorded) {
  for (const auto& [id, rack] : read_racks(settings, kAssumeBrokers)) {
    if (snapshot.find_broker(id) == nullptr) continue;
    settings.refuse(kAssumeBrokers,
                    fmt::format("the cluster has a broker {} already. Choose a new id", id));
  }
  return apply_stated_facts(override_stated_facts(std::move(recorded), settings), basis, snapshot);
}

}  // namespace weir::balancer
