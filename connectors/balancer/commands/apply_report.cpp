#include "connectors/balancer/commands/apply_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/execution/lost_throttles.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/execution_format.h"
#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kRowsShown = 10;

// An executor stores its progress every few seconds.
constexpr std::int64_t kSilentAfterMs = 30'000;

std::string size(std::int64_t bytes) { return format_size(static_cast<double>(bytes)); }

std::string partitions(std::int64_t count) {
  return fmt::format("{} partition{}", with_commas(count), count == 1 ? "" : "s");
}

std::string span(std::int64_t ms) { return format_duration(Millis{std::max<std::int64_t>(ms, 0)}); }

std::string title(const ExecutionLabel& label) {
  if (label.rollback) return fmt::format("Rollback {}", label.plan_id);
  if (label.datastream.empty()) return fmt::format("Plan {}", label.plan_id);
  return fmt::format("Plan {} (number {} of {})", label.plan_id, label.sequence, label.datastream);
}

Row more(std::size_t count, std::string_view hint = "") {
  return {{fmt::format("… {} more{}", with_commas(static_cast<std::int64_t>(count)), hint),
           Tint::kDim}};
}

Row entry_row(const ExecutionEntry& entry) {
  std::vector<std::string> dirs;
  for (std::size_t i = 0; i < entry.to_dirs.size(); ++i) {
    if (entry.to_dirs[i].empty()) continue;
    dirs.push_back(fmt::format("{} on {}", entry.to_dirs[i], entry.to[i]));
  }
  return {{fmt::format("{}-{}", entry.partition.topic, entry.partition.index)},
          {fmt::format("[{}] → [{}]", fmt::join(entry.from, ","), fmt::join(entry.to, ","))},
          {entry.bytes > 0 ? size(entry.bytes) : ""},
          {fmt::format("{}", fmt::join(dirs, ", "))}};
}

void add_sentences(Page& page, std::string_view heading, Tint tint,
                   const std::vector<std::string>& sentences, std::string_view hint = "") {
  if (sentences.empty()) return;
  page.heading(heading, tint);
  for (std::size_t i = 0; i < std::min(sentences.size(), kRowsShown); ++i) {
    page.paragraph("  ", sentences[i]);
  }
  if (sentences.size() > kRowsShown) page.table("<", {more(sentences.size() - kRowsShown, hint)});
}

// Those that did not end as the user asked.
bool went_wrong(const EntryOutcome& outcome) {
  return outcome.kind == EntryOutcome::Kind::kSkipped ||
         (outcome.kind == EntryOutcome::Kind::kCancelled && !outcome.why.empty());
}

std::string counts(const Progress& progress) {
  std::string text =
      fmt::format("{} of {} done", with_commas(progress.done), with_commas(progress.entries));
  for (const auto& [count, word] : {std::pair{progress.moving, "moving"},
                                    {progress.skipped, "skipped"},
                                    {progress.cancelled, "cancelled"}}) {
    if (count > 0) text += fmt::format(", {} {}", with_commas(count), word);
  }
  return text;
}

void add_running(Page& page, const ExecutionStatus& status) {
  const Progress& progress = status.execution->progress;
  page.paragraph("  Progress    ", progress_line(progress));
  page.paragraph("  Throttle    ",
                 describe_throttle(progress.throttle, progress.auto_throttle) + " a broker");
  page.paragraph("  Started     ", span(status.now_ms - progress.label.started_at_ms) + " ago");
  page.paragraph("  Lease       ", status.holder ? "held by " + *status.holder : "free");
  const std::int64_t silent_ms = status.now_ms - progress.updated_at_ms;
  if (status.holder && silent_ms < kSilentAfterMs) return;
  page.heading(status.holder ? fmt::format("Its holder has been silent for {}.", span(silent_ms))
                             : "No process is running it.",
               Tint::kYellow);
  page.paragraph(
      "  ",
      "Moves that had started go on, throttled. Finish it with `weir apply --resume`, or "
      "end it with `weir apply --cancel`.");
}

void add_rates(Page& page, std::vector<BrokerRate> rates) {
  std::ranges::stable_sort(
      rates, {}, [](const BrokerRate& rate) { return std::pair(!rate.backed_off, rate.copy); });
  std::vector<std::string> sentences;
  sentences.reserve(rates.size());
  for (const BrokerRate& rate : rates) sentences.push_back(describe(rate) + ": " + rate.why);
  add_sentences(page, "Rates", Tint::kBold, sentences, "; --status --json lists all");
}

void add_unmet(Page& page, const std::vector<UnmetIntent>& unmet) {
  std::vector<std::string> sentences;
  sentences.reserve(unmet.size());
  for (const UnmetIntent& item : unmet) {
    sentences.push_back(item.why +
                        (item.by_pin ? ". Plan again." : ". Plan again before you shut it down."));
  }
  add_sentences(page, "Not met", Tint::kRed, sentences);
}

std::string lost_sentence(const LostThrottles& lost) {
  return fmt::format(
      "left on {} by an earlier run. Once its moves have ended and those "
      "brokers are up, `weir apply --resume` removes them",
      executing::describe(lost));
}

void add_throttles(Page& page, const Execution& execution) {
  const LostThrottles& lost = execution.state.lost;
  const BrokerList held = brokers_with_rates_left(execution);
  if (!lost.empty()) page.paragraph("  Throttles   ", lost_sentence(lost));
  if (!lost.empty() && held.empty()) return;
  page.paragraph("  Throttles   ",
                 held.empty()
                     ? (execution.state.removed_lost
                            ? "as they were before, but for those that an earlier run had left"
                            : "as they were before")
                     : fmt::format("still set on broker {}, which was down or refused. Once it is "
                                   "back, run `weir apply --resume`",
                                   fmt::join(held, " and ")));
}

void add_ended(Page& page, const ExecutionStatus& status) {
  const Progress& progress = status.execution->progress;
  page.paragraph("  Partitions  ", counts(progress));
  page.paragraph("  Copied      ",
                 fmt::format("{} in {}", size(progress.bytes_copied),
                             span(progress.updated_at_ms - progress.label.started_at_ms)));
  if (const std::int64_t ago_ms = status.now_ms - progress.updated_at_ms; ago_ms > kSilentAfterMs) {
    page.paragraph("  Ended       ", span(ago_ms) + " ago");
  }
  add_throttles(page, *status.execution);
}

}  // namespace

std::string preview_report(const Prepared& prepared, const std::vector<std::string>& notes,
                           bool colour) {
  const ExecutionPlan& plan = prepared.plan;
  Page page(colour);
  page.heading(fmt::format("{} on cluster {}", title(plan.label), plan.label.cluster));
  page.paragraph("  Changes     ",
                 fmt::format("{}, with {} to copy ({})", partitions(std::ssize(plan.entries)),
                             count_of(prepared.copies, "replica"), size(prepared.bytes)));
  if (prepared.copies > 0) {
    page.paragraph(
        "  Throttle    ",
        fmt::format("{} ({} bytes a second) and {} at once for each broker",
                    describe_throttle(plan.settings.throttle, plan.settings.auto_throttle),
                    with_commas(plan.settings.throttle),
                    count_of(plan.settings.concurrency, "move")));
    page.paragraph("  Time        ",
                   (plan.settings.auto_throttle ? "at least " : "about ") +
                       format_duration(std::max(prepared.duration, Millis{1000})));
  }
  std::vector<Row> rows;
  for (std::size_t i = 0; i < std::min(plan.entries.size(), kRowsShown); ++i) {
    rows.push_back(entry_row(plan.entries[i]));
  }
  if (plan.entries.size() > kRowsShown) rows.push_back(more(plan.entries.size() - kRowsShown));
  if (!rows.empty()) page.heading("Partitions");
  page.table("<<><", rows);
  add_sentences(page, "Marks", Tint::kBold, notes);
  add_sentences(page, "Warnings", Tint::kYellow, prepared.warnings);
  return page.text();
}

double share_done(const Progress& progress) {
  const bool sized = progress.bytes_total > 0;
  const auto whole = static_cast<double>(sized ? progress.bytes_total : progress.entries);
  const auto part = static_cast<double>(
      sized ? progress.bytes_copied : progress.entries - progress.waiting - progress.moving);
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 1.0;
}

std::string progress_line(const Progress& progress) {
  std::string remaining(name_of(progress.state));
  if (progress.state == RunState::kRunning && progress.time_left_ms) {
    const std::int64_t seconds = (*progress.time_left_ms + 999) / 1000;
    remaining = progress.waiting + progress.moving == 0
                    ? "finishing"
                    : span(std::max<std::int64_t>(seconds, 1) * 1000) + " left";
  }
  return fmt::format("{}%, {}, {} of {}, {}", static_cast<int>(100 * share_done(progress)),
                     remaining, size(progress.bytes_copied), size(progress.bytes_total),
                     counts(progress));
}

std::string unmet_report(const std::vector<UnmetIntent>& unmet, bool colour) {
  Page page(colour);
  add_unmet(page, unmet);
  return page.text();
}

std::string status_report(const ExecutionStatus& status, bool colour) {
  if (!status.execution && status.lost.empty()) {
    return fmt::format("No plan has run on cluster {}.\n", printable(status.cluster));
  }
  Page page(colour);
  if (!status.execution) {
    page.heading(fmt::format("Cluster {} has no stored execution", status.cluster), Tint::kYellow);
    page.paragraph("  Throttles   ", lost_sentence(status.lost));
    return page.text();
  }
  const auto& [plan, state, outcomes, progress] = *status.execution;
  const auto unmet = status.unmet.value_or(std::vector<UnmetIntent>{});
  const bool well = progress.state == RunState::kDone && progress.skipped == 0 && unmet.empty();
  page.heading(fmt::format("{} is {}{}", title(progress.label), name_of(progress.state),
                           progress.ended() && progress.skipped > 0
                               ? fmt::format(", with {} skipped", partitions(progress.skipped))
                               : ""),
               well ? Tint::kGreen : Tint::kBold);
  progress.ended() ? add_ended(page, status) : add_running(page, status);
  add_rates(page, progress.rates);
  add_sentences(page, "Stalled", Tint::kRed, progress.stalls);
  if (!progress.ended()) add_sentences(page, "Warnings", Tint::kYellow, progress.warnings);
  std::vector<std::string> skipped;
  for (const EntryOutcome& outcome : outcomes) {
    if (went_wrong(outcome)) skipped.push_back(describe(plan, outcome));
  }
  add_sentences(page, "Skipped", Tint::kYellow, skipped, "; --status --json lists all");
  add_unmet(page, unmet);
  return page.text();
}

std::string to_json(const ExecutionStatus& status) {
  OrderedJson out{{"cluster", status.cluster},
                  {"holder", or_null(status.holder)},
                  {"execution", nullptr},
                  {"skipped", OrderedJson::array()}};
  if (const auto& execution = status.execution) {
    out["execution"] = OrderedJson::parse(to_json(execution->progress));
    for (const EntryOutcome& outcome : execution->outcomes) {
      if (!went_wrong(outcome)) continue;
      const PartitionName& name = execution->plan.entries.at(outcome.entry).partition;
      out["skipped"].push_back(
          {{"topic", name.topic}, {"partition", name.index}, {"why", outcome.why}});
    }
  }
  if (status.unmet) {
    out["unmet"] = OrderedJson::array();
    for (const UnmetIntent& unmet : *status.unmet) {
      out["unmet"].push_back({{"broker", unmet.broker}, {"why", unmet.why}});
      if (status.execution) out["execution"]["warnings"].push_back(unmet.why);
    }
  }
  if (!status.lost.empty()) out["throttlesLeft"] = executing::brokers_of(status.lost);
  return json_text(out) + '\n';
}

}  // namespace weir::balancer
