#pragma once

#include "connectors/kafka/failover/copies.h"
#include "connectors/kafka/failover/group_client.h"

// One round of bringing consumer groups' offsets to the destination. The calls block.
namespace weir::kafka {

// The source's groups that `mirror.groups` selects, with their offsets on the copied topics alone.
// It leaves out those that have none, and datastreams' own.
[[nodiscard]] GroupViews read_source_groups(const CopiedStream& copied, const PersistedMap& store,
                                            GroupClient& source, bool stable);

// Whether an application's group has offsets on the copied topics; it drops all others.
bool keep_copied_offsets(const CopiedStream& copied, GroupView& view);

struct GroupRound {
  const GroupViews* source = nullptr;  // Without it, the stored offsets are used.
  Offsets positions;                   // Up to these, the source is known to be copied.
  bool last = false;                   // Nothing more will be copied.
  bool dry_run = false;
};

// By group. A round that is not the last leaves a group to whoever else is writing it.
using GroupDecisions = std::map<std::string, GroupDecision>;
GroupDecisions sync_groups(const CopiedStream& copied, PersistedMap& store, const Copies& copies,
                           GroupClient& destination, const GroupRound& round);

// As the last round left them.
[[nodiscard]] std::map<std::string, FollowedGroup> stored_groups(const CopiedStream& copied,
                                                                 const PersistedMap& store);

// Lets the datastream overwrite these offsets of a group, as if it had written them. They are by
// source partition.
void adopt_offsets(const CopiedStream& copied, PersistedMap& store, const std::string& group,
                   const Offsets& offsets);

[[nodiscard]] Offsets positions_of(const SeenEnds& ends);

}  // namespace weir::kafka
