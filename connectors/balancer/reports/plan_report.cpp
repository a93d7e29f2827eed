#include "connectors/balancer/reports/plan_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

#include "connectors/balancer/reports/broker_bars.h"
#include "connectors/balancer/reports/text_table.h"
#include "weir/units.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kEntriesShown = 5;
constexpr std::size_t kBrokersNamed = 12;

std::string size(std::int64_t bytes) { return format_size(static_cast<double>(bytes)); }

std::string several(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

Row header(std::initializer_list<const char*> titles) {
  Row row;
  for (const char* title : titles) row.push_back({title, Tint::kDim});
  return row;
}

std::string name_brokers(const BrokerList& brokers) {
  const std::size_t named = std::min(brokers.size(), kBrokersNamed);
  std::string text = fmt::format("broker{} {}", brokers.size() == 1 ? "" : "s",
                                 fmt::join(std::span(brokers).first(named), ", "));
  if (named < brokers.size()) text += fmt::format(" and {} more", brokers.size() - named);
  return text;
}

// A replica that arrives on a broker, or that moves to another of its log directories.
struct ReplicaCopy {
  BrokerId broker{};
  std::string_view new_dir;  // Empty for one that arrives.
};

// The planner names the directory only of a replica that is copied.
std::vector<ReplicaCopy> copies_in(const PlanEntry& entry) {
  std::vector<ReplicaCopy> copies;
  for (std::size_t at = 0; at < entry.replicas.size(); ++at) {
    const BrokerId id = entry.replicas[at];
    if (std::ranges::count(entry.from, id) == 0) {
      copies.push_back({id});
    } else if (at < entry.log_dirs.size() && entry.log_dirs[at] != "any") {
      copies.push_back({id, entry.log_dirs[at]});
    }
  }
  return copies;
}

// Brokers copy at once, so the one with the most to send or to write sets the time. New replicas
// fetch from the leader.
std::string time_needed(const Plan& plan) {
  struct Traffic {
    std::int64_t sent = 0;
    std::int64_t received = 0;
    std::int64_t within = 0;
  };
  std::unordered_map<BrokerId, Traffic> traffic;
  for (const PlanEntry& entry : plan.entries) {
    const std::vector<ReplicaCopy> copies = copies_in(entry);
    for (const auto& [id, new_dir] : copies) {
      const std::int64_t bytes = entry.bytes / std::ssize(copies);
      (new_dir.empty() ? traffic[id].received : traffic[id].within) += bytes;
      if (new_dir.empty() && !entry.from.empty()) traffic[entry.from.front()].sent += bytes;
    }
  }
  std::int64_t most = 0;
  std::string busiest;
  for (const BrokerLoads& broker : plan.brokers) {
    const auto [sent, received, within] = traffic[broker.id];
    const std::int64_t in = received + within;
    const std::int64_t out = broker.alive ? sent : 0;
    if (std::max(in, out) <= most) continue;
    most = std::max(in, out);
    const char* does = out > in        ? "sends {}"
                       : within == 0   ? "receives {}"
                       : received == 0 ? "copies {} between its log directories"
                                       : "writes {}, partly from its own log directories";
    busiest = fmt::format("broker {} {}", broker.id, fmt::format(fmt::runtime(does), size(most)));
  }
  if (most == 0) return {};
  const std::chrono::seconds time{
      std::llround(std::ceil(static_cast<double>(most) / kDefaultThrottle))};
  return fmt::format("about {} at {} MiB/s a broker, as {}", format_duration(time),
                     kDefaultThrottle >> 20, busiest);
}

void add_totals(Page& page, const Plan& plan) {
  const bool sized = std::ranges::any_of(
      plan.brokers, [](const BrokerLoads& broker) { return broker.before.disk_bytes.has_value(); });
  page.paragraph(
      "  Changes  ",
      fmt::format("{}: {} to copy, {}", several(std::ssize(plan.entries), "partition"),
                  several(plan.moves, "replica"), several(plan.leader_changes, "new leader")));
  std::string data = size(plan.bytes_moved);
  if (plan.bytes_moved == 0) {
    data = plan.moves > 0 && !sized ? "unknown, as the input has no sizes" : "none";
  } else if (plan.bytes_lower_bound > 0) {
    data += fmt::format(
        ", {:.2f} times the proven minimum of {}",
        static_cast<double>(plan.bytes_moved) / static_cast<double>(*plan.bytes_lower_bound),
        size(*plan.bytes_lower_bound));
  }
  page.paragraph("  Data     ", data);
  if (const std::string time = time_needed(plan); !time.empty())
    page.paragraph("  Time     ", time);
}

void add_goals(Page& page, const Plan& plan) {
  if (plan.goals.empty()) return;
  page.heading(fmt::format("Goals: every broker within {:g}% of its fair share",
                           100 * plan.options.tolerance));
  const auto change = [&](const std::string& before, const std::string& after) {
    return plan.entries.empty() ? after : fmt::format("{} → {}", before, after);
  };
  const auto percent = [](double fraction) { return fmt::format("{:.1f}%", 100 * fraction); };
  std::vector<Row> rows{header({"goal", "brokers outside", "furthest off"})};
  for (const auto& [goal, before, after] : plan.goals) {
    const bool counted = goal == Goal::kReplicas || goal == Goal::kLeaders ||
                         goal == Goal::kTopicLeaders || goal == Goal::kTopicReplicas;
    const bool rounded = counted && after.worst > plan.options.tolerance + 0.0005;
    const Cell met{goal == Goal::kLargeTopics ? "met: none is more piled than it was"
                   : rounded                  ? "met, in whole numbers"
                                              : "met",
                   Tint::kGreen};
    rows.push_back({{std::string(name_of(goal))},
                    {change(with_commas(before.out_of_band), with_commas(after.out_of_band))},
                    {change(percent(before.worst), percent(after.worst))},
                    after.out_of_band == 0 ? met : Cell{"not met", Tint::kRed}});
  }
  page.table("<>><", rows);
}

void add_uneven_topics(Page& page, const Plan& plan) {
  if (plan.uneven_topics.empty()) return;
  const auto change = [&](const Peak& before, const Peak& after) {
    return plan.entries.empty()
               ? with_commas(after.most)
               : fmt::format("{} → {}", with_commas(before.most), with_commas(after.most));
  };
  std::vector<Row> rows{header({"topic", "replicas", "if even", "leaders", "if even"})};
  for (const auto& [topic, before, after] : plan.uneven_topics) {
    rows.push_back({{topic},
                    {change(before.replicas, after.replicas)},
                    {with_commas(after.replicas.even), Tint::kDim},
                    {change(before.leaders, after.leaders)},
                    {with_commas(after.leaders.even), Tint::kDim}});
  }
  page.heading("Least even large topics: the most on one broker");
  page.table("<>>>>", rows);
}

void add_reasons(Page& page, const Plan& plan) {
  struct Total {
    std::int64_t partitions = 0;
    std::int64_t copies = 0;
    std::int64_t bytes = 0;
  };
  std::map<std::string_view, Total> totals;
  for (const PlanEntry& entry : plan.entries) {
    Total& total = totals[entry.reason];
    ++total.partitions;
    total.copies += std::ssize(copies_in(entry));
    total.bytes += entry.bytes;
  }
  std::vector<std::pair<std::string_view, Total>> sorted(totals.begin(), totals.end());
  std::ranges::stable_sort(sorted, std::greater<>{},
                           [](const auto& item) { return item.second.bytes; });
  std::vector<Row> rows{header({"reason", "partitions", "replicas", "data"})};
  for (const auto& [reason, total] : sorted) {
    rows.push_back({{std::string(reason)},
                    {with_commas(total.partitions)},
                    {with_commas(total.copies)},
                    {total.bytes > 0 ? size(total.bytes) : "-"}});
  }
  page.heading("Why");
  page.table("<>>>", rows);
}

// "1,2,3 → 4,2,3", or "1,2,3 → 1,2:/data/a,3" where a log moves to another directory.
std::string change_in(const PlanEntry& entry) {
  const std::vector<ReplicaCopy> copies = copies_in(entry);
  std::vector<std::string> after;
  for (const BrokerId id : entry.replicas) {
    const auto copy = std::ranges::find(copies, id, &ReplicaCopy::broker);
    const bool within = copy != copies.end() && !copy->new_dir.empty();
    after.push_back(within ? spelling_of({id, std::string(copy->new_dir)}) : fmt::to_string(id));
  }
  return fmt::format("{} → {}", fmt::join(entry.from, ","), fmt::join(after, ","));
}

void add_first_entries(Page& page, const Plan& plan) {
  // A last row that says "1 more" would save nothing.
  const bool all = plan.entries.size() <= kEntriesShown + 1;
  std::vector<Row> rows{header({"partition", "replicas", "data", "reason"})};
  for (const PlanEntry& entry :
       std::span(plan.entries).first(all ? plan.entries.size() : kEntriesShown)) {
    rows.push_back({{fmt::format("{}-{}", entry.topic, entry.partition)},
                    {change_in(entry)},
                    {entry.bytes > 0 ? size(entry.bytes) : "-"},
                    {entry.reason}});
  }
  if (!all) {
    const auto more = std::ssize(plan.entries) - static_cast<std::int64_t>(kEntriesShown);
    rows.push_back({{fmt::format("… {} more", with_commas(more)), Tint::kDim}});
  }
  page.heading("Changes, in order");
  page.table("<<><", rows);
}

void add_unmet(Page& page, const Plan& plan) {
  if (!plan.unmet.empty()) page.heading("Not met", Tint::kRed);
  for (const Unmet& unmet : plan.unmet) {
    const std::string who = unmet.brokers.empty() ? "" : ", on " + name_brokers(unmet.brokers);
    page.paragraph("  - ", fmt::format("{}{}: {}", unmet.goal, who, unmet.why));
    if (!unmet.hint.empty()) page.paragraph("    Hint: ", unmet.hint);
  }
}

}  // namespace

std::string plan_report(const Plan& plan, bool colour) {
  Page page(colour);
  const std::string cluster = plan.cluster.empty() ? "the cluster" : "cluster " + plan.cluster;
  if (!plan.entries.empty()) {
    page.heading(fmt::format("Plan {} for {}", plan.id, cluster));
    add_totals(page, plan);
  } else if (plan.unmet.empty()) {
    page.heading(fmt::format("Nothing to do: {} meets every goal", cluster));
  } else {
    page.heading(
        fmt::format("Nothing to do: no allowed change brings {} nearer its goals", cluster));
  }
  add_goals(page, plan);
  add_broker_bars(page, plan);
  add_uneven_topics(page, plan);
  if (!plan.entries.empty()) {
    add_reasons(page, plan);
    add_first_entries(page, plan);
  }
  add_unmet(page, plan);
  if (!plan.warnings.empty()) page.heading("Warnings", Tint::kYellow);
  for (const std::string& warning : plan.warnings) page.paragraph("  - ", warning);
  return page.text();
}

}  // namespace weir::balancer
