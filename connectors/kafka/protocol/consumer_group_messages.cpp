#include <utility>

#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka::wire {
namespace {

constexpr Api kConsumerGroupDescribe{"ConsumerGroupDescribe", 69, 0, 0, 0};

MemberDescription read_member(Reader& in) {
  MemberDescription member{.member_id = in.string()};
  in.string();  // The instance id.
  in.string();  // The rack.
  in.int32();   // The epoch.
  member.client_id = in.string();
  member.host = in.string();
  for (std::size_t left = in.array_size(); left > 0; --left) member.topics.push_back(in.string());
  if (!in.string().empty()) member.topics.clear();  // A pattern may match any others.
  const auto skip_assignment = [&] {
    in.structs([&] {
      in.take(kUuidBytes);
      in.string();
      in.int32s();
    });
  };
  in.nested(skip_assignment);  // The current one.
  in.nested(skip_assignment);  // The target.
  return member;
}

}  // namespace

Request describe_consumer_group(std::string group) {
  return {kConsumerGroupDescribe, [group = std::move(group)](Writer& out) {
            out.strings({group});
            out.boolean(false);  // No authorized operations.
          }};
}

Result<std::vector<MemberDescription>> read_consumer_group_members(Reader& in) {
  in.int32();  // The throttle time.
  if (in.array_size() != 1) throw MalformedReply("it does not hold the one group asked for");
  Result<std::vector<MemberDescription>> result{
      {.code = static_cast<Code>(in.int16()), .message = in.string()}};
  in.string();  // The id.
  in.string();  // The state.
  in.int32();   // The group's epoch.
  in.int32();   // The assignment's epoch.
  in.string();  // The assignor.
  in.structs([&] { result.value.push_back(read_member(in)); });
  return result;
}

}  // namespace weir::kafka::wire
