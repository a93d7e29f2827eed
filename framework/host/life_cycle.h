#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "weir/datastream.h"

namespace weir {

[[nodiscard]] std::string_view status_name(DatastreamStatus status);  // "READY"
[[nodiscard]] DatastreamStatus parse_status(std::string_view name);   // Throws InputError.

// A datastream as the host keeps it.
struct StreamRecord {
  Datastream stream;
  bool prepared = false;  // Connector::prepare has succeeded. A stream created stopped owes it.
  bool operator==(const StreamRecord&) const = default;
};

enum class Transition { kPause, kForcePause, kResume, kStop, kForceStop, kDelete };

// The status that a user's request leads to. Throws HttpError 405 where it is not allowed.
[[nodiscard]] DatastreamStatus after(Transition transition, const StreamRecord& record);

// Throws HttpError 405 unless the stream has one of these statuses.
void require_status(const Datastream& stream, std::string_view action,
                    std::initializer_list<DatastreamStatus> allowed);

// Whether its `system.ttl.ms` has run out.
[[nodiscard]] bool expired(const Datastream& stream, std::int64_t now_ms);

}  // namespace weir
