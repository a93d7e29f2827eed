#include "connectors/kafka/protocol/fields.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka::wire {
namespace {

// Name, key, oldest, newest, flexible from. Later versions add static membership, which all of a
// datastream's tasks would share.
constexpr Api kOffsetCommit{"OffsetCommit", 8, 3, 5, 8};
constexpr Api kJoinGroup{"JoinGroup", 11, 2, 4, 6};
constexpr Api kHeartbeat{"Heartbeat", 12, 1, 2, 4};
constexpr Api kLeaveGroup{"LeaveGroup", 13, 1, 2, 4};
constexpr Api kSyncGroup{"SyncGroup", 14, 1, 2, 4};

// The consumer protocol's own messages. Later versions only append fields to these.
constexpr std::int16_t kConsumerProtocolVersion = 0;

std::string encode_subscription(const Subscription& subscription) {
  Writer out;
  Writer counts;
  out.int16(kConsumerProtocolVersion);
  out.structs(subscription, [&](const auto& topic) {
    out.string(topic.first);
    counts.int32(topic.second);
  });
  // Nobody reads these. A follower's JoinGroup starts a rebalance only if its bytes have changed.
  out.bytes(std::move(counts).take());
  return std::move(out).take();
}

std::string encode_assignment(const std::vector<TopicPartition>& partitions) {
  Writer out;
  out.int16(kConsumerProtocolVersion);
  write_partitions(out, by_topic(partitions));
  out.bytes("");  // No user data.
  return std::move(out).take();
}

void write_member(Writer& out, const MemberIdentity& member) {
  out.string(member.group);
  out.int32(member.generation);
  out.string(member.member_id);
}

}  // namespace

std::vector<std::string> subscribed_topics(std::string_view subscription) {
  std::vector<std::string> topics;
  try {
    Reader in(subscription);
    in.int16();  // Its version.
    in.structs([&] { topics.push_back(in.string()); });
  } catch (const MalformedReply&) {
    topics.clear();
  }
  return topics;
}

Request join_group(MemberIdentity member, JoinOptions options, const Subscription& subscription) {
  return {kJoinGroup, [member = std::move(member), options = std::move(options),
                       bytes = encode_subscription(subscription)](Writer& out) {
            out.string(member.group);
            write_timeout(out, options.session_timeout);
            write_timeout(out, options.rebalance_timeout);
            out.string(member.member_id);
            out.string("consumer");
            out.single([&] {
              out.string(options.assignor);
              out.bytes(bytes);
            });
          }};
}

JoinReply read_join_group(Reader& in) {
  skip_throttle_time(in);
  JoinReply reply{read_code(in), in.int32()};
  in.string();  // The assignor, of which one was offered.
  in.string();  // The leader, which knows itself by the list of members.
  reply.member_id = in.string();
  in.structs([&] {
    const std::string member = in.string();
    reply.topics[member] = subscribed_topics(in.bytes());
  });
  return reply;
}

Request sync_group(MemberIdentity member, const GroupAssignment& assignment) {
  std::map<std::string, std::string> shares;
  for (const auto& [id, partitions] : assignment) shares[id] = encode_assignment(partitions);
  return {kSyncGroup, [member = std::move(member), shares = std::move(shares)](Writer& out) {
            write_member(out, member);
            out.structs(shares, [&](const auto& share) {
              out.string(share.first);
              out.bytes(share.second);
            });
          }};
}

Result<std::vector<TopicPartition>> read_sync_group(Reader& in) {
  skip_throttle_time(in);
  Result<std::vector<TopicPartition>> result{read_code(in)};
  const std::string_view bytes = in.bytes();
  if (bytes.empty()) return result;
  Reader share(bytes);
  share.int16();  // Its version.
  share.structs([&] {
    const std::string topic = share.string();
    for (const std::int32_t index : share.int32s()) result.value.push_back({topic, index});
  });
  return result;
}

Request heartbeat(MemberIdentity member) {
  return {kHeartbeat, [member = std::move(member)](Writer& out) { write_member(out, member); }};
}

Status read_heartbeat(Reader& in) {
  skip_throttle_time(in);
  return read_code(in);
}

Request leave_group(MemberIdentity member) {
  return {kLeaveGroup, [member = std::move(member)](Writer& out) {
            out.string(member.group);
            out.string(member.member_id);
          }};
}

Request commit_offsets(MemberIdentity member, const CommittedOffsets& offsets) {
  std::map<std::string, std::map<std::int32_t, CommittedOffset>> topics;
  for (const auto& [name, offset] : offsets) topics[name.topic][name.index] = offset;
  return {kOffsetCommit, [member = std::move(member), topics = std::move(topics)](Writer& out) {
            write_member(out, member);
            if (out.version() <= 4) out.int64(-1);  // The broker's own retention.
            out.structs(topics, [&](const auto& topic) {
              out.string(topic.first);
              out.structs(topic.second, [&](const auto& partition) {
                out.int32(partition.first);
                out.int64(partition.second.offset);
                out.string(partition.second.metadata);
              });
            });
          }};
}

Result<std::string> read_commit(Reader& in) {
  skip_throttle_time(in);
  Result<std::string> first;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      in.int32();  // The partition.
      if (const Status status = read_code(in); first.status.ok()) first = {status, topic};
    });
  });
  return first;
}

}  // namespace weir::kafka::wire
