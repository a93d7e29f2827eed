#include "connectors/kafka/failover/group_sync.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/base/commit_metadata.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

Placement place_offset(const Copies& copies, const GroupRound& round, const TopicPartition& source,
                       std::int64_t offset) {
  const auto found = copies.partitions.find(source);
  if (found == copies.partitions.end()) {
    return {.behind = !round.last, .reason = copies.why_missing(source)};
  }
  const PartitionCopy& copy = found->second;
  if (copy.map().shared) {
    return {.reason = fmt::format(
                "other clients write to {} too, and a translated offset would skip their records",
                copy.destination().name())};
  }
  const std::optional<Translation> translated = copy.to_destination(offset);
  if (!translated) return {.reason = copy.why_untranslatable(offset)};
  Placement placed{copy.destination(), translated->offset};
  if (!translated->ahead) return placed;
  const auto position = round.positions.find(source);
  placed.behind = offset > copy.resume_offset() &&
                  (position == round.positions.end() || offset > position->second);
  if (placed.behind) {
    placed.reason = fmt::format("it has read further in {} than the copy goes", source.name());
  }
  return placed;
}

struct KnownGroup {
  FollowedGroup group;
  std::optional<Stored> stored;
  std::string error;  // Why the source's offsets could not be read.
};

std::map<std::string, KnownGroup> known_groups(const CopiedStream& copied,
                                               const PersistedMap& store,
                                               const GroupViews* source) {
  const GroupSelector selector(copied.stream);
  std::map<std::string, KnownGroup> known;
  for (auto& [key, stored] : store.scan(copied.keys.groups)) {
    const std::string id = key.substr(copied.keys.groups.size());
    if (!selector.selects(id)) continue;
    KnownGroup& each = known[id] = {decode_followed_group(stored.value), std::move(stored)};
    if (source != nullptr && !source->contains(id)) each.group.source.clear();
  }
  if (source == nullptr) return known;
  for (const auto& [id, view] : *source) {
    known[id].error = view.error;
    if (view.error.empty()) known[id].group.source = view.offsets;
  }
  return known;
}

// A group that has left the source is remembered while the destination has weir's offsets for it.
bool is_forgotten(const CopiedStream& copied, const FollowedGroup& group, const GroupView& there) {
  return group.source.empty() && there.error.empty() &&
         std::ranges::none_of(group.written, [&](const auto& entry) {
           return there.offsets.contains(
               {copied.plan.destination_of(entry.first.topic), entry.first.index});
         });
}

// Returns the revision of each group that the store now has as decided.
std::map<std::string, Revision> store_decisions(const CopiedStream& copied, PersistedMap& store,
                                                const std::map<std::string, KnownGroup>& known,
                                                const GroupViews& there,
                                                GroupDecisions& decisions) {
  std::map<std::string, Revision> revisions;
  std::vector<Write> writes;
  for (auto& [id, decision] : decisions) {
    const std::optional<Stored>& stored = known.at(id).stored;
    const Revision revision = stored ? stored->revision : kAbsent;
    if (known.at(id).error.empty() && is_forgotten(copied, decision.group, there.at(id))) {
      writes.push_back({copied.keys.groups + id, std::nullopt, revision});
    } else if (stored && stored->value == encode(decision.group)) {
      revisions[id] = revision;
    } else {
      decision.group.changed_ms = system_clock().epoch_ms();
      writes.push_back({copied.keys.groups + id, encode(decision.group), revision});
    }
  }
  if (writes.empty()) return revisions;
  const std::vector<WriteResult> results = store.put_all(writes);
  for (std::size_t at = 0; at < writes.size(); ++at) {
    if (results[at].outcome == WriteOutcome::kUnknown) throw RetriableError(results[at].cause);
    if (results[at].outcome == WriteOutcome::kLost) continue;
    revisions[writes[at].key.substr(copied.keys.groups.size())] = results[at].revision;
  }
  return revisions;
}

bool is_promoted_now(const PersistedMap& store, const Copies& copies) {
  if (copies.partitions.empty()) return false;
  const std::optional<Stored> stored = store.get(copies.partitions.begin()->second.name().key());
  return stored && decode_copy_map(stored->value).promoted;
}

// Nothing if the last round lost a race for some group.
std::optional<GroupDecisions> try_round(const CopiedStream& copied, PersistedMap& store,
                                        const Copies& copies, GroupClient& destination,
                                        const GroupRound& round) {
  const std::map<std::string, KnownGroup> known = known_groups(copied, store, round.source);
  GroupDecisions decisions;
  // A promotion that this misses has yet to write the groups, so its writes win or come later.
  if (known.empty() || (!round.last && is_promoted_now(store, copies))) return decisions;
  GroupClient::Wanted wanted;
  for (const auto& entry : known) wanted.named.insert(entry.first);
  const GroupViews there = destination.read(wanted);
  const Place place = std::bind_front(place_offset, std::cref(copies), std::cref(round));
  for (const auto& [id, each] : known) {
    GroupView view = there.at(id);
    if (!each.error.empty()) view.error = each.error;
    decisions[id] = decide_group(each.group, view, place);
  }
  if (round.dry_run) return decisions;

  const auto revisions = store_decisions(copied, store, known, there, decisions);
  if (round.last && revisions.size() < decisions.size()) return std::nullopt;
  std::map<std::string, CommittedOffsets> commits;
  for (const auto& [id, decision] : decisions) {
    // The last commit also restarts the time after which Kafka drops the offsets.
    const bool due = decision.differs || (round.last && !decision.offsets.empty());
    if (due && revisions.contains(id)) commits[id] = decision.offsets;
  }
  bool overtaken = false;
  const auto failures = destination.commit(commits, [&](const std::string& id) {
    const std::optional<Stored> stored = store.get(copied.keys.groups + id);
    const bool own = stored && stored->revision == revisions.at(id);
    overtaken |= !own;
    return own;
  });
  if (round.last && overtaken) return std::nullopt;
  for (const auto& entry : commits) {
    const std::string& id = entry.first;
    GroupDecision& decision = decisions.at(id);
    const auto failure = failures.find(id);
    const bool active = failure != failures.end() && failure->second.active;
    const std::string refusal = failure == failures.end() || active ? "" : failure->second.cause;
    if (!active && refusal == decision.group.refusal) continue;
    decision.group.refusal = refusal;
    decision = decide_group(decision.group, {active, there.at(id).offsets}, place);
    (void)store.put(copied.keys.groups + id, encode(decision.group), revisions.at(id));
  }
  return decisions;
}

}  // namespace

bool keep_copied_offsets(const CopiedStream& copied, GroupView& view) {
  std::erase_if(view.offsets, [&](const auto& entry) {
    return !copied.topics.selects(entry.first.topic) || is_weir_commit(entry.second.metadata);
  });
  return !view.offsets.empty();
}

GroupViews read_source_groups(const CopiedStream& copied, const PersistedMap& store,
                              GroupClient& source, bool stable) {
  const GroupSelector selector(copied.stream);
  if (!selector.is_set()) return {};
  GroupClient::Wanted wanted{
      .listed =
          [&](const std::string& id) { return id != copied.group_id && selector.selects(id); },
      .stable = stable};
  for (const auto& entry : stored_groups(copied, store)) wanted.named.insert(entry.first);
  GroupViews views;
  for (auto& [id, view] : source.read(wanted)) {
    if (keep_copied_offsets(copied, view) || !view.error.empty()) views[id] = std::move(view);
  }
  return views;
}

GroupDecisions sync_groups(const CopiedStream& copied, PersistedMap& store, const Copies& copies,
                           GroupClient& destination, const GroupRound& round) {
  constexpr int kMostTries = 10;
  for (int tries = 0; tries < kMostTries; ++tries) {
    std::optional<GroupDecisions> decisions = try_round(copied, store, copies, destination, round);
    if (!decisions) continue;
    std::erase_if(*decisions, [](const auto& entry) {
      return entry.second.group.source.empty() && !entry.second.faulty;
    });
    return std::move(*decisions);
  }
  throw RetriableError("another weir keeps changing the groups' offsets. Try again.");
}

std::map<std::string, FollowedGroup> stored_groups(const CopiedStream& copied,
                                                   const PersistedMap& store) {
  std::map<std::string, FollowedGroup> groups;
  for (auto& [id, known] : known_groups(copied, store, nullptr)) {
    if (!known.group.source.empty() || known.group.state == GroupState::kLeftAlone) {
      groups[id] = std::move(known.group);
    }
  }
  return groups;
}

void adopt_offsets(const CopiedStream& copied, PersistedMap& store, const std::string& group,
                   const Offsets& offsets) {
  update(store, copied.keys.groups + group, [&](const std::optional<std::string>& stored) {
    FollowedGroup followed = stored ? decode_followed_group(*stored) : FollowedGroup{};
    for (const auto& [partition, offset] : offsets) followed.written[partition] = {offset};
    return encode(followed);
  });
}

Offsets positions_of(const SeenEnds& ends) {
  Offsets positions;
  for (const auto& [partition, seen] : ends) positions[partition] = seen.position;
  return positions;
}

}  // namespace weir::kafka
