#include "connectors/balancer/execution/execution.h"

#include <fmt/format.h>

namespace weir::balancer {

BrokerList brokers_with_rates_left(const Execution& execution) {
  BrokerSet held;
  for (const auto& [key, rate] : execution.state.throttles.rates) held.insert(key.first);
  BrokerList brokers = execution.progress.throttles_left;
  erase_if(brokers, [&](BrokerId id) { return !held.contains(id); });
  return brokers;
}

std::string describe(const BrokerRate& rate) {
  const bool sends = rate.side.direction == CopyDirection::kSend;
  const auto writes = static_cast<double>(rate.writes);
  return fmt::format("broker {} {} {}/s{}", rate.side.broker, sends ? "sends" : "receives",
                     format_size(static_cast<double>(rate.total()) - writes),
                     writes > 0 ? fmt::format(" plus {}/s of writes", format_size(writes)) : "");
}

std::string describe_throttle(std::int64_t throttle, bool automatic) {
  return fmt::format("{}{}/s", automatic ? "auto, up to " : "",
                     format_size(static_cast<double>(throttle)));
}

std::string describe(const ExecutionPlan& plan, const EntryOutcome& outcome) {
  const ExecutionEntry& entry = plan.entries.at(outcome.entry);
  std::string text = fmt::format("{}-{} ", entry.partition.topic, entry.partition.index);
  if (outcome.kind == EntryOutcome::Kind::kDone) return text + "is done";
  if (outcome.left == entry.to) {
    text += "has its new list";
  } else if (!outcome.left.empty() && outcome.left != entry.from) {
    text += fmt::format("was left at [{}]", fmt::join(outcome.left, ","));
  } else {
    text += outcome.kind == EntryOutcome::Kind::kSkipped ? "was skipped" : "was cancelled";
  }
  if (outcome.why.empty()) return text;
  return text + (outcome.left == entry.to ? ", but " : ": ") + outcome.why;
}

}  // namespace weir::balancer
