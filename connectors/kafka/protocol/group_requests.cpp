#include "connectors/kafka/protocol/group_requests.h"

#include "connectors/kafka/protocol/fields.h"
#include "connectors/kafka/records/fields.h"

namespace weir::kafka::wire {
namespace {

// Name, key, oldest, newest, flexible from.
constexpr Api kOffsetFetch{"OffsetFetch", 9, 5, 5, 6};
constexpr Api kBatchedOffsetFetch{"OffsetFetch", 9, 8, 8, 6};
constexpr Api kDescribeMembers{"DescribeGroups", 15, 1, 2, 5};
constexpr Api kListGroups{"ListGroups", 16, 1, 2, 3};

// A member writes these bytes itself, so they may be anything.
void read_subscription(std::string_view bytes, std::set<std::string>& topics) {
  try {
    FieldReader in(bytes);
    in.fixed<std::int16_t>();  // Its version.
    for (auto left = in.fixed<std::int32_t>(); left > 0; --left) {
      topics.emplace(in.take(in.fixed<std::int16_t>()));
    }
  } catch (const BadBatch&) {
    return;
  }
}

Result<CommittedOffsets> read_offsets_of_group(Reader& in) {
  Result<CommittedOffsets> result;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      CommittedOffset committed{in.int64()};
      in.int32();  // The leader epoch.
      committed.metadata = in.string();
      if (read_code(in).ok() && committed.offset >= 0) {
        result.value[{topic, index}] = std::move(committed);
      }
    });
  });
  result.status = read_code(in);
  return result;
}

}  // namespace

Request list_groups() {
  return {kListGroups, [](Writer&) {}};
}

Result<std::vector<std::string>> read_consumer_groups(Reader& in) {
  skip_throttle_time(in);
  Result<std::vector<std::string>> result{read_code(in)};
  in.structs([&] {
    std::string group = in.string();
    if (in.string() == "consumer") result.value.push_back(std::move(group));
  });
  return result;
}

Request describe_groups(std::vector<std::string> groups) {
  return {kDescribeMembers, [groups = std::move(groups)](Writer& out) { out.strings(groups); }};
}

std::map<std::string, Result<GroupSurvey>> read_group_surveys(Reader& in) {
  skip_throttle_time(in);
  std::map<std::string, Result<GroupSurvey>> surveys;
  in.structs([&] {
    const Status status = read_code(in);
    Result<GroupSurvey>& survey = surveys[in.string()] = {status};
    for (int field = 0; field < 3; ++field) in.string();  // State, protocol type and protocol.
    in.structs([&] {
      in.string();  // The member's id.
      survey.value.client_ids.push_back(in.string());
      in.string();  // Its host.
      read_subscription(in.bytes(), survey.value.topics);
      in.bytes();  // Its assignment.
    });
  });
  return surveys;
}

Request fetch_group_offsets(std::string group) {
  return {kOffsetFetch, [group = std::move(group)](Writer& out) {
            out.string(group);
            out.null_array();
          }};
}

Result<CommittedOffsets> read_group_offsets(Reader& in) {
  skip_throttle_time(in);
  return read_offsets_of_group(in);
}

Request fetch_groups_offsets(std::vector<std::string> groups) {
  return {kBatchedOffsetFetch, [groups = std::move(groups)](Writer& out) {
            out.structs(groups, [&](const std::string& group) {
              out.string(group);
              out.null_array();
            });
            out.boolean(false);  // No wait for open transactions.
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
