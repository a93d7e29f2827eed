#include <algorithm>
#include <span>
#include <stdexcept>

#include <fmt/format.h>

#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/formats/plan_json.h"

namespace weir::balancer {
namespace {

using json::Writer;

// How much of the summary a part carries.
enum class Detail { kTotals, kFindings, kBrokers };

struct Part {
  std::span<const PlanEntry> entries;
  std::int32_t number = 1;
  std::int32_t of = 1;
  Detail detail = Detail::kBrokers;
};

void write_entry(Writer& out, const PlanEntry& entry) {
  out.open('{').field("topic", entry.topic).field("partition", entry.partition);
  out.field("replicas", entry.replicas).known("log_dirs", entry.log_dirs).known("from", entry.from);
  out.field("bytes", entry.bytes).known("reason", entry.reason).close('}');
}

void write_racks(Writer& out, std::string_view key, const std::map<BrokerId, std::string>& racks) {
  if (racks.empty()) return;
  out.key(key).open('[');
  for (const auto& [id, rack] : racks) out.open('{').field("id", id).known("rack", rack).close('}');
  out.close(']');
}

void write_dirs(Writer& out, std::string_view key, const DirSet& dirs) {
  if (dirs.empty()) return;
  out.key(key).open('[');
  for (const BrokerDir& dir : dirs) out.value(spelling_of(dir));
  out.close(']');
}

void write_options(Writer& out, const PlanOptions& options) {
  out.open('{');
  if (options.goals) {
    out.key("goals").open('[');
    for (const Goal goal : *options.goals) out.value(name_of(goal));
    out.close(']');
  }
  out.field("tolerance", options.tolerance).field("maxDisk", options.max_disk);
  out.known("noRackRepair", !options.rack_repair);
  out.known("fromBrokers", options.from_brokers).known("toBrokers", options.to_brokers);
  out.known("topics", options.topics).known("topicsExclude", options.topics_exclude);
  out.known("replicationFactor", options.replication_factor);
  out.known("maxBytes", options.max_bytes).known("maxMoves", options.max_moves);
  write_racks(out, "rack", options.stated.racks);
  out.known("capacity", options.stated.capacity_bytes);
  write_racks(out, "assumeBrokers", options.stated.assumed_brokers);
  if (!options.pins.empty()) json::write_pins(out.key("pins"), options.pins);
  out.close('}');
}

void write_balance(Writer& out, const Balance& balance) {
  out.open('{').field("outOfBand", balance.out_of_band).field("worst", balance.worst).close('}');
}

void write_goal(Writer& out, const GoalOutcome& outcome) {
  out.open('{').field("goal", name_of(outcome.goal));
  write_balance(out.key("before"), outcome.before);
  write_balance(out.key("after"), outcome.after);
  out.close('}');
}

void write_peaks(Writer& out, const TopicPeaks& peaks) {
  out.open('{').field("replicas", peaks.replicas.most).field("evenReplicas", peaks.replicas.even);
  out.field("leaders", peaks.leaders.most).field("evenLeaders", peaks.leaders.even).close('}');
}

void write_topic(Writer& out, const TopicOutcome& outcome) {
  out.open('{').field("topic", outcome.topic);
  write_peaks(out.key("before"), outcome.before);
  write_peaks(out.key("after"), outcome.after);
  out.close('}');
}

void write_unmet(Writer& out, const Unmet& unmet) {
  out.open('{').field("goal", unmet.goal).field("brokers", unmet.brokers);
  out.field("why", unmet.why).field("hint", unmet.hint).close('}');
}

void write_load(Writer& out, const Load& load) {
  out.open('{').known("diskBytes", load.disk_bytes);
  out.field("replicas", load.replicas).field("leaders", load.leaders);
  out.resources(&Resource::load_key, load.rates).known("cpuCores", load.cpu_cores).close('}');
}

void write_broker_loads(Writer& out, const BrokerLoads& broker) {
  out.open('{').field("id", broker.id).known("rack", broker.rack).field("alive", broker.alive);
  out.known("capacityBytes", broker.capacity_bytes);
  out.known("cpuCapacityCores", broker.cpu_capacity_cores);
  write_load(out.key("before"), broker.before);
  write_load(out.key("after"), broker.after);
  out.close('}');
}

std::string write_part(const Plan& plan, const std::optional<Publication>& publication,
                       const Part& part) {
  constexpr std::size_t kUsualItemBytes = 256;
  Writer out(publication ? Writer::Layout::kOneLine : Writer::Layout::kLines);
  out.reserve((part.entries.size() + plan.brokers.size()) * kUsualItemBytes);
  out.open('{').field("version", 1).lines("partitions", part.entries, write_entry);
  out.line().key("plan").open('{').field("formatVersion", kPlanFormatVersion).field("id", plan.id);
  out.known("cluster", plan.cluster).field("part", part.number).field("parts", part.of);
  if (publication) {
    out.field("datastream", publication->datastream).field("sequence", publication->sequence);
    out.field("createdAtMs", publication->created_at_ms);
    out.known("expiresAtMs", publication->expires_at_ms);
    out.known("healedBrokers", publication->healed);
    out.known("removedByMark", publication->removed_by_mark);
    out.known("demotedByMark", publication->demoted_by_mark);
    write_dirs(out, "dirsByMark", publication->dirs_by_mark);
  }
  out.line().field("removeBrokers", plan.options.remove_brokers);
  out.field("demoteBrokers", plan.options.demote_brokers);
  write_dirs(out, "removeDirs", plan.options.remove_dirs);
  write_options(out.line().key("options"), plan.options);
  out.line().field("moves", plan.moves).field("leaderChanges", plan.leader_changes);
  out.field("bytesMoved", plan.bytes_moved).known("bytesLowerBound", plan.bytes_lower_bound);
  if (part.detail >= Detail::kFindings) {
    out.line().lines("goals", plan.goals, write_goal);
    if (!plan.uneven_topics.empty())
      out.line().lines("unevenTopics", plan.uneven_topics, write_topic);
    out.line().lines("unmet", plan.unmet, write_unmet);
    out.line().field("warnings", plan.warnings);
  }
  if (part.detail >= Detail::kBrokers)
    out.line().lines("brokers", plan.brokers, write_broker_loads);
  return out.close('}').close('}').finish();
}

std::size_t size_in_list(const PlanEntry& entry) {
  Writer out(Writer::Layout::kOneLine);
  write_entry(out, entry);
  return out.finish().size() + 1;
}

}  // namespace

std::string to_json(const Plan& plan, const std::optional<Publication>& publication) {
  return write_part(plan, publication, {.entries = plan.entries});
}

std::vector<std::string> to_json_parts(const Plan& plan, const Publication& publication,
                                       std::size_t max_bytes) {
  if (std::string whole = to_json(plan, publication); whole.size() <= max_bytes) {
    return {std::move(whole)};
  }
  const auto overhead = [&](Detail detail) {
    constexpr std::int32_t kWidest = 999'999'999;
    return write_part(plan, publication, {.number = kWidest, .of = kWidest, .detail = detail})
        .size();
  };
  // Kafka refuses a file without entries, so the first part gives up detail to have room for one.
  const std::size_t first = plan.entries.empty() ? 0 : size_in_list(plan.entries.front());
  Detail detail = Detail::kBrokers;
  if (overhead(detail) + first > max_bytes) detail = Detail::kFindings;
  if (overhead(detail) + first > max_bytes) detail = Detail::kTotals;

  std::vector<Part> parts;
  std::span<const PlanEntry> rest = plan.entries;
  do {
    std::size_t used = overhead(detail);
    std::size_t count = 0;
    while (count < rest.size() && (used += size_in_list(rest[count])) <= max_bytes) ++count;
    if (count == 0 && used > max_bytes) {
      throw std::runtime_error(
          fmt::format("plan {} cannot be cut into parts of {} bytes: the least part takes {}",
                      plan.id, max_bytes, used));
    }
    parts.push_back({.entries = rest.first(count), .detail = detail});
    rest = rest.subspan(count);
    detail = Detail::kTotals;
  } while (!rest.empty());

  std::vector<std::string> texts;
  for (Part& part : parts) {
    part.number = static_cast<std::int32_t>(texts.size() + 1);
    part.of = static_cast<std::int32_t>(parts.size());
    texts.push_back(write_part(plan, publication, part));
  }
  return texts;
}

}  // namespace weir::balancer
