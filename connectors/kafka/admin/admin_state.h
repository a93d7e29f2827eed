#pragma once

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/admin/new_topic.h"
#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/protocol/fields.h"

// What the files that implement Admin share.
namespace weir::kafka {

struct Admin::State : wire::Session {
  using Session::Session;
  wire::SettingsMemory refused_settings;
};

namespace wire {

inline Instant after(Millis timeout) { return std::chrono::steady_clock::now() + timeout; }

inline Purpose on_topic(const std::string& verb, const std::string& topic,
                        std::string_view operation) {
  return {verb + " topic " + topic, operation, AclResource::kTopic, topic};
}

inline Versions offered_versions(Session& session) {
  auto result = session.ask_any(api_versions()).read(read_api_versions);
  session.check(result.status, {"list the requests that the broker takes", "Describe"});
  return std::move(result.value);
}

}  // namespace wire
}  // namespace weir::kafka
