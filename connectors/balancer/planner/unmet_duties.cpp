#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/text.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/forced.h"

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
  kRestricted,
  kNoRoom,
};

struct Wording {
  std::string_view why;
  std::string_view hint;
};

constexpr std::array<Wording, 12> kWordings{{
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
    {"no broker that may give and receive keeps the racks sound and has room",
     "Widen --from-brokers or --to-brokers."},
    {"no broker in a suitable rack has room below the disk limit", kRoomHint},
}};

class Collector {
 public:
  explicit Collector(const Outcome& outcome) : outcome_(outcome), problem_(outcome.problem) {}

  void look_at(Part part) {
    const PartInfo& info = problem_.parts[part];
    const Layout& layout = outcome_.result.layout;
    const std::span<const Node> nodes = layout.nodes_of(info);
    bool on_removed = false;
    for (const Node node : nodes) {
      if (node == kNone || !problem_.nodes[node].removed) continue;
      const bool asked = problem_.options.remove_brokers.contains(problem_.nodes[node].id);
      note(asked ? "remove" : "failed-disk", obstacle(part), part, {&node, 1});
      on_removed = true;
    }
    if (problem_.nodes[layout.leader[part]].demoted && info.freedom == Freedom::kFrozen &&
        std::ranges::any_of(nodes, [&](Node node) { return problem_.nodes[node].leads; })) {
      note("demote", obstacle(part), part, {&layout.leader[part], 1});
    }
    const std::optional<std::int32_t>& factor = problem_.options.replication_factor;
    if (factor && *factor != replica_count(nodes)) {
      if (const Obstacle found = obstacle(part); found != Obstacle::kExcluded) {
        note("replication-factor", found, part, {});
      }
    } else if (!on_removed && problem_.options.rack_repair && info.freedom == Freedom::kFree) {
      look_at_racks(part, nodes);
    }
  }

  [[nodiscard]] std::vector<Unmet> unmet() const {
    std::vector<Unmet> all;
    for (const auto& [key, group] : groups_) {
      const Wording& wording = kWordings[static_cast<std::size_t>(key.second)];
      all.push_back(
          {.goal = std::string(key.first),
           .brokers = {group.brokers.begin(), group.brokers.end()},
           .why = fmt::format("{} cannot change ({}): {}.",
                              count_of(std::ssize(group.parts), "partition"),
                              names_of(outcome_.snapshot, problem_, group.parts), wording.why),
           .hint = std::string(wording.hint)});
    }
    return all;
  }

 private:
  struct Group {
    BrokerSet brokers;
    std::vector<Part> parts;
  };

  void look_at_racks(Part part, std::span<const Node> nodes) {
    const int factor = problem_.parts[part].factor;
    const bool owed = std::ranges::binary_search(outcome_.result.standing.unfinished, part);
    const int racks =
        std::min(factor, problem_.takers_of(problem_.parts[part]).live_racks + problem_.down_racks);
    if (!owed && (problem_.down_racks == 0 || spread_of(problem_, nodes).racks >= racks)) return;
    std::vector<Node> crowded;
    for (const Node node : nodes) {
      if (node != kNone && count_in_rack(problem_, nodes, problem_.nodes[node].rack) > 1)
        crowded.push_back(node);
    }
    note("rack", owed ? obstacle(part) : Obstacle::kDownRack, part, crowded);
  }

  [[nodiscard]] Obstacle why_frozen(Part part) const {
    if (!problem_.selected_topics[problem_.parts[part].topic]) return Obstacle::kExcluded;
    if (outcome_.snapshot.topics[problem_.parts[part].topic].constrained)
      return Obstacle::kConstrained;
    if (partition_of(outcome_.snapshot, problem_, part).reassigning())
      return Obstacle::kReassigning;
    const bool any_alive =
        std::ranges::any_of(problem_.start.nodes_of(problem_.parts[part]),
                            [&](Node node) { return problem_.nodes[node].alive; });
    return any_alive ? Obstacle::kDownBroker : Obstacle::kOffline;
  }

  [[nodiscard]] Obstacle obstacle(Part part) const {
    const PartInfo& info = problem_.parts[part];
    if (info.freedom == Freedom::kFrozen) return why_frozen(part);
    if (!must_change(problem_, outcome_.result.layout, part)) return Obstacle::kUnknownSize;
    if (!must_change(problem_, outcome_.unbudgeted.layout, part)) return Obstacle::kBudget;
    if (info.factor > std::ssize(problem_.members)) return Obstacle::kTooFewBrokers;
    const auto barred = std::ranges::count_if(
        problem_.takers_of(info).barred, [&](Node node) { return problem_.nodes[node].member; });
    if (info.factor > std::ssize(problem_.members) - barred) return Obstacle::kNoOtherBroker;
    const bool restricted =
        !problem_.options.from_brokers.empty() || !problem_.options.to_brokers.empty();
    return restricted ? Obstacle::kRestricted : Obstacle::kNoRoom;
  }

  void note(std::string_view duty, Obstacle obstacle, Part part, std::span<const Node> nodes) {
    Group& group = groups_[{duty, obstacle}];
    if (group.parts.empty() || group.parts.back() != part) group.parts.push_back(part);
    for (const Node node : nodes) group.brokers.insert(problem_.nodes[node].id);
  }

  const Outcome& outcome_;
  const Problem& problem_;
  std::map<std::pair<std::string_view, Obstacle>, Group> groups_;
};

}  // namespace

std::vector<Unmet> unmet_duties(const Outcome& outcome) {
  const Problem& problem = outcome.problem;
  const PlanOptions& options = problem.options;
  if (outcome.result.standing.unfinished.empty() && options.remove_brokers.empty() &&
      options.demote_brokers.empty() && !options.replication_factor && problem.down_racks == 0 &&
      problem.fewer_takers.empty()) {
    return {};
  }
  Collector collector(outcome);
  for (Part part = 0; part < problem.part_count(); ++part) collector.look_at(part);
  std::vector<Unmet> unmet = collector.unmet();
  for (const Broker& broker : outcome.snapshot.brokers) {
    if (!options.remove_brokers.contains(broker.id) || broker.hidden_replicas == 0) continue;
    unmet.push_back({"remove",
                     {broker.id},
                     fmt::format("Broker {} holds {} that ACLs hide from the metadata.", broker.id,
                                 count_of(broker.hidden_replicas, "replica")),
                     "Plan as a user who may describe every topic."});
  }
  return unmet;
}

}  // namespace weir::balancer::planning
