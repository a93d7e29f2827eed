#pragma once

#include <string>
#include <string_view>

#include "connectors/kafka/base/task_settings.h"
#include "weir/datastream.h"
#include "weir/settings.h"

// The metadata of a copying datastream.
namespace weir::kafka {

inline constexpr Key kGroupId{
    .name = "group.id", .help = "The consumer group; by default one of the datastream's own."};
inline constexpr Key kAcceptedSettings{
    .name = "acceptDestinationSettings",
    .type = KeyType::kList,
    .help =
        "Settings, such as retention.ms, by which a destination topic may keep less than its "
        "source, and which weir leaves alone. * accepts all, and unreadable ones too."};
inline constexpr std::string_view kEverySetting = "*";
inline constexpr Key kStartPosition{
    .name = "system.start.position",
    .help = R"(Offsets by partition, as {"0":23,"1":15}, for those with no committed offset.)"};
inline constexpr Key kOffsetReset{
    .name = "system.auto.offset.reset",
    .help =
        "earliest, latest or none: where to start, and what follows a lost position. It outranks "
        "consumer.auto.offset.reset, and is ignored beside a start position. none starts at the "
        "beginning."};
inline constexpr Key kIdentityPartitioning{
    .name = "system.destination.identityPartitioningEnabled",
    .type = KeyType::kBoolean,
    .help = "true keeps partition numbers. false places records by Java's hash of the key."};
inline constexpr Key kTopicPrefix{
    .name = "system.destination.destinationTopicPrefix",
    .help = "Goes before the name of each topic that the mirror writes."};
inline constexpr Key kDroppedPrefix{
    .name = "mirror.dropPrefix",
    .help = "Is taken off each topic name that starts with it, as for the way back from a prefix."};
inline constexpr Key kFollowedGroups{
    .name = "mirror.groups",
    .help = "A pattern: these consumer groups' offsets are kept current at the destination."};
inline constexpr Key kTakeOver{
    .name = "mirror.takeOver",
    .help =
        "The destination's topic with the offsets of a stopped MirrorMaker 2, from which a new "
        "datastream goes on."};
inline constexpr Key kDestinationBrokers{.name = "system.destination.KafkaBrokers",
                                         .help = "Outranks the brokers in the destination."};
inline constexpr Key kUid{.name = "system.uid"};
inline constexpr Key kUserManaged{.name = "system.IsUserManagedDestination"};
inline constexpr Key kConnectorManaged{.name = "system.IsConnectorManagedDestination",
                                       .type = KeyType::kBoolean};
inline constexpr Key kOriginHeader{.name = "mirror.originHeader",
                                   .type = KeyType::kBoolean,
                                   .fallback = "false",
                                   .help =
                                       "Mark each record with its source cluster, and copy none "
                                       "back to a cluster that it came from."};
inline constexpr Key kCopyAcls{
    .name = "mirror.acls",
    .type = KeyType::kBoolean,
    .fallback = "false",
    .help =
        "Keep the topics' ACLs at the destination too, with their users' groups and transactional "
        "ids. Writers are let in only at a cut-over or failover."};
inline constexpr Key kIdenticalOffsets{
    .name = "mirror.identicalOffsets",
    .type = KeyType::kBoolean,
    .fallback = "false",
    .help =
        "Give each record the offset that it has in the source, or hold its partition. The "
        "destination topics must be new or empty."};

// Those that users set.
[[nodiscard]] inline Keys copying_metadata_keys(bool mirror) {
  return Keys{kGroupId,
              kMaxReadRate,
              kStartPosition,
              kOffsetReset,
              kIdentityPartitioning,
              kDestinationBrokers,
              kAcceptedSettings,
              kCopyAcls,
              kIdenticalOffsets,
              kFollowedGroups,
              kTakeOver} +
         (mirror ? Keys{kTopicPrefix, kDroppedPrefix, kOriginHeader} : Keys{});
}

// The group, if weir chose it; else empty.
inline constexpr Key kChosenGroupId{.name = "system.chosenGroupId"};

// The source as it was when the stream was made.
inline constexpr Key kSourceTopicIds{.name = "system.source.topicIds"};
inline constexpr Key kSourcePartitionCounts{.name = "system.source.partitionCounts"};
inline constexpr Key kSourceEndOffsets{.name = "system.source.endOffsets"};

// Of the header that mirror.originHeader adds.
inline constexpr std::string_view kOriginHeaderName = "weir.origin";

// The topic part of a destination that takes each source topic under its own name.
inline constexpr std::string_view kEveryTopic = "*";

inline void set_metadata(Datastream& stream, const Key& key, std::string value) {
  stream.metadata.insert_or_assign(std::string(key.name), std::move(value));
}

}  // namespace weir::kafka
