#pragma once

#include <string>
#include <string_view>

#include "config/settings.h"
#include "framework/api/datastream.h"

// The metadata of a copying datastream.
namespace weir::kafka {

inline constexpr Key kGroupId{.name = "group.id"};
inline constexpr Key kStartPosition{.name = "system.start.position"};
inline constexpr Key kOffsetReset{.name = "system.auto.offset.reset"};
inline constexpr Key kIdentityPartitioning{.name = "system.destination.identityPartitioningEnabled",
                                           .type = KeyType::kBoolean};
inline constexpr Key kTopicPrefix{.name = "system.destination.destinationTopicPrefix"};
inline constexpr Key kDestinationBrokers{.name = "system.destination.KafkaBrokers"};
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

// The source as it was when the stream was made.
inline constexpr Key kSourceTopicIds{.name = "system.source.topicIds"};
inline constexpr Key kSourceEndOffsets{.name = "system.source.endOffsets"};

// The topic part of a destination that takes each source topic under its own name.
inline constexpr std::string_view kEveryTopic = "*";

inline void set_metadata(Datastream& stream, const Key& key, std::string value) {
  stream.metadata.insert_or_assign(std::string(key.name), std::move(value));
}

}  // namespace weir::kafka
