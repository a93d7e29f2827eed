#include "connectors/balancer/reports/broker_bars.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "connectors/balancer/model/cpu_load.h"
#include "weir/units.h"

namespace weir::balancer {
namespace {

constexpr int kBarWidth = 16;
constexpr std::size_t kMostRows = 48;
constexpr std::size_t kRowsAtEachEnd = 8;

using Brokers = std::vector<const BrokerLoads*>;

// Draws the best measure of fullness that all live brokers have.
class Bars {
 public:
  explicit Bars(const Plan& plan) : plan_(plan) {
    for (const BrokerLoads& broker : plan.brokers) {
      if (!broker.alive) continue;
      has_cpu_ |= broker.before.cpu_cores.has_value();
      has_bytes_ &= broker.before.disk_bytes.has_value();
      has_capacity_ &= broker.before.disk_bytes && broker.capacity_bytes > 0;
    }
    for (const BrokerLoads& broker : plan.brokers) {
      scale_ = std::max({scale_, level(broker, broker.before), level(broker, broker.after)});
    }
    // A bar is the whole disk, unless all are so empty that nothing would show.
    if (has_capacity_ && scale_ > 0.4) scale_ = 1;
  }

  [[nodiscard]] double level(const BrokerLoads& broker, const Load& load) const {
    if (!has_bytes_) return static_cast<double>(load.replicas);
    const auto bytes = static_cast<double>(load.disk_bytes.value_or(0));
    if (!has_capacity_) return bytes;
    return broker.capacity_bytes > 0 ? bytes / static_cast<double>(*broker.capacity_bytes) : 0;
  }

  [[nodiscard]] Row header() const {
    const std::string what = has_bytes_ ? "disk" : "replicas";
    const bool changes = !plan_.entries.empty();
    Row row{{"id"}, {"rack"}, {changes ? what + " before" : what}, {}, {}};
    if (changes) row.insert(row.end(), {{what + " after"}, {}, {}});
    row.insert(row.end(), {{"replicas"}, {"leaders"}});
    if (has_cpu_) row.push_back({"cpu"});
    for (Cell& cell : row) cell.tint = Tint::kDim;
    return row;
  }

  [[nodiscard]] std::string alignment() const {
    return fmt::format("{}{}<", plan_.entries.empty() ? "><<>>>>" : "><<>><>>>>",
                       has_cpu_ ? ">" : "");
  }

  [[nodiscard]] Row row(const BrokerLoads& broker) const {
    Row row{{fmt::to_string(format_as(broker.id))}, {broker.rack.empty() ? "-" : broker.rack}};
    add_bar(row, broker, broker.before, Tint::kNone);
    if (!plan_.entries.empty()) add_bar(row, broker, broker.after, Tint::kGreen);
    row.push_back({change(broker, &Load::replicas)});
    row.push_back({change(broker, &Load::leaders)});
    if (has_cpu_) row.push_back({broker.alive ? cpu(broker) : ""});
    row.push_back({status(broker), Tint::kYellow});
    return row;
  }

  [[nodiscard]] Row others(std::span<const BrokerLoads* const> brokers) const {
    const auto range = [&](Load BrokerLoads::* when) {
      const auto at = [&](const BrokerLoads* broker) { return level(*broker, broker->*when); };
      const auto [low, high] = std::ranges::minmax(brokers, {}, at);
      return fmt::format("{} to {}", show(at(low)), show(at(high)));
    };
    std::string text = fmt::format("… {} more, at {}", with_commas(std::ssize(brokers)),
                                   range(&BrokerLoads::before));
    if (!plan_.entries.empty())
      text += fmt::format(" before and {} after", range(&BrokerLoads::after));
    return {{text, Tint::kDim}};
  }

  [[nodiscard]] std::string status(const BrokerLoads& broker) const {
    std::vector<std::string_view> words;
    if (!broker.alive) words.emplace_back("down");
    if (plan_.options.remove_brokers.contains(broker.id)) words.emplace_back("removed");
    if (plan_.options.demote_brokers.contains(broker.id)) words.emplace_back("demoted");
    return fmt::format("{}", fmt::join(words, ", "));
  }

 private:
  [[nodiscard]] std::string show(double amount) const {
    if (has_capacity_) return fmt::format("{:.0f}%", 100 * amount);
    return has_bytes_ ? format_size(amount) : with_commas(std::llround(amount));
  }

  [[nodiscard]] std::string change(const BrokerLoads& broker, std::int64_t Load::* count) const {
    const std::string after = with_commas(broker.after.*count);
    if (broker.before.*count == broker.after.*count) return after;
    std::int64_t most = 0;
    for (const BrokerLoads& other : plan_.brokers) most = std::max(most, other.after.*count);
    return fmt::format("{} → {:>{}}", with_commas(broker.before.*count), after,
                       with_commas(most).size());
  }

  [[nodiscard]] static std::string cpu(const BrokerLoads& broker) {
    const auto text = [&](const Load& load) {
      const double cores = load.cpu_cores.value_or(0);
      if (!broker.cpu_capacity_cores) return format_cores(cores);
      return fmt::format("{:.0f}%", 100 * cores / *broker.cpu_capacity_cores);
    };
    const std::string before = text(broker.before);
    const std::string after = text(broker.after);
    return before == after ? after : fmt::format("{} → {}", before, after);
  }

  [[nodiscard]] std::string draw(double amount) const {
    constexpr std::array<std::string_view, 9> kEighths{"·", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    const long eighths =
        scale_ > 0 ? std::lround(std::min(amount / scale_, 1.0) * kBarWidth * 8) : 0;
    std::string bar;
    for (long i = 0; i < kBarWidth; ++i) bar += kEighths.at(std::clamp(eighths - 8 * i, 0L, 8L));
    return bar;
  }

  void add_bar(Row& row, const BrokerLoads& broker, const Load& load, Tint tint) const {
    const double amount = level(broker, load);
    const bool has_share = has_capacity_ && broker.capacity_bytes > 0 && load.disk_bytes;
    row.push_back({draw(amount), has_share && amount > plan_.options.max_disk ? Tint::kRed : tint});
    row.push_back({!has_bytes_       ? ""
                   : load.disk_bytes ? format_size(static_cast<double>(*load.disk_bytes))
                                     : "unknown"});
    row.push_back({has_share ? show(amount) : ""});
  }

  const Plan& plan_;
  bool has_bytes_ = true;
  bool has_capacity_ = true;
  bool has_cpu_ = false;
  double scale_ = 0;
};

// Marked and down brokers, then the fullest and the emptiest, with one row for those between.
void add_extremes(const Bars& bars, const Plan& plan, std::vector<Row>& rows) {
  Brokers rest;
  std::size_t marked = 0;
  for (const BrokerLoads& broker : plan.brokers) {
    if (!bars.status(broker).empty() && ++marked <= kRowsAtEachEnd) {
      rows.push_back(bars.row(broker));
    } else {
      rest.push_back(&broker);
    }
  }
  std::ranges::stable_sort(rest, std::greater<>{}, [&](const BrokerLoads* broker) {
    return bars.level(*broker, broker->before);
  });
  const std::span all(rest);
  for (const BrokerLoads* broker : all.first(kRowsAtEachEnd)) rows.push_back(bars.row(*broker));
  rows.push_back(bars.others(all.subspan(kRowsAtEachEnd, all.size() - 2 * kRowsAtEachEnd)));
  for (const BrokerLoads* broker : all.last(kRowsAtEachEnd)) rows.push_back(bars.row(*broker));
}

}  // namespace

void add_broker_bars(Page& page, const Plan& plan) {
  if (plan.brokers.empty()) return;
  const Bars bars(plan);
  std::vector<Row> rows{bars.header()};
  if (plan.brokers.size() <= kMostRows) {
    page.heading("Brokers");
    for (const BrokerLoads& broker : plan.brokers) rows.push_back(bars.row(broker));
  } else {
    page.heading(fmt::format("Brokers: the fullest and emptiest of {} (the plan's JSON has all)",
                             with_commas(std::ssize(plan.brokers))));
    add_extremes(bars, plan, rows);
  }
  page.table(bars.alignment(), rows);
}

}  // namespace weir::balancer
