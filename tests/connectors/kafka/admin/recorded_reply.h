#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "connectors/kafka/protocol/acl_messages.h"
#include "connectors/kafka/protocol/group_requests.h"
#include "connectors/kafka/protocol/quorum_messages.h"

// A recorded reply is the request's API key and version, two bytes each, and then the frame.
namespace weir::kafka::wire {

struct ReplyKind {
  Api api;
  std::function<void(Reader&)> read;
};

inline const std::vector<ReplyKind>& reply_kinds() {
  static const std::vector<ReplyKind> kKinds{
      {api_versions().api, read_api_versions},
      {sasl_handshake("").api, read_sasl_handshake},
      {sasl_authenticate("").api, read_sasl_authenticate},
      {metadata({}).api, read_metadata},
      {describe_cluster().api, read_fenced_brokers},
      {describe_quorum().api, read_quorum},
      {describe_log_dirs().api, read_log_dirs},
      {list_offsets({}, {}).api, read_offsets},
      {list_reassignments({}).api, read_reassignments},
      {alter_reassignments({}, {}).api, read_altered_reassignments},
      {elect_preferred_leaders({}, {}).api, read_elections},
      {alter_log_dirs({}).api, read_altered_log_dirs},
      {describe_configs({}, {}, {}).api, read_configs},
      {edit_configs({}, {}).api, read_config_edits},
      {create_topic({}, {}).api, read_topic_change},
      {delete_records({}, 0, {}).api, read_deleted_records},
      {describe_acls().api, read_acls},
      {create_acls({}).api, read_created_acls},
      {delete_acls({}).api, read_deleted_acls},
      {find_coordinator("").api, read_coordinator},
      {join_group({}, {}, {}).api, read_join_group},
      {sync_group({}, {}).api, read_sync_group},
      {commit_offsets({}, {}).api, read_commit},
      {fetch_group_offsets("").api, read_group_offsets},
      {describe_groups({}).api, read_group_members},
      {describe_consumer_group("").api, read_consumer_group_members}};
  return kKinds;
}

inline const ReplyKind& kind_of(std::string_view recorded) {
  for (const ReplyKind& kind : reply_kinds()) {
    if (recorded.size() >= 4 && recorded[1] == kind.api.key) return kind;
  }
  throw MalformedReply("it is of no known request");
}

inline Reader open_recorded(std::string_view recorded) {
  const Api& api = kind_of(recorded).api;
  return {api, recorded[3], recorded.substr(4)};
}

inline void read_recorded(std::string_view recorded) {
  Reader in = open_recorded(recorded);
  kind_of(recorded).read(in);
}

}  // namespace weir::kafka::wire
