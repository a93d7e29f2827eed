#include "connectors/kafka/failover/reverse_stream.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/config/connection_string.h"
#include "connectors/kafka/mirror/stream_keys.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kReverseSuffix = "-back";

// The pattern of the copies of those topics that `pattern` selects.
std::string renamed_pattern(std::string pattern, const std::string& dropped,
                            const std::string& added) {
  if (const std::string start = RE2::QuoteMeta(dropped) + '(';
      !dropped.empty() && pattern.starts_with(start) && pattern.ends_with(')')) {
    pattern = pattern.substr(start.size(), pattern.size() - start.size() - 1);
  }
  if (added.empty()) return pattern;
  // A pattern is matched whole anyway, and after a prefix a ^ would never match.
  RE2::GlobalReplace(&pattern, R"((^|[^\[\\])\^)", R"(\1)");
  return fmt::format("{}({})", RE2::QuoteMeta(added), pattern);
}

}  // namespace

Datastream reverse_of(const StreamDefinition& forward,
                      const std::vector<std::string>& source_brokers,
                      const std::vector<std::string>& destination_brokers,
                      std::int64_t promoted_ms) {
  const Datastream& stream = forward.stream;
  const Settings metadata(stream.metadata);
  ConnectionString from = parse_connection_string(stream.destination.connection_string, "it");
  ConnectionString to = parse_connection_string(stream.source.connection_string, "it");
  from.brokers = source_brokers;
  to.brokers = destination_brokers;
  const std::string added = metadata.text(kTopicPrefix);
  const std::string dropped = metadata.text(kDroppedPrefix);
  const bool mirror = from.topic == kEveryTopic;
  if (mirror) from.topic = renamed_pattern(std::exchange(to.topic, from.topic), dropped, added);

  const bool is_reverse =
      stream.name.ends_with(kReverseSuffix) && stream.name.size() > kReverseSuffix.size();
  Datastream reverse{.name = is_reverse
                                 ? stream.name.substr(0, stream.name.size() - kReverseSuffix.size())
                                 : stream.name + std::string(kReverseSuffix),
                     .connector_name = stream.connector_name,
                     .transport_name = stream.transport_name,
                     .source = {.connection_string = from.canonical()},
                     .destination = {.connection_string = to.canonical()},
                     .metadata = stream.metadata};
  std::erase_if(reverse.metadata, [](const auto& entry) {
    return entry.first.starts_with("system.") || entry.first == kTakeOver.name ||
           entry.first == kIdenticalOffsets.name || entry.first == kDroppedPrefix.name ||
           entry.first == "datastreamUUID";
  });
  set_metadata(reverse, kGroupId, fmt::format("weir-{}-{:x}", reverse.name, promoted_ms));
  set_metadata(reverse, kOffsetReset, "earliest");
  set_metadata(reverse, kIdentityPartitioning, "true");
  if (mirror && !added.empty()) set_metadata(reverse, kDroppedPrefix, added);
  if (mirror && !dropped.empty()) set_metadata(reverse, kTopicPrefix, dropped);
  return reverse;
}

SharedHistory inverted(const SharedHistory& history, std::int64_t source_start,
                       std::int64_t source_end) {
  SharedHistory other{.from_start = history.from_start,
                      .stranded_at_source = history.stranded_at_destination};
  for (const auto& [from, to] : history.stranded_at_source) {
    if (to <= source_start || from >= source_end) continue;
    other.stranded_at_destination.push_back({from, std::min(to, source_end)});
  }
  for (const auto& [source, destination, length] : history.runs) {
    // After a reset, or in a topic made anew, these offsets no longer stand for the earlier copies.
    while (!other.runs.empty() && other.runs.back().destination >= source) other.runs.pop_back();
    if (!other.runs.empty()) {
      CopyMap::Run& before = other.runs.back();
      before.length = std::min(before.length, source - before.destination);
    }
    if (other.runs.empty() && source + length <= source_start) {
      other.from_start = true;  // What went before has expired there too.
    } else if (source < source_end) {
      other.runs.push_back({destination, source, std::min(length, source_end - source)});
    }
  }
  return other;
}

}  // namespace weir::kafka
