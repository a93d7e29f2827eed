#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>

#include "weir/datastream.h"
#include "weir/units.h"

namespace weir {

[[nodiscard]] std::string_view status_name(DatastreamStatus status);  // "READY"
[[nodiscard]] DatastreamStatus parse_status(std::string_view name);   // Throws InputError.

// One version of a datastream, which threads share instead of copying it.
using SharedStream = std::shared_ptr<const Datastream>;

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

// What is left of its `system.ttl.ms`, down to zero. Nothing if it has none.
[[nodiscard]] std::optional<Millis> time_to_live(const Datastream& stream, std::int64_t now_ms);

}  // namespace weir
