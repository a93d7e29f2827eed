#include "connectors/balancer/metrics/epoch_fence.h"

#include <algorithm>

#include "config/text.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kMostWriters = 64;

// An epoch that falls silent stops fencing, so that one wrong header cannot end a stream.
constexpr std::int64_t kLapseMs = 15 * 60'000;

}  // namespace

bool EpochFence::admits(const Record& record) {
  std::optional<std::int64_t> epoch;
  std::string_view name;
  for (const Header& header : record.headers) {
    if (header.name == kEpochHeader) epoch = to_integer(header.value.value_or(""));
    if (header.name == kWriterHeader) name = header.value.value_or("");
  }
  const std::int64_t time_ms = record.timestamp_ms;
  if (!epoch || time_ms < 0) return true;

  const auto writer = std::ranges::find(writers_, name, &Writer::name);
  if (writer == writers_.end()) {
    if (writers_.size() == kMostWriters) {
      writers_.erase(std::ranges::min_element(writers_, {}, &Writer::last_ms));
    }
    writers_.push_back({std::string(name), *epoch, time_ms, time_ms});
  } else if (*epoch == writer->epoch) {
    writer->first_ms = std::min(writer->first_ms, time_ms);
    writer->last_ms = std::max(writer->last_ms, time_ms);
  } else if (time_ms < writer->first_ms) {
    return true;
  } else if (*epoch > writer->epoch || time_ms - writer->last_ms > kLapseMs ||
             writer->goes_on_alone(*epoch, time_ms)) {
    *writer = {std::string(name), *epoch, time_ms, time_ms};
  } else {
    if (time_ms > writer->last_ms) writer->dropped = {*epoch, time_ms};
    return false;
  }
  return true;
}

}  // namespace weir::balancer
