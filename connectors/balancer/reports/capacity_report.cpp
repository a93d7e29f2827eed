#include "connectors/balancer/reports/capacity_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "config/text.h"
#include "connectors/balancer/reports/json_line.h"
#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kDisksShown = 24;

// By Loss.
constexpr std::array kLossNames{"none", "broker", "rack", "site"};
constexpr std::array kLossTexts{"all brokers up", "one broker lost", "one rack lost",
                                "one site lost"};

// By Supply.
constexpr std::array kAmountKeys{"diskBytes", "networkInBytesPerSec", "networkOutBytesPerSec",
                                 "cpuCores", "replicas"};

std::string supply_name(Supply supply) { return std::string(name_of(kSupplyGoals[supply])); }
Cell loss_cell(const Sizing& sizing) {
  return {kLossTexts.at(static_cast<std::size_t>(sizing.loss))};
}

Row dim_row(const std::vector<std::string>& titles) {
  Row row;
  for (const std::string& title : titles) row.push_back({title, Tint::kDim});
  return row;
}

std::string by_rack_text(const std::map<std::string, std::int32_t>& counts) {
  std::vector<std::string> racks;
  racks.reserve(counts.size());
  for (const auto& [rack, brokers] : counts)
    racks.push_back(fmt::format("{}{}{}", rack, rack.empty() ? "" : "=", brokers));
  return racks.empty() ? "-" : fmt::format("{}", fmt::join(racks, ","));
}

void add_counts(Page& page, const PoolCapacity& capacity) {
  std::vector<std::string> titles{"with", "brokers", "by rack", "missing", "bound by"};
  std::vector<std::string> size;
  for (const Supply supply : kSupplies) {
    if (capacity.unknown.contains(supply)) continue;
    titles.push_back(supply_name(supply));
    size.push_back(fmt::format("{} {}", supply_name(supply),
                               format_amount(supply, capacity.broker_size[supply].value_or(0))));
  }
  page.heading(size.empty() ? "Brokers needed"
                            : fmt::format("Brokers needed, each with {}", fmt::join(size, ", ")));
  std::vector<Row> rows{dim_row(titles)};
  for (const Sizing& sizing : capacity.sizings) {
    if (!sizing.count) continue;
    const BrokerCount& count = *sizing.count;
    Row& row = rows.emplace_back(
        Row{loss_cell(sizing),
            {with_commas(count.brokers), count.missing.empty() ? Tint::kGreen : Tint::kRed},
            {by_rack_text(count.by_rack)},
            {by_rack_text(count.missing)},
            {count.bound_by}});
    for (const std::optional<double>& fraction : count.fullest) {
      if (fraction) row.push_back({fmt::format("{:.0f}%", 100 * *fraction)});
    }
  }
  if (rows.size() > 1) page.table("<><<<>>>>>", rows);
  if (!capacity.no_count) return;
  page.paragraph("  ", fmt::format("{}: {}.",
                                   capacity.no_count == NoCount::kImpossible ? "No number is enough"
                                                                             : "Unknown",
                                   capacity.why_no_count));
}

void add_sizes(Page& page, const PoolCapacity& capacity) {
  page.heading(fmt::format("Size needed, with {}", count_of(capacity.sized_for_brokers, "broker")));
  std::vector<std::string> titles{"with"};
  for (const Supply supply : kSupplies) titles.push_back(supply_name(supply));
  std::vector<Row> rows{dim_row(titles)};
  for (const Sizing& sizing : capacity.sizings) {
    Row& row = rows.emplace_back(Row{loss_cell(sizing)});
    if (!sizing.size) {
      row[0] = {row[0].text + ": too few are left for a partition's replicas", Tint::kRed};
      continue;
    }
    for (const Supply supply : kSupplies) {
      const std::optional<double> amount = (*sizing.size)[supply];
      const std::optional<double> now = capacity.broker_size[supply];
      row.push_back({amount ? format_amount(supply, *amount) : "unknown",
                     now && amount > now ? Tint::kRed : Tint::kNone});
    }
  }
  page.table("<>>>>>", rows);
}

void add_pool(Page& page, const PoolCapacity& pool) {
  if (!pool.pins.empty()) {
    page.heading(fmt::format("Pool of {}", count_of(std::ssize(pool.brokers), "live broker")));
    page.paragraph("  ", fmt::format("Only {} {} may take this load, as {}.",
                                     pool.brokers.size() == 1 ? "broker" : "brokers",
                                     fmt::join(pool.brokers, ", "), pool.pins));
  }
  add_counts(page, pool);
  add_sizes(page, pool);
}

// Without what was said of the pool `first`.
void add_remarks(Page& page, const PoolCapacity& pool, const PoolCapacity& first = {}) {
  auto unknown = pool.unknown;
  std::erase_if(unknown, [&](const auto& each) { return first.unknown.contains(each.first); });
  if (!unknown.empty()) page.heading("Not judged in the counts", Tint::kYellow);
  for (const auto& [supply, why] : unknown)
    page.paragraph("  - ", fmt::format("{}: {}.", supply_name(supply), why));
  auto notes = pool.notes;
  std::erase_if(notes, [&](const auto& note) { return std::ranges::count(first.notes, note) > 0; });
  if (!notes.empty()) page.heading("Notes");
  for (const std::string& note : notes) page.paragraph("  - ", note);
}

std::string full_in(const DiskForecast& forecast) {
  if (forecast.growth_bytes_per_day == 0) return "not growing";
  if (!forecast.days_until_full) return "unknown";
  const double days = *forecast.days_until_full;
  return days > 3650 ? "over 10 years" : fmt::format("{:.{}f} days", days, days < 10 ? 1 : 0);
}

void add_disks(Page& page, const Capacity& capacity) {
  if (!capacity.history) return;
  page.heading(fmt::format("Disks, by their growth over {}", format_duration(*capacity.history)));
  std::vector<Row> rows{dim_row({"broker", "directory", "free", "growth a day", "full in"})};
  const std::size_t shown = std::min(kDisksShown, capacity.disks.size());
  for (const DiskForecast& each : std::span(capacity.disks).first(shown)) {
    rows.push_back(
        {{fmt::format("{}", each.disk.broker)},
         {each.disk.dir.empty() ? "all" : each.disk.dir},
         {each.free_bytes ? format_size(static_cast<double>(*each.free_bytes)) : "unknown"},
         {each.growth_bytes_per_day > 0 ? format_size(each.growth_bytes_per_day) : "-"},
         {full_in(each)}});
  }
  if (shown < capacity.disks.size())
    rows.push_back(
        {{fmt::format("… {} more, in --json", capacity.disks.size() - shown), Tint::kDim}});
  page.table("><>>>", rows);
}

template <class T>
nlohmann::ordered_json figure_json(const std::optional<T>& figure) {
  return figure ? nlohmann::ordered_json(*figure) : nlohmann::ordered_json();
}

nlohmann::ordered_json amounts_json(const Amounts& amounts) {
  nlohmann::ordered_json out;
  for (const Supply supply : kSupplies) {
    nlohmann::ordered_json& value = out[kAmountKeys[supply]] = figure_json(amounts[supply]);
    if (amounts[supply] && supply != kCores) value = std::llround(*amounts[supply]);
  }
  return out;
}

nlohmann::ordered_json sizing_json(const Sizing& sizing) {
  nlohmann::ordered_json out{{"loss", kLossNames.at(static_cast<std::size_t>(sizing.loss))},
                             {"brokers", nullptr}};
  if (const auto& count = sizing.count) {
    out["brokers"] = count->brokers;
    out["byRack"] = count->by_rack;
    std::int32_t missing = 0;
    for (const auto& [rack, brokers] : count->missing) missing += brokers;
    out["missing"] = missing;
    out["boundBy"] = count->bound_by;
    for (const Supply supply : kSupplies)
      out["fullest"][supply_name(supply)] = figure_json(count->fullest[supply]);
  }
  out["size"] = sizing.size ? amounts_json(*sizing.size) : nullptr;
  return out;
}

nlohmann::ordered_json pool_json(const PoolCapacity& pool) {
  using Json = nlohmann::ordered_json;
  Json out{{"brokerIds", std::vector(pool.brokers.begin(), pool.brokers.end())},
           {"pins", pool.pins.empty() ? Json() : Json(pool.pins)},
           {"brokerSize", amounts_json(pool.broker_size)},
           {"sizedForBrokers", pool.sized_for_brokers}};
  for (const Sizing& sizing : pool.sizings) out["scenarios"].push_back(sizing_json(sizing));
  if (pool.no_count) out["whyNoCount"] = pool.why_no_count;
  out["unknown"] = Json::object();
  for (const auto& [supply, why] : pool.unknown) out["unknown"][supply_name(supply)] = why;
  out["notes"] = pool.notes;
  return out;
}

}  // namespace

std::string capacity_report(const Capacity& capacity, bool colour) {
  Page page(colour);
  const CapacityRequest& request = capacity.request;
  page.heading(fmt::format("Capacity of {}, which has {}",
                           capacity.cluster.empty() ? "the cluster" : "cluster " + capacity.cluster,
                           count_of(capacity.live_brokers, "live broker")));
  page.paragraph(
      "  ", fmt::format("For {}, with at most {:g}% of a disk and {:g}% of network and CPU in use.",
                        request.growth > 0 ? fmt::format("{:g}% more load", 100 * request.growth)
                                           : "the present load",
                        100 * request.max_disk, 100 * request.max_use));
  add_pool(page, capacity);
  add_disks(page, capacity);
  add_remarks(page, capacity);
  for (const PoolCapacity& pool : capacity.other_pools) {
    add_pool(page, pool);
    add_remarks(page, pool, capacity);
  }
  return page.text();
}

std::string to_json(const Capacity& capacity) {
  using Json = nlohmann::ordered_json;
  Json out{{"cluster", capacity.cluster},
           {"liveBrokers", capacity.live_brokers},
           {"growth", capacity.request.growth}};
  out.update(pool_json(capacity));
  out["otherPools"] = Json::array();
  for (const PoolCapacity& pool : capacity.other_pools)
    out["otherPools"].push_back(pool_json(pool));
  out["historyMs"] = capacity.history ? Json(capacity.history->count()) : Json();
  out["disks"] = Json::array();
  for (const DiskForecast& each : capacity.disks) {
    out["disks"].push_back({{"broker", each.disk.broker},
                            {"dir", each.disk.dir.empty() ? Json() : Json(each.disk.dir)},
                            {"freeBytes", figure_json(each.free_bytes)},
                            {"growthBytesPerDay", std::llround(each.growth_bytes_per_day)},
                            {"daysUntilFull", figure_json(each.days_until_full)}});
  }
  return json_line(out);
}

}  // namespace weir::balancer
