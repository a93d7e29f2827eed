#include "connectors/kafka/protocol/group_requests.h"

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka::wire {
namespace {

// Name, key, oldest, newest, flexible from.
constexpr Api kOffsetFetch{"OffsetFetch", 9, 3, 5, 6};
constexpr Api kStableOffsetFetch{"OffsetFetch", 9, 7, 7, 6};
constexpr Api kBatchedOffsetFetch{"OffsetFetch", 9, 8, 8, 6};
constexpr Api kFindCoordinator{"FindCoordinator", 10, 1, 3, 3};
constexpr Api kDescribeGroups{"DescribeGroups", 15, 1, 5, 5};
constexpr Api kListGroups{"ListGroups", 16, 1, 2, 3};
constexpr Api kListGroupStates{"ListGroups", 16, 4, 4, 3};

Result<CommittedOffsets> read_offsets_of_group(Reader& in) {
  Result<CommittedOffsets> result;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      CommittedOffset committed{in.int64()};
      if (in.version() >= 5) in.int32();  // The leader epoch.
      committed.metadata = in.string();
      if (const Status status = read_code(in); !status.ok()) {
        if (status.code != Code::kUnknownTopic) result.status = status;
      } else if (committed.offset >= 0) {
        result.value[{topic, index}] = std::move(committed);
      }
    });
  });
  if (const Status status = read_code(in); !status.ok()) result.status = status;
  return result;
}

bool commits_offsets(std::string_view protocol) {
  return protocol != "share" && protocol != "connect";
}

Result<std::vector<std::string>> read_groups_if(Reader& in,
                                                bool (*is_wanted)(std::string_view protocol)) {
  skip_throttle_time(in);
  Result<std::vector<std::string>> result{read_code(in)};
  in.structs([&] {
    std::string group = in.string();
    if (is_wanted(in.string())) result.value.push_back(std::move(group));
  });
  return result;
}

Request find_coordinator_of(std::string key, std::int8_t key_type) {
  return {kFindCoordinator, [key = std::move(key), key_type](Writer& out) {
            out.string(key);
            out.int8(key_type);
          }};
}

}  // namespace

Request find_coordinator(std::string group) { return find_coordinator_of(std::move(group), 0); }

Request find_transaction_coordinator(std::string transactional_id) {
  return find_coordinator_of(std::move(transactional_id), 1);
}

Result<BrokerMetadata> read_coordinator(Reader& in) {
  skip_throttle_time(in);
  Status status = read_status(in);
  return {std::move(status), {.id = in.int32(), .host = in.string(), .port = in.int32()}};
}

Request list_groups() {
  return {kListGroups, [](Writer&) {}};
}

Result<std::vector<std::string>> read_consumer_groups(Reader& in) {
  return read_groups_if(in, [](std::string_view protocol) { return protocol == "consumer"; });
}

Result<std::vector<std::string>> read_committing_groups(Reader& in) {
  return read_groups_if(in, commits_offsets);
}

Request list_group_states() {
  return {kListGroupStates, [](Writer& out) { out.strings({}); }};  // In any state.
}

Result<std::map<std::string, bool>> read_group_states(Reader& in) {
  skip_throttle_time(in);
  Result<std::map<std::string, bool>> result{read_code(in)};
  in.structs([&] {
    const std::string group = in.string();
    const std::string protocol = in.string();  // Empty if its clients only ever commit.
    const std::string state = in.string();
    if (!commits_offsets(protocol)) return;
    result.value[group] = state != "Empty" && state != "Dead";
  });
  return result;
}

Request describe_groups(std::vector<std::string> groups) {
  return {kDescribeGroups, [groups = std::move(groups)](Writer& out) {
            out.strings(groups);
            if (out.version() >= 3) out.boolean(false);  // No authorized operations.
          }};
}

std::map<std::string, Result<Members>> read_groups_members(Reader& in) {
  skip_throttle_time(in);
  std::map<std::string, Result<Members>> groups;
  in.structs([&] {
    const Status status = read_code(in);
    Result<Members>& group = groups[in.string()] = {status};
    for (int field = 0; field < 3; ++field) in.string();  // State, protocol type and protocol.
    in.structs([&] {
      MemberDescription member{.member_id = in.string()};
      if (in.version() >= 4) in.string();  // The instance id.
      member.client_id = in.string();
      member.host = in.string();
      member.topics = subscribed_topics(in.bytes());
      in.bytes();  // The assignment.
      group.value.push_back(std::move(member));
    });
    if (in.version() >= 3) in.int32();  // Authorized operations.
  });
  return groups;
}

Result<Members> read_group_members(Reader& in) {
  auto groups = read_groups_members(in);
  if (groups.size() != 1) throw MalformedReply("it does not hold the one group asked for");
  return std::move(groups.begin()->second);
}

Request fetch_group_offsets(std::string group,
                            std::optional<std::vector<TopicPartition>> partitions) {
  return {kOffsetFetch,
          [group = std::move(group), partitions = std::move(partitions)](Writer& out) {
            out.string(group);
            partitions ? write_partitions(out, by_topic(*partitions)) : out.null_array();
          }};
}

Result<CommittedOffsets> read_group_offsets(Reader& in) {
  skip_throttle_time(in);
  return read_offsets_of_group(in);
}

Request fetch_stable_offsets(std::string group) {
  return {kStableOffsetFetch, [group = std::move(group)](Writer& out) {
            out.string(group);
            out.null_array();
            out.boolean(true);
          }};
}

Request fetch_groups_offsets(std::vector<std::string> groups, bool stable) {
  return {kBatchedOffsetFetch, [groups = std::move(groups), stable](Writer& out) {
            out.structs(groups, [&](const std::string& group) {
              out.string(group);
              out.null_array();
            });
            out.boolean(stable);
          }};
}

std::map<std::string, Result<CommittedOffsets>> read_groups_offsets(Reader& in) {
  skip_throttle_time(in);
  std::map<std::string, Result<CommittedOffsets>> results;
  in.structs([&] {
    const std::string group = in.string();
    results[group] = read_offsets_of_group(in);
  });
  return results;
}

}  // namespace weir::kafka::wire
