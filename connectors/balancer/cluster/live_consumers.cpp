#include "connectors/balancer/cluster/live_consumers.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/model/find_sorted.h"

namespace weir::balancer {
namespace {

// Of these partitions, those whose leader can be asked. The others have a finding of their own.
kafka::Metadata askable(const kafka::Metadata& whole, const kafka::Offsets& wanted) {
  kafka::Metadata part{.brokers = whole.brokers};
  for (const auto& [name, unused] : wanted) {
    const auto* topic = find_sorted(whole.topics, &kafka::TopicMetadata::name, name.topic);
    if (topic == nullptr) continue;
    const auto* found =
        find_sorted(topic->partitions, &kafka::PartitionMetadata::index, name.index);
    if (found == nullptr || !found->leader ||
        find_sorted(whole.brokers, &kafka::BrokerMetadata::id, *found->leader) == nullptr) {
      continue;
    }
    if (part.topics.empty() || part.topics.back().name != name.topic) {
      part.topics.push_back({.name = name.topic});
    }
    part.topics.back().partitions.push_back({.index = name.index, .leader = found->leader});
  }
  return part;
}

// Asks about the `wanted` partitions. One whose leader gives no answer makes a gap.
template <typename Ask>
kafka::Offsets ask_leaders(const OffsetSource& source, const kafka::Offsets& wanted, FactKind kind,
                           HealthFacts& facts, Ask ask) {
  const kafka::Metadata part = askable(source.metadata, wanted);
  kafka::Offsets offsets = ask(part);
  for (const kafka::TopicMetadata& topic : part.topics) {
    for (const kafka::PartitionMetadata& partition : topic.partitions) {
      const kafka::TopicPartition name{topic.name, partition.index};
      if (offsets.contains(name)) continue;
      facts.gaps.try_emplace(
          kind, FactGap{fmt::format("the leader of {} did not tell its offsets.", name.name())});
      return offsets;
    }
  }
  return offsets;
}

kafka::Offsets ask_offsets(const OffsetSource& source, const kafka::Offsets& wanted,
                           kafka::OffsetKind which, FactKind kind, HealthFacts& facts) {
  return ask_leaders(source, wanted, kind, facts, [&](const kafka::Metadata& part) {
    return source.admin.offsets(part, which, source.timeout);
  });
}

// None for -1, which is no limit.
std::optional<std::int64_t> limit_of(const OffsetSource& source, const std::string& topic,
                                     std::string_view key) {
  const auto limit = to_integer(topic_setting(source.settings, topic, key));
  return limit >= 0 ? limit : std::nullopt;
}

void note_refusals(const kafka::SurveyedGroups& groups, HealthFacts& facts) {
  for (const auto& [name, group] : groups) {
    if (!group.error.empty()) facts.gaps.try_emplace(FactKind::kGroups, FactGap{group.error});
  }
}

// The lowest commit in each partition from which retention deletes.
kafka::Offsets lowest_commits(const OffsetSource& source, const kafka::SurveyedGroups& groups) {
  kafka::Offsets lowest;
  for (const auto& [name, group] : groups) {
    for (const auto& [partition, committed] : group.offsets) {
      std::int64_t& offset = lowest.try_emplace(partition, committed.offset).first->second;
      offset = std::min(offset, committed.offset);
    }
  }
  std::erase_if(lowest, [&](const auto& each) {
    return topic_setting(source.settings, each.first.topic, "cleanup.policy") == "compact";
  });
  return lowest;
}

std::map<PartitionName, RetainedLog> read_lagging_logs(const OffsetSource& source,
                                                       kafka::Offsets lowest, HealthFacts& facts) {
  using kafka::OffsetKind;
  kafka::Offsets ends = ask_offsets(source, lowest, OffsetKind::kLatest, FactKind::kGroups, facts);
  std::erase_if(ends, [&](const auto& end) {
    return !lowest.contains(end.first) || lowest[end.first] >= end.second;
  });
  std::map<PartitionName, RetainedLog> logs;
  kafka::Offsets times;
  for (const auto& [name, start] :
       ask_offsets(source, ends, OffsetKind::kEarliest, FactKind::kGroups, facts)) {
    const Partition* partition = facts.snapshot.find_partition(name.topic, name.index);
    const RetainedLog log{
        .start = start,
        .end = std::max(start, ends[name]),
        .retention_bytes = limit_of(source, name.topic, "retention.bytes"),
        .size_bytes = partition != nullptr ? partition->size_bytes : std::nullopt};
    logs[{name.topic, name.index}] = log;
    const bool tiered =
        topic_setting(source.settings, name.topic, "remote.storage.enable") == "true";
    if (log.retention_bytes && (tiered || !log.size_bytes)) {
      facts.gaps.try_emplace(
          FactKind::kGroups,
          FactGap{
              fmt::format("{} has retention.bytes, and its whole size is unknown.", name.name()),
              false});
    }
    const auto retention_ms = limit_of(source, name.topic, "retention.ms");
    if (!retention_ms || log.start == log.end) continue;
    const auto age_ms =
        static_cast<std::int64_t>(kRetentionUsedUp * static_cast<double>(*retention_ms));
    const std::int64_t time = facts.snapshot.taken_at_ms.value_or(0) - age_ms;
    if (time > 0) times[name] = time;
  }
  const auto by_time = [&](const kafka::Metadata& part) {
    return source.survey.offsets_at(part, times);
  };
  for (const auto& [name, offset] : ask_leaders(source, times, FactKind::kGroups, facts, by_time)) {
    RetainedLog& log = logs[{name.topic, name.index}];
    log.recent_from = offset < 0 ? log.end : offset;
  }
  return logs;
}

GroupFacts at_risk(const kafka::SurveyedGroup& group,
                   const std::map<PartitionName, RetainedLog>& logs) {
  GroupFacts facts{.has_members = group.has_members, .subscribed = group.subscribed};
  for (const auto& [name, committed] : group.offsets) {
    const auto log = logs.find({name.topic, name.index});
    if (log != logs.end() &&
        retention_risk(committed.offset, log->second) != RetentionRisk::kNone) {
      facts.committed[log->first] = committed.offset;
    }
  }
  return facts;
}

}  // namespace

void add_consumers(const OffsetSource& source, kafka::SurveyedGroups groups, HealthFacts& facts) {
  source.survey.read_offsets(groups);
  note_refusals(groups, facts);
  ConsumerFacts consumers{.logs = read_lagging_logs(source, lowest_commits(source, groups), facts)};
  std::erase_if(groups, [&](const auto& group) {
    return at_risk(group.second, consumers.logs).committed.empty();
  });
  // A group may have committed since, and then deleted what it had read, as Kafka Streams does.
  source.survey.read_offsets(groups);
  note_refusals(groups, facts);
  source.survey.read_subscriptions(groups);
  for (const auto& [name, group] : groups) {
    if (group.error.empty()) consumers.groups[name] = at_risk(group, consumers.logs);
  }
  facts.consumers = std::move(consumers);
}

void add_record_counts(const OffsetSource& source, HealthFacts& facts) {
  kafka::Offsets sizes;
  for (const Topic& topic : facts.snapshot.topics) {
    const auto largest = std::ranges::max_element(topic.partitions, {}, &Partition::size_bytes);
    if (largest == topic.partitions.end()) continue;
    const std::int64_t bytes = largest->size_bytes.value_or(0);
    if (bytes > kLargeRecordBytes * kRecordsForAMean) sizes[{topic.name, largest->index}] = bytes;
  }
  constexpr FactKind kKind = FactKind::kRecordSizes;
  const auto starts = ask_offsets(source, sizes, kafka::OffsetKind::kEarliest, kKind, facts);
  for (const auto& [name, end] :
       ask_offsets(source, sizes, kafka::OffsetKind::kLatest, kKind, facts)) {
    const auto start = starts.find(name);
    if (start != starts.end()) facts.record_counts[name.topic] = {end - start->second, sizes[name]};
  }
}

}  // namespace weir::balancer
