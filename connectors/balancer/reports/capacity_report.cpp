#include "connectors/balancer/reports/capacity_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <span>

#include "config/text.h"
#include "connectors/balancer/reports/json_line.h"
#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kDisksShown = 24;

// By Loss.
constexpr std::array kLossNames{"none", "broker", "rack"};
constexpr std::array kLossTexts{"all brokers up", "one broker lost", "one rack lost"};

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

void add_counts(Page& page, const Capacity& capacity) {
  std::vector<std::string> titles{"with", "brokers", "by rack", "bound by"};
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
    std::vector<std::string> racks;
    for (const auto& [rack, brokers] : count.by_rack)
      racks.push_back(fmt::format("{}={}", rack, brokers));
    Row& row = rows.emplace_back(
        Row{loss_cell(sizing),
            {with_commas(count.brokers),
             count.brokers > capacity.present_brokers ? Tint::kRed : Tint::kGreen},
            {racks.empty() ? "-" : fmt::format("{}", fmt::join(racks, ","))},
            {count.bound_by}});
    for (const std::optional<double>& fraction : count.fullest) {
      if (fraction) row.push_back({fmt::format("{:.0f}%", 100 * *fraction)});
    }
  }
  if (rows.size() > 1) page.table("<><<>>>>>", rows);
  if (!capacity.no_count) return;
  page.paragraph("  ", fmt::format("{}: {}.",
                                   capacity.no_count == NoCount::kImpossible ? "No number is enough"
                                                                             : "Unknown",
                                   capacity.why_no_count));
}

void add_sizes(Page& page, const Capacity& capacity) {
  page.heading(fmt::format("Size needed, with {}",
                           count_of(capacity.request.brokers.value_or(0), "broker")));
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
    out["boundBy"] = count->bound_by;
    for (const Supply supply : kSupplies)
      out["fullest"][supply_name(supply)] = figure_json(count->fullest[supply]);
  }
  out["size"] = sizing.size ? amounts_json(*sizing.size) : nullptr;
  return out;
}

}  // namespace

std::string capacity_report(const Capacity& capacity, bool colour) {
  Page page(colour);
  const CapacityRequest& request = capacity.request;
  page.heading(fmt::format("Capacity of {}, which has {}",
                           capacity.cluster.empty() ? "the cluster" : "cluster " + capacity.cluster,
                           count_of(capacity.present_brokers, "live broker")));
  page.paragraph(
      "  ", fmt::format("For {}, with at most {:g}% of a disk and {:g}% of network and CPU in use.",
                        request.growth > 0 ? fmt::format("{:g}% more load", 100 * request.growth)
                                           : "the present load",
                        100 * request.max_disk, 100 * request.max_use));
  add_counts(page, capacity);
  add_sizes(page, capacity);
  add_disks(page, capacity);
  if (!capacity.unknown.empty()) page.heading("Not judged in the counts", Tint::kYellow);
  for (const auto& [supply, why] : capacity.unknown)
    page.paragraph("  - ", fmt::format("{}: {}.", supply_name(supply), why));
  if (!capacity.notes.empty()) page.heading("Notes");
  for (const std::string& note : capacity.notes) page.paragraph("  - ", note);
  return page.text();
}

std::string to_json(const Capacity& capacity) {
  using Json = nlohmann::ordered_json;
  Json out{{"cluster", capacity.cluster},
           {"liveBrokers", capacity.present_brokers},
           {"brokerSize", amounts_json(capacity.broker_size)},
           {"growth", capacity.request.growth},
           {"sizedForBrokers", figure_json(capacity.request.brokers)}};
  for (const Sizing& sizing : capacity.sizings) out["scenarios"].push_back(sizing_json(sizing));
  if (capacity.no_count) out["whyNoCount"] = capacity.why_no_count;
  out["unknown"] = Json::object();
  for (const auto& [supply, why] : capacity.unknown) out["unknown"][supply_name(supply)] = why;
  out["historyMs"] = capacity.history ? Json(capacity.history->count()) : Json();
  out["disks"] = Json::array();
  for (const DiskForecast& each : capacity.disks) {
    out["disks"].push_back({{"broker", each.disk.broker},
                            {"dir", each.disk.dir.empty() ? Json() : Json(each.disk.dir)},
                            {"freeBytes", figure_json(each.free_bytes)},
                            {"growthBytesPerDay", std::llround(each.growth_bytes_per_day)},
                            {"daysUntilFull", figure_json(each.days_until_full)}});
  }
  out["notes"] = capacity.notes;
  return json_line(out);
}

}  // namespace weir::balancer
