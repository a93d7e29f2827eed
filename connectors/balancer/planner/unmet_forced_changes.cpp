#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "config/text.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/removed_dirs.h"

namespace weir::balancer::planning {
namespace {

enum class Obstacle {
  kBudget,
  kReassigning,
  kOffline,
  kDownBroker,
  kExcluded,
  kConstrained,
  kUnknownSize,
  kDownRack,
  kTooFewBrokers,
  kNoOtherBroker,
  kUnknownDir,
  kOtherDirsCordoned,
  kNoOtherDir,
  kRestricted,
  kNoRoom,
  kPinnedToFew,
  kNoLeaderRack,
  kPinnedToDemoted,
};

struct Wording {
  std::string_view why;
  std::string_view hint;
};

constexpr std::array<Wording, 18> kWordings{{
    {"the budget ends first", kBudgetHint},
    {"a reassignment is running", "Plan again when it has finished."},
    {"no replica is alive to copy from", "Bring one of the brokers or disks back."},
    {"a replica is on a broker that is down",
     "Bring that broker back, or add it to --remove-brokers if it is gone for good."},
    {"the topic is excluded", "Widen --topics, or narrow --topics-exclude."},
    {"the topic has placement constraints", "Move it with Confluent's tools, which plan by them."},
    {"the size is unknown", "Add the sizes, from kafka-log-dirs for example, with --input."},
    {"every broker of a rack that could take a replica is down",
     "Bring the rack back, or add its brokers to --remove-brokers."},
    {"too few brokers stay for the replication factor",
     "Add a broker, or lower the factor with --replication-factor."},
    {"no other broker is left to replace a replica on a failed disk",
     "Replace the disk, or take it out of log.dirs, and restart the broker, which then copies the "
     "replicas again."},
    {"the broker does not show in which log directory the replica is",
     "Plan again from the live cluster, or add the output of kafka-log-dirs with --input."},
    {"the broker's other log directories are cordoned, and no other broker can take the replica",
     kCordonHint},
    {"the broker's other log directories have no room, and no other broker can take the replica",
     kRoomHint},
    {"no broker that may give and receive keeps the racks sound and has room",
     "Widen --from-brokers or --to-brokers."},
    {"no broker in a suitable rack has room below the disk limit", kRoomHint},
    {"too few of the brokers that the pins allow are up and staying",
     "Bring brokers back or add some, allow more with `weir pin set`, or drop a pin."},
    {"no broker that may lead under the pins is up and staying",
     "Bring one back, or allow other racks with `weir pin set`."},
    {"the replicas that may lead under the pins are on demoted brokers",
     "A demotion comes first. Plan again after `weir broker restore`."},
}};

class UnmetCollector {
 public:
  explicit UnmetCollector(const Outcome& outcome) : outcome_(outcome), problem_(outcome.problem) {}

  void check(PartitionIndex partition) {
    const PartitionInfo& info = problem_.partitions[partition];
    const Layout& layout = outcome_.result.layout;
    const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
    bool on_removed = false;
    for (const BrokerIndex broker : brokers) {
      if (broker == kNone || !problem_.brokers[broker].removed) continue;
      note(why_to_leave(problem_.brokers[broker].id), obstacle(partition), partition, {&broker, 1});
      on_removed = true;
    }
    check_dirs(partition);
    if (problem_.brokers[layout.leader[partition]].demoted &&
        info.mobility == Mobility::kUntouchable &&
        std::ranges::any_of(brokers,
                            [&](BrokerIndex broker) { return problem_.brokers[broker].leads; })) {
      note("demote", obstacle(partition), partition, {&layout.leader[partition], 1});
    }
    const bool off_pins = problem_.has_pins && check_pins(partition, brokers);
    const std::optional<std::int32_t>& factor = problem_.options.replication_factor;
    if (factor && *factor != replica_count(brokers)) {
      if (const Obstacle found = obstacle(partition); found != Obstacle::kExcluded) {
        note("replication-factor", found, partition, {});
      }
    } else if (!on_removed && !off_pins && problem_.options.rack_repair &&
               info.mobility == Mobility::kMovable) {
      check_racks(partition, brokers);
    }
  }

  [[nodiscard]] std::vector<Unmet> unmet() const {
    std::vector<Unmet> all;
    for (const auto& [key, group] : groups_) {
      const auto& [reason, obstacle, pins] = key;
      const Wording& wording = kWordings[static_cast<std::size_t>(obstacle)];
      all.push_back(
          {.goal = std::string(reason),
           .brokers = {group.brokers.begin(), group.brokers.end()},
           .why = fmt::format("{} cannot change ({}): {}{}.",
                              count_of(std::ssize(group.partitions), "partition"),
                              names_of(outcome_.snapshot, problem_, group.partitions), wording.why,
                              pins.empty() ? "" : fmt::format(", and {}", pins)),
           .hint = std::string(wording.hint)});
    }
    return all;
  }

 private:
  struct Group {
    BrokerSet brokers;
    std::vector<PartitionIndex> partitions;
  };

  // Kafka does not say on which failed disk a replica was, so it may be one that is to be emptied.
  [[nodiscard]] std::string_view why_to_leave(BrokerId id) const {
    const PlanOptions& options = problem_.options;
    if (options.remove_brokers.contains(id)) return "remove";
    const bool named =
        std::ranges::any_of(outcome_.snapshot.find_broker(id)->log_dirs, [&](const LogDir& dir) {
          return dir.failed && has_dir(options.remove_dirs, id, dir.path);
        });
    return named ? "remove-dir" : "failed-disk";
  }

  void check_dirs(PartitionIndex partition) {
    const PartitionInfo& info = problem_.partitions[partition];
    const Layout& layout = outcome_.result.layout;
    for (const SlotIndex slot : info.slots()) {
      if (!may_be_in_removed_dir(outcome_.snapshot, problem_, layout, slot)) continue;
      Obstacle found = Obstacle::kNoOtherDir;
      if (info.mobility == Mobility::kUntouchable) {
        found = why_untouchable(partition);
      } else if (layout.dir_of(slot) == kNone) {
        found = Obstacle::kUnknownDir;
      } else if (outcome_.unbudgeted.layout.dir[slot] != layout.dir[slot]) {
        found = Obstacle::kBudget;
      } else if (is_all_cordoned(outcome_.snapshot, problem_, layout.broker[slot])) {
        found = Obstacle::kOtherDirsCordoned;
      }
      note("remove-dir", found, partition, {&layout.broker[slot], 1});
    }
  }

  // Returns whether the list has the wrong brokers for its pins.
  bool check_pins(PartitionIndex partition, std::span<const BrokerIndex> brokers) {
    const PartitionInfo& info = problem_.partitions[partition];
    const EligibleBrokers& eligible = problem_.eligible_for(info);
    const BrokerList& leaving = partition_of(outcome_.snapshot, problem_, partition).removing;
    std::vector<BrokerIndex> outside;
    for (const BrokerIndex broker : brokers) {
      if (broker == kNone || eligible.may_hold(broker)) continue;
      if (std::ranges::count(leaving, problem_.brokers[broker].id) == 0) outside.push_back(broker);
    }
    if (!outside.empty()) note("pin", obstacle(partition), partition, outside);

    const bool lacks = lacks_leader_rack(problem_, info, brokers);
    const BrokerIndex leader = outcome_.result.layout.leader[partition];
    if (!eligible.may_lead(leader) && (outside.empty() || eligible.leader_racks.empty())) {
      const Obstacle found = eligible.leader_racks.empty() ? Obstacle::kNoLeaderRack
                             : lacks || info.mobility == Mobility::kUntouchable
                                 ? obstacle(partition)
                                 : Obstacle::kPinnedToDemoted;
      note("leader-pin", found, partition, {&leader, 1});
    }
    return lacks || !outside.empty();
  }

  [[nodiscard]] bool lacks_a_down_rack(const PartitionInfo& info,
                                       std::span<const BrokerIndex> brokers) const {
    const EligibleBrokers& eligible = problem_.eligible_for(info);
    if (eligible.down_racks.empty()) return false;
    const RackSpread spread = spread_of(problem_, brokers);
    if (spread.sites == info.factor) return false;
    ByRack<std::int32_t> members = eligible.rack_members;
    for (const RackIndex rack : eligible.down_racks) ++members[rack];
    const RackSpread best = best_spread(problem_, members, info.factor);
    return std::pair(spread.sites, spread.racks) < std::pair(best.sites, best.racks);
  }

  void check_racks(PartitionIndex partition, std::span<const BrokerIndex> brokers) {
    const bool required =
        std::ranges::binary_search(outcome_.result.status.unfinished, partition) &&
        must_change(problem_, outcome_.result.layout, partition);
    if (!required && !lacks_a_down_rack(problem_.partitions[partition], brokers)) return;
    std::vector<BrokerIndex> crowded;
    for (const BrokerIndex broker : brokers) {
      if (broker == kNone) continue;
      const SiteIndex site = problem_.site_of[problem_.brokers[broker].rack];
      if (count_in_site(problem_, brokers, site) > 1) crowded.push_back(broker);
    }
    note("rack", required ? obstacle(partition) : Obstacle::kDownRack, partition, crowded);
  }

  [[nodiscard]] Obstacle why_untouchable(PartitionIndex partition) const {
    if (!problem_.topics[problem_.partitions[partition].topic].selected) return Obstacle::kExcluded;
    if (topic_of(outcome_.snapshot, problem_.partitions[partition].topic).constrained)
      return Obstacle::kConstrained;
    if (partition_of(outcome_.snapshot, problem_, partition).reassigning())
      return Obstacle::kReassigning;
    const bool any_alive =
        std::ranges::any_of(problem_.start.brokers_of(problem_.partitions[partition]),
                            [&](BrokerIndex broker) { return problem_.brokers[broker].alive; });
    return any_alive ? Obstacle::kDownBroker : Obstacle::kOffline;
  }

  [[nodiscard]] Obstacle obstacle(PartitionIndex partition) const {
    const PartitionInfo& info = problem_.partitions[partition];
    if (info.mobility == Mobility::kUntouchable) return why_untouchable(partition);
    if (!must_change(problem_, outcome_.result.layout, partition)) return Obstacle::kUnknownSize;
    if (!must_change(problem_, outcome_.unbudgeted.layout, partition)) return Obstacle::kBudget;
    if (info.factor > std::ssize(problem_.members)) return Obstacle::kTooFewBrokers;
    const EligibleBrokers& eligible = problem_.eligible_for(info);
    if (info.factor > std::ssize(eligible.members)) return Obstacle::kPinnedToFew;
    const auto excluded = std::ranges::count_if(
        eligible.excluded, [&](BrokerIndex broker) { return holds(eligible.members, broker); });
    if (info.factor > std::ssize(eligible.members) - excluded) return Obstacle::kNoOtherBroker;
    const bool restricted =
        !problem_.options.from_brokers.empty() || !problem_.options.to_brokers.empty();
    return restricted ? Obstacle::kRestricted : Obstacle::kNoRoom;
  }

  void note(std::string_view reason, Obstacle obstacle, PartitionIndex partition,
            std::span<const BrokerIndex> brokers) {
    const bool pins_matter = reason.ends_with("pin") || obstacle >= Obstacle::kOtherDirsCordoned;
    const std::string& pins = problem_.eligible_for(problem_.partitions[partition]).pins;
    Group& group = groups_[{reason, obstacle, pins_matter ? pins : std::string_view()}];
    if (group.partitions.empty() || group.partitions.back() != partition)
      group.partitions.push_back(partition);
    for (const BrokerIndex broker : brokers) group.brokers.insert(problem_.brokers[broker].id);
  }

  const Outcome& outcome_;
  const Problem& problem_;
  std::map<std::tuple<std::string_view, Obstacle, std::string_view>, Group> groups_;
};

}  // namespace

std::vector<Unmet> unmet_forced_changes(const Outcome& outcome) {
  const Problem& problem = outcome.problem;
  const PlanOptions& options = problem.options;
  if (outcome.result.status.unfinished.empty() && options.remove_brokers.empty() &&
      options.demote_brokers.empty() && !options.replication_factor &&
      problem.eligible.down_racks.empty() && problem.reduced_eligible.empty() &&
      options.remove_dirs.empty()) {
    return {};
  }
  UnmetCollector collector(outcome);
  for (const PartitionIndex partition : problem.partitions.indexes()) collector.check(partition);
  std::vector<Unmet> unmet = collector.unmet();
  for (const Broker& broker : outcome.snapshot.brokers) {
    const bool removed = options.remove_brokers.contains(broker.id);
    if (broker.hidden_replicas == 0 || (!removed && !has_removed_dir(broker, options))) continue;
    unmet.push_back({removed ? "remove" : "remove-dir",
                     {broker.id},
                     fmt::format("Broker {} holds {} that ACLs hide from the metadata.", broker.id,
                                 count_of(broker.hidden_replicas, "replica")),
                     "Plan as a user who may describe every topic."});
  }
  return unmet;
}

}  // namespace weir::balancer::planning
