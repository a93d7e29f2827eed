#include "framework/host/life_cycle.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "framework/host/host_keys.h"
#include "weir/errors.h"
#include "weir/route.h"

namespace weir {
namespace {

using enum DatastreamStatus;

constexpr std::array<std::string_view, 6> kStatusNames{"INITIALIZING", "READY",   "PAUSED",
                                                       "STOPPING",     "STOPPED", "DELETING"};

}  // namespace

std::string_view status_name(DatastreamStatus status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

DatastreamStatus parse_status(std::string_view name) {
  const auto* found = std::find(kStatusNames.begin(), kStatusNames.end(), name);
  if (found == kStatusNames.end()) {
    throw InputError(fmt::format("Status must be one of {}.", fmt::join(kStatusNames, ", ")));
  }
  return static_cast<DatastreamStatus>(found - kStatusNames.begin());
}

void require_status(const Datastream& stream, std::string_view action,
                    std::initializer_list<DatastreamStatus> allowed) {
  std::vector<std::string_view> names;
  for (const DatastreamStatus status : allowed) {
    if (status == stream.status) return;
    names.push_back(status_name(status));
  }
  throw HttpError(405,
                  fmt::format("The datastream '{}' is {}, and {} needs it to be {}.", stream.name,
                              status_name(stream.status), action, fmt::join(names, " or ")));
}

DatastreamStatus after(Transition transition, const StreamRecord& record) {
  const Datastream& stream = record.stream;
  switch (transition) {
    case Transition::kPause:
      require_status(stream, "pause", {kReady});
      return kPaused;
    case Transition::kForcePause:
      require_status(stream, "pause", {kReady, kInitializing});
      return kPaused;
    case Transition::kResume:
      require_status(stream, "resume", {kPaused, kStopped});
      return record.prepared ? kReady : kInitializing;
    case Transition::kStop:
    case Transition::kForceStop:
      if (stream.status == kStopped) return kStopped;
      require_status(stream, "stop", {kReady, kPaused, kStopping});
      return transition == Transition::kForceStop && stream.status == kStopping ? kStopped
                                                                                : kStopping;
    case Transition::kDelete:
      break;
  }
  return kDeleting;
}

std::optional<Millis> time_to_live(const Datastream& stream, std::int64_t now_ms) {
  if (!stream.metadata.contains(kTimeToLiveKey.name)) return std::nullopt;
  const Settings metadata(stream.metadata);
  const Millis life = metadata.duration(kTimeToLiveKey);
  if (life <= Millis{0}) return std::nullopt;
  return life - std::clamp(Millis{now_ms - metadata.integer(kCreatedKey)}, Millis{0}, life);
}

}  // namespace weir
