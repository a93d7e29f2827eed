#include "connectors/kafka/audit/audit_result.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/masking.h"
#include "config/text.h"

namespace weir::kafka {
namespace {

using nlohmann::json;

constexpr std::size_t kMostListed = 100;

constexpr Key kSince{.name = "since",
                     .type = KeyType::kDuration,
                     .min = 1,
                     .help = "Begin each partition at its first record that is this recent."};
constexpr Key kIgnore{.name = "ignore",
                      .type = KeyType::kList,
                      .choices = "timestamp,headers",
                      .placeholder = "FIELDS",
                      .help = "Fields that the copy need not keep."};
constexpr Key kWait{
    .name = "wait",
    .type = KeyType::kDuration,
    .fallback = "30s",
    .help =
        "How long a copy that is behind may stand still, before the records that it "
        "lacks count as missing."};

json offset_or_null(std::optional<std::int64_t> offset) { return offset ? json(*offset) : json(); }

std::vector<std::string> shortened(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  if (lines.size() <= kMostListed) return lines;
  const std::size_t more = lines.size() - kMostListed;
  lines.resize(kMostListed);
  lines.push_back(fmt::format("and {} more", more));
  return lines;
}

std::string sentence_for(const AuditResult::Finding& finding) {
  const auto& [kind, source, destination, fields, at_end] = finding.difference;
  const std::string copy =
      "the destination's " + TopicPartition{finding.destination_topic, finding.source.index}.name();
  if (kind == Difference::Kind::kChanged) {
    return fmt::format("source offset {} differs in its {} from offset {} of {}", *source,
                       fmt::join(fields, " and "), *destination, copy);
  }
  if (kind == Difference::Kind::kExtra) {
    return fmt::format("offset {} of {} is not in the source{}", *destination, copy,
                       source ? fmt::format(", where it would be at offset {}", *source) : "");
  }
  return fmt::format(
      "source offset {} is not in {}{}{}", *source, copy,
      destination ? fmt::format(", where it would be at offset {}", *destination) : "",
      at_end ? ". The copy has not come that far, and stands still" : "");
}

json finding_json(const AuditResult::Finding& finding) {
  constexpr std::array kKinds{"missing", "extra", "changed"};
  const Difference& difference = finding.difference;
  return {{"kind", kKinds.at(static_cast<std::size_t>(difference.kind))},
          {"topic", finding.source.topic},
          {"partition", finding.source.index},
          {"destinationTopic", finding.destination_topic},
          {"sourceOffset", offset_or_null(difference.source_offset)},
          {"destinationOffset", offset_or_null(difference.destination_offset)},
          {"fields", difference.fields},
          {"message", sentence_for(finding)}};
}

// What the verdict does not cover, by design or by request.
std::vector<std::string> scope_notes(const AuditResult& result) {
  std::vector<std::string> notes;
  const auto note = [&](std::int64_t count, std::string_view noun, std::string_view rest) {
    if (count > 0) notes.push_back(fmt::format("{}: {}", rest, count_of(count, noun)));
  };
  note(result.compacted_partitions, "compacted partition", "Compared by each key's last record");
  note(result.before_start, "source offset", "Left out, from before the datastream's start");
  note(result.undecided, "source offset", "Left out, in or behind a transaction that is open");
  note(result.total.expired, "record",
       "Left out, past the source's retention.ms and deleted at the destination");
  note(result.of_others, "record", "Left out, written to the destination by others");
  note(result.stranded, "record", "Left out, stranded on one side and saved by a failback");
  note(result.taken_over, "offset",
       "Not expected in the source, written to the destination since it took over");
  if (result.options.since) {
    notes.push_back("Left out: records from before the last " +
                    format_duration(*result.options.since));
  }
  if (!result.options.ignored.empty()) {
    notes.push_back(fmt::format("Ignored: {}", fmt::join(result.options.ignored, " and ")));
  }
  if (result.total.stopped_early) {
    notes.emplace_back(
        "Stopped early where the logs are too far apart, so more records may differ");
  }
  return notes;
}

}  // namespace

Keys AuditOptions::keys() { return {kSince, kIgnore, kWait}; }

AuditOptions AuditOptions::read(const Settings& given) {
  return {given.given(kSince) ? std::optional(given.duration(kSince)) : std::nullopt,
          given.list(kIgnore), given.duration(kWait)};
}

bool AuditOptions::ignores(std::string_view field) const {
  return std::ranges::count(ignored, field) > 0;
}

// Kafka takes a negative time for the name of an end.
std::int64_t AuditOptions::since_ms(std::int64_t now_ms) const {
  return since ? std::max<std::int64_t>(0, now_ms - since->count()) : 0;
}

void AuditResult::add(const TopicPartition& source, const std::string& destination_topic,
                      const PartitionAudit& partition) {
  ++partitions;
  for (const auto count :
       {&PartitionAudit::records, &PartitionAudit::missing, &PartitionAudit::extra,
        &PartitionAudit::changed, &PartitionAudit::expired}) {
    total.*count += partition.*count;
  }
  total.stopped_early |= partition.stopped_early;
  for (const Difference& difference : partition.firsts) {
    findings.insert(std::ranges::upper_bound(findings, source, {}, &Finding::source),
                    {source, destination_topic, difference});
    if (findings.size() > kMostListed) findings.pop_back();
  }
  if (partition.unexpired == 0) return;
  not_compared.push_back(fmt::format(
      "{}: the destination no longer has the place of the source's first {}. To audit only later "
      "ones, use --since.",
      source.name(), count_of(partition.unexpired, "record")));
}

json AuditResult::to_json() const {
  json differences = json::array();
  for (const Finding& finding : findings) differences.push_back(finding_json(finding));
  const bool differs = !findings.empty() || !missing_topics.empty();
  const bool whole = not_compared.empty() && partitions > 0;
  return {{"verdict", differs ? "different"
                      : whole ? "equal"
                              : "incomplete"},
          {"startedMs", started_ms},
          {"finishedMs", finished_ms},
          {"partitions", partitions},
          {"records", total.records},
          {"missing", total.missing},
          {"extra", total.extra},
          {"changed", total.changed},
          {"differences", differences},
          {"missingTopics", shortened(missing_topics)},
          {"notCompared", shortened(not_compared)},
          {"notes", scope_notes(*this)}};
}

std::string audit_report(const json& result) {
  std::string text;
  const auto line = [&](const std::string& words) { text += printable(words) + '\n'; };
  const auto word = [](const json& value) { return value.get<std::string>(); };
  for (const json& each : result.at("differences")) {
    line(fmt::format("{}-{}: {}: {}.", word(each.at("topic")), each.at("partition").dump(),
                     word(each.at("kind")), word(each.at("message"))));
  }
  for (const json& each : result.at("missingTopics"))
    line("Missing at the destination: " + word(each));
  for (const json& each : result.at("notCompared")) line("Not compared: " + word(each));
  for (const json& each : result.at("notes")) line(word(each) + '.');
  const std::string compared = fmt::format("{} in {}", count_of(result.at("records"), "record"),
                                           count_of(result.at("partitions"), "partition"));
  if (result.at("verdict") == "different") {
    line(fmt::format(
        "Different: {}{} missing, {} extra and {} changed, of {}.",
        result.at("missingTopics").empty() ? "" : "a topic is missing, and in the others ",
        result.at("missing").dump(), result.at("extra").dump(), result.at("changed").dump(),
        compared));
  } else if (result.at("verdict") == "equal") {
    line(fmt::format("Equal: {}.", compared));
  } else {
    line(fmt::format("Incomplete: no difference among {}, but not all could be compared.",
                     compared));
  }
  return text;
}

}  // namespace weir::kafka
