#include <algorithm>

#include "connectors/balancer/formats/json_reader.h"
#include "connectors/balancer/formats/plan_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using json::field;
using json::list_of;
using json::required;
using json::Value;

constexpr auto kBrokerIds = list_of<json::broker_id>;
constexpr auto kTexts = list_of<json::text>;

double read_amount(Value& value) { return json::number(value, {.expected = "a number from 0"}); }

double read_fraction(Value& value) {
  return json::number(value, {.max = 1, .expected = "a fraction from 0 to 1"});
}

BrokerSet read_broker_set(Value& value) {
  const BrokerList ids = kBrokerIds(value);
  return {ids.begin(), ids.end()};
}

BrokerDir read_broker_dir(Value& value) {
  try {
    return parse_broker_dir(json::text(value));
  } catch (const InputError&) {
    json::refuse(value, "BROKER:PATH");
  }
}

DirSet read_dir_set(Value& value) {
  const auto dirs = list_of<read_broker_dir>(value);
  return {dirs.begin(), dirs.end()};
}

Goal read_goal(Value& value) {
  const auto found = std::ranges::find(kGoalNames, json::text(value));
  if (found == kGoalNames.end()) json::refuse(value, "a goal that this weir knows");
  return static_cast<Goal>(found - kGoalNames.begin());
}

// Kafka's parser refuses anything else, in its own way and later.
std::string read_log_dir_name(Value& value) {
  std::string dir = json::text(value);
  if (dir.empty()) json::refuse(value, "a directory's path, or \"any\"");
  return dir;
}

PlanEntry read_entry(Value& value) {
  PlanEntry entry;
  json::object(value, required(field<json::name>("topic", entry.topic)),
               required(field<json::index>("partition", entry.partition)),
               required(field<kBrokerIds>("replicas", entry.replicas)),
               field<kBrokerIds>("from", entry.from), field<json::count>("bytes", entry.bytes),
               field<json::text>("reason", entry.reason),
               field<list_of<read_log_dir_name>>("log_dirs", entry.log_dirs));
  if (!entry.log_dirs.empty() && entry.log_dirs.size() != entry.replicas.size()) {
    json::refuse_key(
        json::position_of(value), "log_dirs",
        "must have one item for each of \"replicas\". Write \"any\" to let Kafka choose");
  }
  return entry;
}

template <bool kNeedsRack>
std::map<BrokerId, std::string> read_racks(Value& list) {
  std::map<BrokerId, std::string> racks;
  json::for_each_item(list, [&](Value& item) {
    BrokerId id{};
    std::string rack;
    json::object(item, required(field<json::broker_id>("id", id)), field<json::text>("rack", rack));
    if (kNeedsRack && rack.empty()) json::refuse_key(json::position_of(item), "rack", "is missing");
    if (!racks.emplace(id, std::move(rack)).second) {
      json::refuse_key(json::position_of(item), "id", "is in the list twice");
    }
  });
  return racks;
}

std::int64_t read_capacity(Value& value) {
  return json::integer(
      value, {.min = 1, .max = kMaxDiskBytes, .rounds = true, .expected = "bytes from 1 to 8 PiB"});
}

void read_options(Value& value, PlanOptions& options) {
  json::object(value, field<list_of<read_goal>>("goals", options.goals),
               field<read_fraction>("tolerance", options.tolerance),
               field<read_fraction>("maxDisk", options.max_disk),
               field("noRackRepair", [&](Value& no) { options.rack_repair = !json::boolean(no); }),
               field<read_broker_set>("fromBrokers", options.from_brokers),
               field<read_broker_set>("toBrokers", options.to_brokers),
               field<kTexts>("topics", options.topics),
               field<kTexts>("topicsExclude", options.topics_exclude),
               field<json::index>("replicationFactor", options.replication_factor),
               field<json::count>("maxBytes", options.max_bytes),
               field<json::count>("maxMoves", options.max_moves),
               field<read_racks<true>>("rack", options.stated.racks),
               field<json::pins>("pins", options.pins),
               field<read_capacity>("capacity", options.stated.capacity_bytes),
               field<read_racks<false>>("assumeBrokers", options.stated.assumed_brokers));
}

Balance read_balance(Value& value) {
  Balance balance;
  json::object(value, field<json::count>("outOfBand", balance.out_of_band),
               field<read_amount>("worst", balance.worst));
  return balance;
}

GoalOutcome read_outcome(Value& value) {
  GoalOutcome outcome;
  json::object(value, required(field<read_goal>("goal", outcome.goal)),
               field<read_balance>("before", outcome.before),
               field<read_balance>("after", outcome.after));
  return outcome;
}

TopicPeaks read_peaks(Value& value) {
  TopicPeaks peaks;
  json::object(value, field<json::count>("replicas", peaks.replicas.most),
               field<json::count>("evenReplicas", peaks.replicas.even),
               field<json::count>("leaders", peaks.leaders.most),
               field<json::count>("evenLeaders", peaks.leaders.even));
  return peaks;
}

TopicOutcome read_topic_outcome(Value& value) {
  TopicOutcome outcome;
  json::object(value, required(field<json::text>("topic", outcome.topic)),
               field<read_peaks>("before", outcome.before),
               field<read_peaks>("after", outcome.after));
  return outcome;
}

Unmet read_unmet(Value& value) {
  Unmet unmet;
  json::object(value, field<json::text>("goal", unmet.goal),
               field<kBrokerIds>("brokers", unmet.brokers), field<json::text>("why", unmet.why),
               field<json::text>("hint", unmet.hint));
  return unmet;
}

// A load is shown and never planned from, so a sum that rounding left below zero is no error.
double read_signed(Value& value) {
  return json::number(value, {.min = -kMaxDiskBytes, .expected = "a number"});
}

std::int64_t read_signed_bytes(Value& value) {
  return json::integer(value, {.min = -kMaxDiskBytes, .rounds = true, .expected = "bytes"});
}

Load read_load(Value& value) {
  Load load;
  json::object_with_resources<&Resource::load_key, read_signed>(
      value, load.rates, field<read_signed_bytes>("diskBytes", load.disk_bytes),
      field<json::count>("replicas", load.replicas), field<json::count>("leaders", load.leaders),
      field<read_signed>("cpuCores", load.cpu_cores));
  return load;
}

BrokerLoads read_broker_loads(Value& value) {
  BrokerLoads broker;
  json::object(value, required(field<json::broker_id>("id", broker.id)),
               field<json::text>("rack", broker.rack), field<json::boolean>("alive", broker.alive),
               field<json::count>("capacityBytes", broker.capacity_bytes),
               field<read_signed>("cpuCapacityCores", broker.cpu_capacity_cores),
               field<read_load>("before", broker.before), field<read_load>("after", broker.after));
  return broker;
}

void read_summary(Value& value, PlanFile& file) {
  Plan& plan = file.plan;
  Publication publication;
  json::object(
      value, field("formatVersion", [](Value& found) { json::version(found, kPlanFormatVersion); }),
      field<json::text>("id", plan.id), field<json::text>("cluster", plan.cluster),
      field<json::index>("part", file.part), field<json::index>("parts", file.parts),
      field<json::text>("datastream", publication.datastream),
      field<json::count>("sequence", publication.sequence),
      field<json::count>("createdAtMs", publication.created_at_ms),
      field<json::count>("expiresAtMs", publication.expires_at_ms),
      field<read_broker_set>("healedBrokers", publication.healed),
      field<read_broker_set>("removedByMark", publication.removed_by_mark),
      field<read_broker_set>("demotedByMark", publication.demoted_by_mark),
      field<read_dir_set>("dirsByMark", publication.dirs_by_mark),
      field<read_dir_set>("removeDirs", plan.options.remove_dirs),
      field<read_broker_set>("removeBrokers", plan.options.remove_brokers),
      field<read_broker_set>("demoteBrokers", plan.options.demote_brokers),
      field("options", [&](Value& options) { read_options(options, plan.options); }),
      field<json::count>("moves", plan.moves),
      field<json::count>("leaderChanges", plan.leader_changes),
      field<json::count>("bytesMoved", plan.bytes_moved),
      field<json::count>("bytesLowerBound", plan.bytes_lower_bound),
      field<list_of<read_outcome>>("goals", plan.goals),
      field<list_of<read_topic_outcome>>("unevenTopics", plan.uneven_topics),
      field<list_of<read_unmet>>("unmet", plan.unmet), field<kTexts>("warnings", plan.warnings),
      field<list_of<read_broker_loads>>("brokers", plan.brokers));
  if (file.part < 1 || file.part > file.parts) {
    json::refuse_key(json::position_of(value), "part", "must be from 1 to \"parts\"");
  }
  if (publication != Publication{}) file.publication = std::move(publication);
}

}  // namespace

BrokersToMark brokers_to_mark(const Plan& plan, const std::optional<Publication>& publication) {
  BrokersToMark marks{plan.options.remove_brokers, plan.options.demote_brokers,
                      plan.options.remove_dirs};
  if (!publication) return marks;
  for (const BrokerId id : publication->healed) marks.removed.erase(id);
  for (const BrokerId id : publication->removed_by_mark) marks.removed.erase(id);
  for (const BrokerId id : publication->demoted_by_mark) marks.demoted.erase(id);
  for (const BrokerDir& dir : publication->dirs_by_mark) marks.dirs.erase(dir);
  return marks;
}

PlanFile parse_plan(const std::string& json, std::string_view source) {
  PlanFile file;
  json::read_document(json, source, [&](Value& root) {
    std::optional<std::vector<PlanEntry>> entries;
    json::object(root, field("version", [](Value& found) { json::version(found, 1); }),
                 field<list_of<read_entry>>("partitions", entries),
                 field("plan", [&](Value& summary) { read_summary(summary, file); }));
    if (!entries) {
      json::refuse_key(
          json::position_of(root), "partitions",
          "is missing, so this is no reassignment file. `weir plan -o FILE` writes one");
    }
    file.plan.entries = std::move(*entries);
  });
  return file;
}

}  // namespace weir::balancer
