#include "connectors/kafka/protocol/quorum_messages.h"

#include <algorithm>
#include <map>

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka::wire {
namespace {

// Version 0 has no times, so a dead voter of an idle quorum would look caught up.
constexpr Api kDescribeQuorum{"DescribeQuorum", 55, 1, 2, 0};

// When each last had all the leader's log, on the leader's clock. Negative for never.
std::map<std::int32_t, std::int64_t> read_caught_up_times(Reader& in) {
  std::map<std::int32_t, std::int64_t> times;
  in.structs([&] {
    const std::int32_t id = in.int32();
    if (in.version() >= 2) in.take(kUuidBytes);
    in.int64();  // The end of its log.
    in.int64();  // Its last fetch.
    times[id] = in.int64();
  });
  return times;
}

Status read_quorum_status(Reader& in) {
  return in.version() >= 2 ? read_status(in) : read_code(in);
}

void read_metadata_partition(Reader& in, Result<Quorum>& result) {
  Quorum& quorum = result.value;
  in.int32();  // The partition.
  result.status = read_quorum_status(in);
  const std::int32_t leader = in.int32();
  if (leader >= 0) quorum.leader = leader;
  quorum.epoch = in.int32();
  in.int64();  // The high watermark.
  const auto times = read_caught_up_times(in);
  read_caught_up_times(in);  // The observers.

  // The leader's own time is that of the reply.
  const auto own = times.find(leader);
  const std::int64_t now = own == times.end() ? -1 : own->second;
  for (const auto& [id, time] : times) {
    QuorumVoter& voter = quorum.voters.emplace_back(QuorumVoter{.id = id});
    if (now >= 0 && time >= 0) voter.behind = Millis{std::max<std::int64_t>(now - time, 0)};
  }
}

}  // namespace

Request describe_quorum() {
  return {kDescribeQuorum, [](Writer& out) {
            out.single([&] {
              out.string("__cluster_metadata");
              out.single([&] { out.int32(0); });
            });
          }};
}

Result<Quorum> read_quorum(Reader& in) {
  Result<Quorum> result{read_quorum_status(in), {.kind = Quorum::Kind::kKRaft}};
  if (!result.status.ok()) return result;
  enter_only_result(in);
  in.string();  // The topic.
  enter_only_result(in);
  read_metadata_partition(in, result);
  if (in.version() < 2) return result;
  in.end_struct();
  in.end_struct();
  in.structs([&] {
    const auto voter = std::ranges::find(result.value.voters, in.int32(), &QuorumVoter::id);
    in.structs([&] {
      in.string();  // The listener's name.
      const std::string host = in.string();
      in.int16();  // The port.
      if (voter != result.value.voters.end() && voter->host.empty()) voter->host = host;
    });
  });
  return result;
}

}  // namespace weir::kafka::wire
