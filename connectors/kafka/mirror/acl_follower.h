#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/mirror/acl_plan.h"
#include "connectors/kafka/mirror/copy_plan.h"
#include "connectors/kafka/mirror/kafka_transport.h"

// Copies a datastream's ACLs, if it has mirror.acls. Readers are let in at once. The grants for
// writers wait in the map topic, so that a standby is read-only and a failover needs no source.
// Each call blocks, may be repeated or made by several hosts at once, and throws as an Admin does.
namespace weir::kafka {

// Brings the destination in step with the source, for these source topics and those that any task
// has named before. Once all promoted topics are made anew, as after a drill, it shuts their
// writers out again. Returns a note for the status, or nothing.
[[nodiscard]] std::string follow_acls(Admin& source, KafkaDestination& destination,
                                      const CopyPlan& plan, const std::string& stream_name,
                                      const std::string& group_id,
                                      const std::vector<std::string>& topics);

// For a cut-over or a failover: ends the following, and lets the writers in. It needs only the
// destination, and there the ACL Alter on the cluster. Returns the writers' ACLs, each of which has
// a text(); a dry run changes nothing. Without mirror.acls it asks nothing and returns none. With
// it, it throws if no ACLs were ever stored.
[[nodiscard]] Acls promote_acls(KafkaDestination& destination, const Datastream& stream,
                                const std::string& group_id, bool dry_run);

// Undoes that, when the destination is to be a standby again: deletes the writers' ACLs that weir
// made, and returns them. The following goes on.
[[nodiscard]] Acls demote_acls(KafkaDestination& destination, const Datastream& stream,
                               const std::string& group_id, bool dry_run);

}  // namespace weir::kafka
