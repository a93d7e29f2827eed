#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/restart/ok_to_stop.h"

// A StopVerdict as text and JSON.
namespace weir::balancer {
namespace {

constexpr std::size_t kPrintedPartitions = 5;

std::string blocked_line(const BlockedPartition& partition) {
  return fmt::format("{}-{}: replicas [{}], in sync [{}], minimum {}", partition.topic,
                     partition.index, fmt::join(partition.replicas, ","),
                     fmt::join(partition.isr, ","),
                     partition.min_isr ? std::to_string(*partition.min_isr) : "unknown");
}

std::string blocker_lines(const Blocker& blocker, std::string_view remark) {
  std::string text = fmt::format("  {}{}: {}\n", name_of(blocker.kind), remark, blocker.why);
  const std::size_t printed = std::min(blocker.partitions.size(), kPrintedPartitions);
  for (std::size_t i = 0; i < printed; ++i) {
    text += fmt::format("    {}\n", blocked_line(blocker.partitions[i]));
  }
  const std::int64_t more = blocker.count - static_cast<std::int64_t>(printed);
  return more > 0 ? text + fmt::format("    and {} more\n", more) : text;
}

void write_blocker(json::Writer& out, const Blocker& blocker) {
  out.open('{').field("class", name_of(blocker.kind)).field("why", blocker.why);
  out.field("count", blocker.count);
  out.lines("partitions", blocker.partitions, [](json::Writer& item, const BlockedPartition& each) {
    item.open('{').field("topic", each.topic).field("partition", each.index);
    item.field("replicas", each.replicas).field("isr", each.isr).field("minIsr", each.min_isr);
    item.close('}');
  });
  out.close('}');
}

}  // namespace

std::string_view name_of(StopAnswer answer) {
  constexpr std::array<std::string_view, 3> kNames{"yes", "no", "unknown"};
  return kNames[static_cast<std::size_t>(answer)];
}

std::string_view name_of(BlockerKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"offline", "under-min-isr", "quorum",
                                                   "never-safe"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string name_brokers(const BrokerSet& brokers) {
  return fmt::format("broker{} {}", brokers.size() == 1 ? "" : "s", fmt::join(brokers, ", "));
}

std::string reasons(const StopVerdict& verdict) {
  std::vector<std::string> sentences;
  for (const Blocker& blocker : verdict.blockers) {
    sentences.push_back(blocker.why);
    if (blocker.partitions.empty()) continue;
    sentences.push_back(fmt::format("See {}.", blocked_line(blocker.partitions.front())));
  }
  return fmt::to_string(fmt::join(sentences.empty() ? verdict.unknowns : sentences, " "));
}

std::string to_json(const StopVerdict& verdict) {
  json::Writer out(json::Writer::Layout::kOneLine);
  out.open('{').field("brokers", verdict.brokers).field("answer", name_of(verdict.answer));
  out.lines("blockers", verdict.blockers, write_blocker);
  out.lines("allowed", verdict.allowed, write_blocker);
  return out.field("unknowns", verdict.unknowns).field("down", verdict.down).close('}').finish();
}

std::string stop_report(const StopVerdict& verdict) {
  constexpr std::array<std::string_view, 3> kOpenings{
      "Yes: it is safe to stop", "No: it is not safe to stop",
      "Unknown: weir cannot tell whether it is safe to stop"};
  std::string_view opening = kOpenings[static_cast<std::size_t>(verdict.answer)];
  if (verdict.answer == StopAnswer::kYes && !verdict.allowed.empty()) {
    opening = "Yes: but for the downtime that you allow, it is safe to stop";
  }
  std::string text = fmt::format("{} {}{}.\n", opening, name_brokers(verdict.brokers),
                                 verdict.brokers.size() > 1 ? " together" : "");
  for (const Blocker& blocker : verdict.blockers) text += blocker_lines(blocker, "");
  for (const Blocker& blocker : verdict.allowed) text += blocker_lines(blocker, " (allowed)");
  for (const std::string& unknown : verdict.unknowns) text += "  unknown: " + unknown + '\n';
  if (!verdict.down.empty())
    text += fmt::format("  down already: {}\n", name_brokers(verdict.down));
  return text;
}

}  // namespace weir::balancer
