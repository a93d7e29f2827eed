#include "connectors/kafka/failover/group_rules.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr std::size_t kMostUnconfirmed = 8;

// A commit whose outcome was unknown may still arrive, so it counts until a later one is seen.
void note_written(std::vector<std::int64_t>& written, std::optional<std::int64_t> found,
                  std::int64_t next) {
  if (found && (found == next || (!written.empty() && found == written.back()))) written = {*found};
  std::erase(written, next);
  written.push_back(next);
  if (written.size() > kMostUnconfirmed) {
    written.erase(written.begin() + (written.front() == found ? 1 : 0));
  }
}

GroupDecision untouched(FollowedGroup group, GroupState state, std::string reason, bool faulty) {
  group.state = state;
  group.reason = std::move(reason);
  return {.group = std::move(group), .faulty = faulty};
}

// Its members may read other topics there, or may have started before the source's had stopped.
std::optional<TopicPartition> find_unplaced(const FollowedGroup& group,
                                            const GroupView& destination, const Place& place) {
  for (const auto& [partition, committed] : group.source) {
    const Placement placed = place(partition, committed.offset);
    if (!placed.offset) continue;
    const auto there = destination.offsets.find(placed.partition);
    if (there == destination.offsets.end()) return placed.partition;
    const std::int64_t found = there->second.offset;
    const auto written = group.written.find(partition);
    if (found != placed.offset && written != group.written.end() &&
        std::ranges::count(written->second, found) > 0) {
      return placed.partition;
    }
  }
  return std::nullopt;
}

}  // namespace

GroupDecision decide_group(FollowedGroup group, const GroupView& destination, const Place& place) {
  using enum GroupState;
  if (destination.active) {
    GroupDecision decision = untouched(group, kActive, "it has members at the destination", false);
    decision.unplaced = find_unplaced(group, destination, place);
    return decision;
  }
  if (!destination.error.empty()) {
    return untouched(std::move(group), kLeftAlone, destination.error, true);
  }
  GroupDecision decision = untouched(group, kCurrent, "", false);
  const auto worsen = [&](GroupState state, const std::string& reason) {
    if (state <= decision.group.state) return;
    decision.group.state = state;
    decision.group.reason = reason;
  };
  for (const auto& [partition, committed] : group.source) {
    const Placement placed = place(partition, committed.offset);
    if (placed.behind) worsen(kBehind, placed.reason);
    if (!placed.offset) {
      if (!placed.behind) worsen(kLeftAlone, placed.reason);
      continue;
    }
    const auto there = destination.offsets.find(placed.partition);
    std::optional<std::int64_t> found;
    if (there != destination.offsets.end()) found = there->second.offset;
    std::vector<std::int64_t>& written = decision.group.written[partition];
    if (found && found != placed.offset && std::ranges::count(written, *found) == 0) {
      return untouched(group, kLeftAlone,
                       fmt::format("the destination has offset {} for it on {}, which weir did not "
                                   "write. If it has not moved there, delete the group there",
                                   *found, placed.partition.name()),
                       false);
    }
    note_written(written, found, *placed.offset);
    const CommittedOffset wanted{*placed.offset, committed.metadata};
    decision.offsets[placed.partition] = wanted;
    decision.differs |= !found || there->second != wanted;
  }
  if (!decision.differs) decision.group.refusal.clear();
  if (!decision.group.refusal.empty()) worsen(kLeftAlone, decision.group.refusal);
  decision.faulty = decision.group.state == kLeftAlone;
  return decision;
}

}  // namespace weir::kafka
