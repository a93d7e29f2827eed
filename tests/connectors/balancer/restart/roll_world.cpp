#include "tests/connectors/balancer/restart/roll_world.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "weir/errors.h"

namespace weir::balancer::rolled {

World::World(std::uint64_t seed, const std::vector<std::string>& racks, int voters, bool rack_aware)
    : random_(seed) {
  std::vector<BrokerId> ids;
  for (int id = 1; const std::string& rack : racks) {
    ids.push_back(BrokerId{id});
    nodes[ids.back()] = {.rack = rack, .voter = id++ < voters};
  }
  nodes[active] = {.broker = false, .voter = true};
  for (std::size_t count = 0; count < 2 * racks.size(); ++count) {
    std::ranges::shuffle(ids, random_);
    Shard& shard = shards.emplace_back();
    std::set<std::string> used;
    for (const BrokerId id : ids) {
      if (shard.replicas.size() < 3 && (used.insert(nodes[id].rack).second || !rack_aware)) {
        shard.replicas.push_back(id);
      }
    }
    shard.leader = shard.replicas[chance(0.3) ? below(3) : 0];
  }
}

bool World::chance(double share) { return static_cast<double>(below(10'000)) < share * 10'000; }

std::int64_t World::below(std::int64_t limit) {
  return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(limit));
}

Roll World::new_roll(const RollSettings& settings, bool with_controller) const {
  Roll roll{.id = "roll", .updated_at_ms = now_ms_, .settings = settings};
  for (const auto& [id, node] : nodes) {
    if (!node.broker && !with_controller) continue;
    roll.nodes.push_back({.id = id, .broker = node.broker, .voter = node.voter, .rack = node.rack});
  }
  return roll;
}

bool World::in_sync(BrokerId id) const {
  return nodes.at(id).up && now_ms_ >= nodes.at(id).in_sync_at;
}

void World::pass(Millis time) {
  for (const std::int64_t end = now_ms_ + time.count(); now_ms_ < end;) {
    history_[now_ms_] = shards;
    history_.erase(history_.begin(), history_.lower_bound(now_ms_ - faults.stale_ms));
    now_ms_ = std::min(end, now_ms_ + 1'000);
    tick();
  }
}

void World::tick() {
  while (!late_.empty() && late_.begin()->first <= now_ms_) late_.extract(late_.begin()).mapped()();
  for (auto& [id, node] : nodes) {
    if (node.stops_at >= 0 && node.stops_at <= now_ms_) stop_node(id);
    if (node.starts_at >= 0 && node.starts_at <= now_ms_) {
      node.starts_at = -1;
      node.up = true;
      node.in_sync_at = std::max(node.in_sync_at, now_ms_ + below(8'000));
      ++node.restarts;
    }
    std::erase_if(node.sessions, [&](const auto& session) {
      return faults.evicts && now_ms_ - session.second > 120'000;
    });
  }
}

void World::stop_node(BrokerId id) {
  Node& node = nodes.at(id);
  node.stops_at = -1;
  node.up = false;
  node.sessions.clear();
  for (Shard& shard : shards) {
    if (shard.leader != id) continue;
    const auto next =
        std::ranges::find_if(shard.replicas, [&](auto each) { return in_sync(each); });
    if (next != shard.replicas.end()) shard.leader = *next;
  }
  if (id != active) return;
  ++epoch_;
  for (const auto& [other, each] : nodes) {
    if (each.voter && each.up) active = other;
  }
}

void World::count_call() {
  if (calls++ == faults.crash_at) throw Crash{};
}

void World::ask() {
  count_call();
  if (chance(faults.lost)) throw RetriableError("no answer.");
}

bool World::send(const std::function<void()>& effect) {
  const bool lost = chance(faults.lost);
  count_call();
  if (calls == faults.crash_at && chance(0.5)) {  // It is on its way as the process ends.
    late_.emplace(now_ms_ + below(9'000), effect);
  } else if (!lost) {
    effect();
  } else if (chance(0.7)) {
    late_.emplace(now_ms_ + below(9'000), effect);
  }
  count_call();
  return !lost;
}

StopFacts World::facts() {
  ask();
  StopFacts facts{.controllers = {.kind = Controllers::Kind::kKRaft, .active = active}};
  for (const auto& [id, node] : nodes) {
    if (node.voter) facts.controllers.voters.insert(id);
    if (node.voter && node.up) facts.controllers.caught_up.insert(id);
    if (!node.broker) continue;
    facts.snapshot.brokers.push_back({.id = id, .rack = node.rack, .alive = node.up});
    if (node.up) facts.snapshot.brokers.back().log_dirs = {{"/data"}};
  }
  const auto past = history_.lower_bound(now_ms_ - faults.stale_ms);
  Topic topic{.name = "t", .min_isr = kMinIsr};
  for (const Shard& shard : past == history_.end() ? shards : past->second) {
    BrokerList isr = shard.replicas;
    erase_if(isr, [&](BrokerId id) { return !in_sync(id); });
    const auto index = static_cast<std::int32_t>(topic.partitions.size());
    topic.partitions.push_back({index, shard.leader, shard.replicas, isr});
  }
  facts.snapshot.topics = {topic};
  return facts;
}

std::optional<std::int32_t> World::open_session(Node& node) {
  if (faults.no_sessions || !node.broker) return std::nullopt;
  node.sessions[++last_session_] = now_ms_;
  return last_session_;
}

std::map<BrokerId, Sighting> World::sight(const std::vector<RollNode>& asked,
                                          const BrokerSet& renew) {
  using Kind = Sighting::Kind;
  ask();
  std::map<BrokerId, Sighting> seen;
  for (const RollNode& each : asked) {
    Node& node = nodes.at(each.id);
    if (!node.up || chance(faults.lost)) {
      seen[each.id] = {node.up ? Kind::kSilent : Kind::kAway};
    } else if (!each.token) {
      seen[each.id] = {Kind::kUp};
    } else if (node.broker ? !node.sessions.contains(*each.token) : *each.token != epoch_) {
      seen[each.id] = {Kind::kLost};
    } else {
      seen[each.id] = {Kind::kSame, renew.contains(each.id) ? open_session(node) : std::nullopt};
    }
  }
  return seen;
}

void World::prepare(const std::vector<RollNode*>& starting) {
  ask();
  for (RollNode* each : starting) {
    Node& node = nodes.at(each->id);
    each->left = !node.up;
    if (node.up) each->token = open_session(node);
    if (!node.broker && each->id == active) each->token = epoch_;
  }
}

std::vector<Reply> World::reassign(const std::vector<ReplicaChange>& changes) {
  for (const ReplicaChange& change : changes) {
    if (!std::ranges::is_permutation(change.replicas, shards.at(change.partition.index).replicas)) {
      breaches.emplace_back("a list gained or lost a replica");
    }
  }
  const bool answered = send([this, changes] {
    for (const ReplicaChange& each : changes) shards[each.partition.index].replicas = each.replicas;
  });
  return {changes.size(), Reply{answered ? Reply::Kind::kDone : Reply::Kind::kUnknown}};
}

std::vector<Reply> World::elect_preferred(const std::vector<PartitionName>& partitions) {
  const bool answered = send([this, partitions] {
    for (const PartitionName& name : partitions) {
      Shard& shard = shards[name.index];
      if (in_sync(shard.replicas.front())) shard.leader = shard.replicas.front();
    }
  });
  std::vector<Reply> replies;
  for (const PartitionName& name : partitions) {
    const Shard& shard = shards[name.index];
    replies.push_back({!answered                                ? Reply::Kind::kUnknown
                       : shard.leader == shard.replicas.front() ? Reply::Kind::kDone
                                                                : Reply::Kind::kNotNow});
  }
  return replies;
}

// A write that comes late loses to any that the map has taken since.
WriteResult World::put(std::string_view key, std::optional<std::string_view> value,
                       Revision expected) {
  const auto result = std::make_shared<WriteResult>();
  const bool answered = send([=, this, name = std::string(key), text = std::string(value.value())] {
    *result = map_->put(name, text, expected);
  });
  return answered ? *result : WriteResult{.cause = "no answer."};
}

// Those with a command that is about to stop them count as gone.
void World::check_start(BrokerId id) {
  const auto breach = [&](std::string_view what) {
    breaches.push_back(fmt::format("the command for {} started, and {}", id, what));
  };
  const auto stays = [&](BrokerId other) {
    return !batches.back().contains(other) && in_sync(other) && nodes.at(other).stops_at < 0;
  };
  const Node& node = nodes.at(id);
  if (node.commands > 0 && !rerun_allowed) breach("had run before");
  if (!node.up) return;
  for (const Shard& shard : shards) {
    if (std::ranges::count(shard.replicas, id) == 0) continue;
    if (std::ranges::count_if(shard.replicas, stays) < kMinIsr) breach("too few stay in sync");
    const bool exact = faults.stale_ms == 0 && faults.lost == 0 && faults.crash_at < 0;
    if (exact && (shard.leader == id || shard.replicas.front() == id)) breach("it still leads");
  }
  if (!node.voter) return;
  int voters = 0;
  int left = 0;
  for (const auto& [other, each] : nodes) {
    voters += each.voter;
    left += each.voter && each.up && other != id;
  }
  if (2 * left <= voters || batches.back().size() > 1) breach("the quorum is at risk");
}

void World::start(const RollNode& started, Millis timeout) {
  count_call();
  if (std::exchange(started_at_, now_ms_) != now_ms_) batches.emplace_back();
  batches.back().insert(started.id);
  check_start(started.id);
  Node& node = nodes.at(started.id);
  ++node.commands;
  const Effect effect = node.effects.empty() ? Effect::kRestart : node.effects.front();
  if (!node.effects.empty()) node.effects.pop_front();

  Command& command = commands_[started.id] = {.ends_at = now_ms_ + below(1'000)};
  if (effect == Effect::kRestart || effect == Effect::kRestartLater) {
    node.stops_at = now_ms_ + 1'000 + below(5'000);
    node.starts_at = node.stops_at + 3'000 + below(20'000);
    if (effect == Effect::kRestart) command.ends_at = node.starts_at;
  } else if (effect == Effect::kRestartAtOnce) {
    node.stops_at = node.starts_at = now_ms_ + 1;
  } else if (effect == Effect::kHang) {
    command = {now_ms_ + timeout.count(), "hung"};
  } else if (effect != Effect::kNothing) {
    command.failure = "ended with status 1";
    if (effect == Effect::kStopAndFail) node.stops_at = now_ms_;
  }
  count_call();
}

std::map<BrokerId, CommandStatus> World::poll() {
  std::map<BrokerId, CommandStatus> statuses;
  for (const auto& [id, command] : commands_) {
    statuses[id] =
        now_ms_ >= command.ends_at ? CommandStatus{true, command.failure} : CommandStatus{};
  }
  return statuses;
}

void World::end_process() { commands_.clear(); }

}  // namespace weir::balancer::rolled
