#include "tests/connectors/kafka/simulation/model/group_coordinator.h"

#include <algorithm>

namespace weir::kafka::simulation {
namespace {

void answer_with_error(Exchange& exchange, Error error) {
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    write_error(out, error);
    if (exchange.api.name == "SyncGroup") out.bytes("");
  });
}

}  // namespace

void GroupCoordinator::handle(const ExchangePtr& exchange, Error error) {
  const std::string_view api = exchange->api.name;
  if (api == "JoinGroup") return join(exchange, error);
  if (api == "SyncGroup") return sync(exchange, error);
  if (api == "Heartbeat") return heartbeat(*exchange, error);
  if (api == "LeaveGroup") return leave(*exchange, error);
  if (api == "DescribeGroups") return describe(*exchange, error);
  if (api == "OffsetCommit") return commit(*exchange, error);
  if (api == "OffsetFetch") return fetch_offsets(*exchange, error);
  throw RuleBroken(fmt::format("the simulated brokers do not know {}", api));
}

void GroupCoordinator::reload() {
  for (auto& [id, member] : group_.members) {
    if (member.join) answer_join(*member.join, Error::kNotCoordinator, id);
    answer_sync(member, Error::kNotCoordinator);
  }
  group_ = stored_;
  pending_.clear();
  for (auto& [id, member] : group_.members) {
    member.heard_at = world_.now();
    watch_session(id, world_.now());
  }
}

void GroupCoordinator::join(const ExchangePtr& exchange, Error error) {
  wire::Reader in = exchange->request();
  in.string();
  const Millis session_timeout{in.int32()};
  rebalance_timeout_ = Millis{in.int32()};
  std::string id = in.string();
  in.string();  // The protocol's type.
  std::string subscription;
  in.structs([&] {
    assignor_ = in.string();
    subscription = in.bytes();
  });
  if (error != Error::kNone) return answer_join(*exchange, error, id);
  if (id.empty()) {
    id = fmt::format("member-{}", world_.number(100'000'000, 999'999'999));
    pending_.insert(id);
    world_.after(session_timeout, [this, id] {
      if (pending_.erase(id) > 0) complete_join_if_ready();
    });
    return answer_join(*exchange, Error::kMemberIdRequired, id);
  }
  if (pending_.erase(id) == 0 && !group_.members.contains(id)) {
    return answer_join(*exchange, Error::kUnknownMemberId, "");
  }
  Member& member = group_.members[id];
  member.client_id = exchange->client_id;
  member.session_timeout = session_timeout;
  member.heard_at = world_.now();
  watch_session(id, world_.now());
  const bool same = std::exchange(member.subscription, subscription) == subscription;
  if (same && (group_.state == State::kCompletingRebalance ||
               (group_.state == State::kStable && id != group_.leader))) {
    return answer_join(*exchange, Error::kNone, id);
  }
  member.join = exchange;
  prepare_rebalance();
}

void GroupCoordinator::answer_join(Exchange& exchange, Error error, const std::string& id) const {
  const bool ok = error == Error::kNone;
  world_.trace("group: {} joins generation {}: error {}", id, group_.generation,
               static_cast<int>(error));
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    write_error(out, error);
    out.int32(ok ? group_.generation : -1);
    out.string(ok ? assignor_ : "");
    out.string(ok ? group_.leader : "");
    out.string(id);
    if (!ok || id != group_.leader) return out.array_size(0);
    out.structs(group_.members, [&](const auto& entry) {
      out.string(entry.first);
      out.bytes(entry.second.subscription);
    });
  });
}

void GroupCoordinator::prepare_rebalance() {
  if (std::exchange(group_.state, State::kPreparingRebalance) != State::kPreparingRebalance) {
    for (auto& [id, member] : group_.members) answer_sync(member, Error::kRebalanceInProgress);
    world_.after(rebalance_timeout_, [this, rebalance = ++rebalances_] {
      if (rebalance != rebalances_ || group_.state != State::kPreparingRebalance) return;
      std::erase_if(group_.members, [](const auto& entry) { return !entry.second.join; });
      pending_.clear();
      complete_join_if_ready();
    });
  }
  complete_join_if_ready();
}

void GroupCoordinator::complete_join_if_ready() {
  auto& members = group_.members;
  if (group_.state != State::kPreparingRebalance || !pending_.empty() ||
      std::ranges::any_of(members, [](const auto& entry) { return !entry.second.join; })) {
    return;
  }
  ++group_.generation;
  group_.state = members.empty() ? State::kEmpty : State::kCompletingRebalance;
  if (members.empty()) {
    stored_ = group_;
    return;
  }
  world_.count(members.size() > 1 ? "rebalances of several members" : "rebalances of one member");
  if (!members.contains(group_.leader)) group_.leader = members.begin()->first;
  for (auto& [id, member] : members) {
    member.heard_at = world_.now();
    answer_join(*std::exchange(member.join, nullptr), Error::kNone, id);
  }
}

Error GroupCoordinator::identify(wire::Reader& in, Error error, std::string& id) {
  in.string();
  const std::int32_t generation = in.int32();
  id = in.string();
  if (error != Error::kNone) return error;
  if (generation < 0) throw RuleBroken("a member's request has no generation");
  if (!group_.members.contains(id)) return Error::kUnknownMemberId;
  if (generation != group_.generation) return Error::kIllegalGeneration;
  group_.members[id].heard_at = world_.now();
  return Error::kNone;
}

void GroupCoordinator::sync(const ExchangePtr& exchange, Error error) {
  wire::Reader in = exchange->request();
  std::string id;
  error = identify(in, error, id);
  if (error == Error::kCoordinatorLoading ||
      (error == Error::kNone && group_.state == State::kPreparingRebalance)) {
    error = Error::kRebalanceInProgress;
  }
  if (error != Error::kNone) return answer_with_error(*exchange, error);
  group_.members[id].sync = exchange;
  if (group_.state == State::kCompletingRebalance) {
    if (id != group_.leader) return;
    std::map<std::string, std::string> shares;
    in.structs([&] {
      const std::string member = in.string();
      shares[member] = in.bytes();
    });
    for (auto& [each, member] : group_.members) member.assignment = shares[each];
    group_.state = State::kStable;
  }
  for (auto& [each, member] : group_.members) answer_sync(member, Error::kNone);
  stored_ = group_;
}

void GroupCoordinator::answer_sync(Member& member, Error error) {
  const ExchangePtr exchange = std::exchange(member.sync, nullptr);
  if (!exchange) return;
  member.heard_at = world_.now();
  if (error != Error::kNone) return answer_with_error(*exchange, error);
  exchange->reply([&](wire::Writer& out) {
    out.int32(0);
    write_error(out, error);
    out.bytes(member.assignment);
  });
}

void GroupCoordinator::heartbeat(Exchange& exchange, Error error) {
  // A coordinator that is loading cannot judge a heartbeat, and accepts it.
  if (error == Error::kCoordinatorLoading) return answer_with_error(exchange, Error::kNone);
  wire::Reader in = exchange.request();
  std::string id;
  error = identify(in, error, id);
  const bool rebalancing = error == Error::kNone && group_.state == State::kPreparingRebalance;
  answer_with_error(exchange, rebalancing ? Error::kRebalanceInProgress : error);
}

void GroupCoordinator::leave(Exchange& exchange, Error error) {
  wire::Reader in = exchange.request();
  in.string();
  const std::string id = in.string();
  if (error != Error::kNone) return answer_with_error(exchange, error);
  world_.trace("group: {} leaves", id);
  if (group_.members.contains(id)) {
    remove(id);
  } else if (pending_.erase(id) > 0) {
    complete_join_if_ready();
  } else {
    error = Error::kUnknownMemberId;
  }
  answer_with_error(exchange, error);
}

void GroupCoordinator::remove(const std::string& id) {
  const auto entry = group_.members.extract(id);
  if (entry.mapped().join) answer_join(*entry.mapped().join, Error::kUnknownMemberId, "");
  prepare_rebalance();
}

void GroupCoordinator::watch_session(const std::string& id, Instant time) {
  if (!watched_.insert(id).second) return;
  world_.at(time, [this, id] {
    watched_.erase(id);
    const auto found = group_.members.find(id);
    if (found == group_.members.end()) return;
    Member& member = found->second;
    if (member.join || member.sync) member.heard_at = world_.now();
    const Instant end = member.heard_at + member.session_timeout;
    if (end > world_.now()) return watch_session(id, end);
    world_.trace("group: the session of {} expires", id);
    world_.count("sessions expired");
    remove(id);
  });
}

void GroupCoordinator::describe(Exchange& exchange, Error error) const {
  wire::Reader in = exchange.request();
  in.array_size();
  const std::string name = in.string();
  const bool stable = group_.state == State::kStable;
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    out.single([&] {
      write_error(out, error);
      for (const std::string& text : {name, std::string(), std::string("consumer"), assignor_}) {
        out.string(text);
      }
      const Group none;
      out.structs((error == Error::kNone ? group_ : none).members, [&](const auto& entry) {
        out.string(entry.first);
        out.null_string();
        out.string(entry.second.client_id);
        out.string("/host");
        out.bytes(stable ? entry.second.subscription : "");
        out.bytes(stable ? entry.second.assignment : "");
      });
      out.int32(0);
    });
  });
}

void GroupCoordinator::commit(Exchange& exchange, Error error) {
  wire::Reader in = exchange.request();
  std::string id;
  error = identify(in, error, id);
  if (error == Error::kNone && group_.state == State::kCompletingRebalance) {
    error = Error::kRebalanceInProgress;
  }
  std::string topic;
  std::map<std::int32_t, Commit> commits;
  in.structs([&] {
    topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      commits[index] = {in.int64(), in.string()};
    });
  });
  world_.count(error == Error::kNone ? "commits" : "commits refused");
  for (const auto& [index, each] : commits) {
    world_.trace("group: {} commits {} at {}: error {}; {}", id, index, each.offset,
                 static_cast<int>(error), each.metadata);
    if (error != Error::kNone) continue;
    checker_.committed(index, each.offset);
    offsets_[index] = each;
  }
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    out.single([&] {
      out.string(topic);
      out.structs(commits, [&](const auto& entry) {
        out.int32(entry.first);
        write_error(out, error);
      });
    });
  });
}

void GroupCoordinator::fetch_offsets(Exchange& exchange, Error error) {
  wire::Reader in = exchange.request();
  in.string();
  in.array_size();
  const std::string topic = in.string();
  const std::vector<std::int32_t> indexes = in.int32s();
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    if (error != Error::kNone) {
      out.array_size(0);
      return write_error(out, error);
    }
    out.single([&] {
      out.string(topic);
      out.structs(indexes, [&](std::int32_t index) {
        out.int32(index);
        out.int64(offsets_[index].offset);
        out.int32(-1);
        out.string(offsets_[index].metadata);
        write_error(out, error);
      });
    });
    write_error(out, error);
  });
}

}  // namespace weir::kafka::simulation
