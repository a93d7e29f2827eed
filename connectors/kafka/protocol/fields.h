#pragma once

#include <algorithm>
#include <limits>

#include "connectors/kafka/protocol/messages.h"

// Fields that several messages share.
namespace weir::kafka::wire {

inline void skip_throttle_time(Reader& in) { in.int32(); }

inline Status read_code(Reader& in) { return {.code = static_cast<Code>(in.int16())}; }

inline Status read_status(Reader& in) {
  Status status = read_code(in);
  status.message = in.string();
  return status;
}

// Enters an array that answers a request about one thing. What follows it is never needed.
inline void enter_only_result(Reader& in) {
  if (in.array_size() != 1) throw MalformedReply("it does not hold the one result asked for");
}

// As Kafka's tools print it.
inline std::string read_topic_id(Reader& in) {
  const std::string_view bytes = in.take(kUuidBytes);
  if (bytes.find_first_not_of('\0') == std::string_view::npos) return "";
  std::string id = to_base64(bytes);
  id.erase(id.find('='));
  std::ranges::replace(id, '+', '-');
  std::ranges::replace(id, '/', '_');
  return id;
}

inline void write_timeout(Writer& out, Millis timeout) {
  out.int32(static_cast<std::int32_t>(
      std::clamp<std::int64_t>(timeout.count(), 1, std::numeric_limits<std::int32_t>::max())));
}

inline void write_int32s(Writer& out, const std::vector<std::int32_t>& values) {
  out.array_size(values.size());
  for (const std::int32_t value : values) out.int32(value);
}

inline PartitionsByTopic by_topic(const std::vector<TopicPartition>& partitions) {
  PartitionsByTopic topics;
  for (const auto& [topic, index] : partitions) topics[topic].push_back(index);
  return topics;
}

inline void write_partitions(Writer& out, const PartitionsByTopic& partitions) {
  out.structs(partitions, [&](const auto& topic) {
    out.string(topic.first);
    write_int32s(out, topic.second);
  });
}

}  // namespace weir::kafka::wire
