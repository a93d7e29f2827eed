#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/protocol/messages.h"

// The requests about consumer groups and their offsets, and the readers of their replies.
namespace weir::kafka::wire {

[[nodiscard]] Request find_coordinator(std::string group);
[[nodiscard]] Request find_transaction_coordinator(std::string transactional_id);
[[nodiscard]] Result<BrokerMetadata> read_coordinator(Reader& in);

[[nodiscard]] Request list_groups();
[[nodiscard]] Result<std::vector<std::string>> read_consumer_groups(Reader& in);
// With those whose clients only ever commit.
[[nodiscard]] Result<std::vector<std::string>> read_committing_groups(Reader& in);

// By group, whether it has members. Groups of a kind that commits no offsets are left out.
[[nodiscard]] Request list_group_states();
[[nodiscard]] Result<std::map<std::string, bool>> read_group_states(Reader& in);

using Members = std::vector<MemberDescription>;

[[nodiscard]] Request describe_groups(std::vector<std::string> groups);
[[nodiscard]] std::map<std::string, Result<Members>> read_groups_members(Reader& in);
[[nodiscard]] Result<Members> read_group_members(Reader& in);  // Of a request for one.

// For a group of the newer consumer protocol (KIP-848), which describe_groups shows as empty.
[[nodiscard]] Request describe_consumer_group(std::string group);
[[nodiscard]] Result<Members> read_consumer_group_members(Reader& in);

// No list means all partitions. One without an offset is left out of the reply, and the error of
// any other is the whole reply's.
[[nodiscard]] Request fetch_group_offsets(
    std::string group, std::optional<std::vector<TopicPartition>> partitions = {});
[[nodiscard]] Result<CommittedOffsets> read_group_offsets(Reader& in);

// With `stable`, and in the first, a group fails while a transaction is committing its offsets.
[[nodiscard]] Request fetch_stable_offsets(std::string group);
[[nodiscard]] Request fetch_groups_offsets(std::vector<std::string> groups, bool stable = false);
[[nodiscard]] std::map<std::string, Result<CommittedOffsets>> read_groups_offsets(Reader& in);

// Membership, by the classic protocol, in membership_requests.cpp.

// Without a generation, a client commits from outside the group.
struct MemberIdentity {
  std::string group;
  std::string member_id;
  std::int32_t generation = -1;
};

// By topic, the number of partitions that the member knows of.
using Subscription = std::map<std::string, std::int32_t>;

struct JoinOptions {
  Millis session_timeout{};
  Millis rebalance_timeout{};
  std::string assignor;
};

struct JoinReply {
  Status status;
  std::int32_t generation = -1;
  std::string member_id;
  std::map<std::string, std::vector<std::string>> topics;  // By member; only the leader is told.
};

[[nodiscard]] Request join_group(MemberIdentity member, JoinOptions options,
                                 const Subscription& subscription);
[[nodiscard]] JoinReply read_join_group(Reader& in);

// The topics of a member's subscription. It writes these bytes itself, so they may be anything.
[[nodiscard]] std::vector<std::string> subscribed_topics(std::string_view subscription);

using GroupAssignment = std::map<std::string, std::vector<TopicPartition>>;  // By member.

[[nodiscard]] Request sync_group(MemberIdentity member, const GroupAssignment& assignment);
[[nodiscard]] Result<std::vector<TopicPartition>> read_sync_group(Reader& in);

[[nodiscard]] Request heartbeat(MemberIdentity member);
[[nodiscard]] Status read_heartbeat(Reader& in);
[[nodiscard]] Request leave_group(MemberIdentity member);

[[nodiscard]] Request commit_offsets(MemberIdentity member, const CommittedOffsets& offsets);
[[nodiscard]] Result<std::string> read_commit(Reader& in);  // The first error, with its topic.

}  // namespace weir::kafka::wire
