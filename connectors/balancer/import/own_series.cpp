// weir's own series, as a consumer of a metrics topic prints them.
#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/metrics/reading.h"
#include "serde/codec/serdes.h"

namespace weir::balancer::input {
namespace {

constexpr std::int64_t kNoTime = 1;  // Puts samples that have no time into one round.

bool is_own(const Line& line) {
  return series_named(line.text.substr(0, line.text.find_first_of("{ \t"))) != Series::kUnknown;
}

}  // namespace

bool read_own_series(std::span<const Line> lines, Facts& facts) {
  // Other exporters have some of these names, but not those that place partitions or end a round.
  const auto is_distinctive = [](const Line& line) {
    return line.text.starts_with(name_of(Series::kPartitionInfo)) ||
           line.text.starts_with(name_of(Series::kRoundSeries));
  };
  if (std::ranges::none_of(lines, is_distinctive)) return false;

  const auto serde = serde::make_prometheus_serde();
  const auto rounds = std::ranges::count_if(
      lines, [](const Line& line) { return line.text.starts_with(name_of(Series::kRoundSeries)); });
  LoadModel model(*serde, {.window = kUsualRateWindow, .keeps_sizes = rounds > 1});
  for (const Line& line : lines) {
    // Series of other names count towards their round too; banners and prompts do not.
    if (const Refusal refusal = serde->validate(line.text)) {
      if (!is_own(line)) continue;
      refuse(facts.source, line.number, fmt::format("{}. Save the records again.", *refusal));
    }
    model.add({.topic = "line",
               .offset = static_cast<std::int64_t>(line.number),
               .timestamp_ms = kNoTime,
               .value = line.text});
  }
  std::optional<Measurements> measured = model.measurements();
  const LoadModelStatus status = model.status();
  if (!measured) {
    refuse(facts.source, lines.back().number,
           fmt::format("the file ends without a complete round of series; it lacks {}. {}",
                       status.waiting_for, status.last_decode_error));
  }
  facts = facts_of(std::move(*measured), facts.source);
  if (facts.taken_at_ms == kNoTime) facts.taken_at_ms.reset();
  if (!status.waiting_for.empty()) {
    facts.warnings.push_back(fmt::format(
        "{}: the newest round is not complete, so an older one is used.", facts.source));
  }
  return true;
}

}  // namespace weir::balancer::input
