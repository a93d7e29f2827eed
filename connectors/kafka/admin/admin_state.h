#pragma once

#include "connectors/kafka/net/session.h"

// What the files that implement Admin share.
namespace weir::kafka {

struct Admin::State : wire::Session {
  using Session::Session;
};

namespace wire {

inline Deadline after(Millis patience) { return std::chrono::steady_clock::now() + patience; }

inline Purpose on_topic(const std::string& verb, const std::string& topic,
                        std::string_view operation) {
  return {verb + " topic " + topic, operation, AclResource::kTopic, topic};
}

inline Versions offered_versions(Session& session) {
  auto result = session.ask_any(api_versions()).read(read_api_versions);
  session.check(result.status, {"list the requests that the broker takes", "Describe"});
  return std::move(result.value);
}

inline PartitionsByTopic by_topic(const std::vector<TopicPartition>& partitions) {
  PartitionsByTopic topics;
  for (const auto& [topic, index] : partitions) topics[topic].push_back(index);
  return topics;
}

}  // namespace wire
}  // namespace weir::kafka
