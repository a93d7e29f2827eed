#include "connectors/kafka/consumer/group_member.h"

#include <algorithm>
#include <set>
#include <utility>

#include "connectors/kafka/consumer/assignor.h"
#include "connectors/kafka/net/purpose.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using wire::Code;

constexpr Millis kFirstJoinBackoff = 50ms;
constexpr Millis kLongestJoinBackoff = 1s;
constexpr Millis kHeartbeatBackoff = 100ms;
constexpr Millis kGroupRequestTimeout = 5s;

wire::JoinOptions join_options(const Cluster& cluster) {
  const int session = number_setting(cluster, {"session.timeout.ms"}, 10'000);
  // A member that hangs holds up a rebalance for this long, and a sound one polls every second.
  const int poll = number_setting(cluster, {"max.poll.interval.ms"}, std::max(session, 60'000));
  const bool range = cluster.setting("partition.assignment.strategy") == "range";
  return {Millis{session}, Millis{poll}, range ? "range" : "roundrobin"};
}

// A member learns of a rebalance by its heartbeat. One that is alone has few, and a host may have
// thousands of such members.
Millis heartbeat_interval(const Cluster& cluster, Millis session, bool alone) {
  const Millis usual = std::min<Millis>(alone ? 3s : 1s, session / 3);
  return Millis{std::max(
      1, number_setting(cluster, {"heartbeat.interval.ms"}, static_cast<int>(usual.count())))};
}

}  // namespace

class GroupMember::State : public std::enable_shared_from_this<State> {
 public:
  enum class Phase { kOutside, kJoining, kStable, kRevoking };

  State(std::shared_ptr<Coordinator> to, std::function<void()> callback)
      : coordinator(std::move(to)), wake(std::move(callback)) {}

  void join() REQUIRES(mutex);
  void revoke(RebalanceEvent::Kind kind) REQUIRES(mutex);
  void leave() REQUIRES(mutex);

  const std::shared_ptr<Coordinator> coordinator;
  const Clock& clock = coordinator->network().clock();
  const wire::JoinOptions options = join_options(coordinator->cluster());

  mutable Mutex mutex;
  std::function<void()> wake GUARDED_BY(mutex);
  Phase phase GUARDED_BY(mutex) = Phase::kOutside;
  wire::Subscription subscription GUARDED_BY(mutex);
  wire::MemberIdentity identity GUARDED_BY(mutex) = {coordinator->group()};
  std::deque<RebalanceEvent> events GUARDED_BY(mutex);
  Instant polled_at GUARDED_BY(mutex) = clock.now();
  int leaving GUARDED_BY(mutex) = 0;  // Requests that must end before the member is gone.

 private:
  using Step = void (State::*)();
  using OnReply = void (State::*)(const wire::Reply&);

  void send(wire::Request request, Millis timeout, OnReply on_reply) REQUIRES(mutex);
  [[nodiscard]] wire::Network::Done unless_outdated(OnReply on_reply) REQUIRES(mutex);
  void run_at(Instant time, Step step) REQUIRES(mutex);
  void emit(RebalanceEvent event) REQUIRES(mutex);
  [[nodiscard]] bool accept(const wire::Status& status) REQUIRES(mutex);
  void fail(const std::runtime_error& error) REQUIRES(mutex);
  void on_joined(const wire::Reply& reply) REQUIRES(mutex);
  void on_metadata(const wire::Reply& reply) REQUIRES(mutex);
  void sync(const wire::Subscription& counts) REQUIRES(mutex);
  void on_synced(const wire::Reply& reply) REQUIRES(mutex);
  void schedule_heartbeat() REQUIRES(mutex);
  void heartbeat() REQUIRES(mutex);
  void on_heartbeat(const wire::Reply& reply) REQUIRES(mutex);

  std::uint64_t attempt_ GUARDED_BY(mutex) =
      0;  // Replies and timers of an earlier one are dropped.
  wire::Subscription joined_with_ GUARDED_BY(mutex);
  std::map<std::string, std::vector<std::string>> members_ GUARDED_BY(mutex);  // If it leads.
  Millis backoff_ GUARDED_BY(mutex){};
  Millis heartbeat_interval_ GUARDED_BY(mutex){};
  Instant sent_at_ GUARDED_BY(mutex);
  Instant confirmed_at_ GUARDED_BY(mutex);  // The coordinator counts the session from no earlier.
};

wire::Network::Done GroupMember::State::unless_outdated(OnReply on_reply) {
  return [weak = weak_from_this(), attempt = attempt_, on_reply](const wire::Reply& reply) {
    const std::shared_ptr<State> self = weak.lock();
    if (!self) return;
    const MutexLock lock(self->mutex);
    if (attempt != self->attempt_) return;
    try {
      (*self.*on_reply)(reply);
    } catch (const std::runtime_error& error) {
      self->fail(error);
    }
  };
}

void GroupMember::State::send(wire::Request request, Millis timeout, OnReply on_reply) {
  sent_at_ = clock.now();
  coordinator->send(std::move(request), timeout, unless_outdated(on_reply));
}

void GroupMember::State::run_at(Instant time, Step step) {
  coordinator->network().run_at(time, [weak = weak_from_this(), attempt = attempt_, step] {
    const std::shared_ptr<State> self = weak.lock();
    if (!self) return;
    const MutexLock lock(self->mutex);
    if (attempt == self->attempt_) (*self.*step)();
  });
}

void GroupMember::State::emit(RebalanceEvent event) {
  // Failures that nobody has polled count as one.
  if (!events.empty() && events.back().kind == RebalanceEvent::Kind::kFailure) events.pop_back();
  events.push_back(std::move(event));
  if (wake) wake();
}

void GroupMember::State::fail(const std::runtime_error& error) {
  if (phase != Phase::kJoining) return run_at(clock.now() + kHeartbeatBackoff, &State::heartbeat);
  backoff_ = std::clamp(2 * backoff_, kFirstJoinBackoff, kLongestJoinBackoff);
  // The source's metadata tells whether the cluster can be reached.
  if (dynamic_cast<const RetriableError*>(&error) == nullptr) {
    emit({.kind = RebalanceEvent::Kind::kFailure, .cause = error.what()});
  }
  run_at(clock.now() + backoff_, &State::join);
}

// For a JoinGroup or a SyncGroup. If it returns false, the member has begun to join again.
bool GroupMember::State::accept(const wire::Status& status) {
  coordinator->note(status);
  if (status.code == Code::kUnknownMemberId) identity.member_id.clear();
  if (status.code == Code::kUnknownMemberId || status.code == Code::kIllegalGeneration ||
      status.code == Code::kRebalanceInProgress) {
    run_at(clock.now() + kFirstJoinBackoff, &State::join);
    return false;
  }
  wire::throw_if_failed(
      coordinator->cluster(), status,
      {"join group " + identity.group, "Read", AclResource::kGroup, identity.group});
  return true;
}

void GroupMember::State::join() {
  if (subscription.empty()) return leave();
  ++attempt_;
  phase = Phase::kJoining;
  joined_with_ = subscription;
  // The coordinator answers once all members have joined, or have been given up.
  send(wire::join_group(identity, options, subscription),
       options.rebalance_timeout + kGroupRequestTimeout, &State::on_joined);
}

void GroupMember::State::on_joined(const wire::Reply& reply) {
  wire::JoinReply joined = reply.read(wire::read_join_group);
  if (joined.status.code == Code::kMemberIdRequired) {
    identity.member_id = joined.member_id;
    return join();
  }
  if (!accept(joined.status)) return;
  identity.member_id = joined.member_id;
  identity.generation = joined.generation;
  members_ = std::move(joined.topics);
  if (members_.size() <= 1) return sync(joined_with_);
  // Others may read other topics, or know of more partitions.
  std::set<std::string> topics;
  for (const auto& [member, own] : members_) topics.insert(own.begin(), own.end());
  send(wire::metadata(std::vector(topics.begin(), topics.end())), kGroupRequestTimeout,
       &State::on_metadata);
}

void GroupMember::State::on_metadata(const wire::Reply& reply) {
  wire::Subscription counts = joined_with_;
  for (const TopicMetadata& topic : reply.read(wire::read_metadata).metadata.topics) {
    std::int32_t& count = counts[topic.name];
    count = std::max(count, static_cast<std::int32_t>(topic.partitions.size()));
  }
  sync(counts);
}

void GroupMember::State::sync(const wire::Subscription& counts) {
  send(wire::sync_group(identity, assign_partitions(options.assignor, members_, counts)),
       options.rebalance_timeout + kGroupRequestTimeout, &State::on_synced);
}

void GroupMember::State::on_synced(const wire::Reply& reply) {
  wire::Result<std::vector<TopicPartition>> share = reply.read(wire::read_sync_group);
  if (!accept(share.status)) return;
  if (subscription != joined_with_) return join();
  phase = Phase::kStable;
  backoff_ = {};
  confirmed_at_ = clock.now();
  heartbeat_interval_ =
      heartbeat_interval(coordinator->cluster(), options.session_timeout, members_.size() == 1);
  members_.clear();
  emit({.kind = RebalanceEvent::Kind::kAssigned, .partitions = std::move(share.value)});
  sent_at_ = clock.now();
  schedule_heartbeat();
}

void GroupMember::State::schedule_heartbeat() {
  const Millis step = std::max<Millis>(1ms, heartbeat_interval_ / 20);
  run_at(wire::next_multiple(sent_at_ + heartbeat_interval_ - step, step), &State::heartbeat);
}

void GroupMember::State::heartbeat() {
  const Instant now = clock.now();
  if (now - polled_at > options.rebalance_timeout) {
    const Phase before = phase;
    leave();
    phase = before;
    return revoke(RebalanceEvent::Kind::kLost);
  }
  // The others may have its partitions by now.
  if (now - confirmed_at_ > options.session_timeout) return revoke(RebalanceEvent::Kind::kLost);
  send(wire::heartbeat(identity), std::min(kGroupRequestTimeout, options.session_timeout / 2),
       &State::on_heartbeat);
}

void GroupMember::State::on_heartbeat(const wire::Reply& reply) {
  const wire::Status status = reply.read(wire::read_heartbeat);
  coordinator->note(status);
  if (status.retriable()) return run_at(clock.now() + kHeartbeatBackoff, &State::heartbeat);
  if (status.code == Code::kUnknownMemberId) identity.member_id.clear();
  if (status.code == Code::kRebalanceInProgress) {
    revoke(RebalanceEvent::Kind::kRevoked);
  } else if (!status.ok()) {
    return revoke(RebalanceEvent::Kind::kLost);  // Joining again names any lasting cause.
  }
  confirmed_at_ = sent_at_;
  schedule_heartbeat();
}

void GroupMember::State::revoke(RebalanceEvent::Kind kind) {
  if (std::exchange(phase, Phase::kRevoking) == Phase::kStable) emit({.kind = kind});
}

void GroupMember::State::leave() {
  ++attempt_;
  phase = Phase::kOutside;
  if (identity.member_id.empty()) return;
  ++leaving;
  coordinator->send(wire::leave_group(identity), kGroupRequestTimeout,
                    [weak = weak_from_this()](const wire::Reply&) {
                      const std::shared_ptr<State> self = weak.lock();
                      if (!self) return;
                      const MutexLock lock(self->mutex);
                      --self->leaving;
                      if (self->wake) self->wake();
                    });
  // The generation stays, so that Kafka refuses a late commit instead of taking it for an
  // outsider's.
  identity.member_id.clear();
}

GroupMember::GroupMember(std::shared_ptr<Coordinator> coordinator, std::function<void()> wake)
    : state_(std::make_shared<State>(std::move(coordinator), std::move(wake))) {}

GroupMember::~GroupMember() {
  leave();
  const MutexLock lock(state_->mutex);
  state_->wake = nullptr;
}

void GroupMember::subscribe(wire::Subscription topics) {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  if (topics == state.subscription) return;
  state.subscription = std::move(topics);
  if (state.phase == State::Phase::kStable) {
    state.revoke(RebalanceEvent::Kind::kRevoked);
  } else if (state.phase == State::Phase::kOutside ||
             (state.phase == State::Phase::kJoining && state.subscription.empty())) {
    state.join();
  }
}

std::optional<RebalanceEvent> GroupMember::poll() {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  state.polled_at = state.clock.now();
  if (state.events.empty()) return std::nullopt;
  RebalanceEvent event = std::move(state.events.front());
  state.events.pop_front();
  return event;
}

void GroupMember::release() {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  if (state.phase == State::Phase::kRevoking) state.join();
}

void GroupMember::leave() {
  State& state = *state_;
  const MutexLock lock(state.mutex);
  state.subscription.clear();
  state.events.clear();
  state.leave();
}

bool GroupMember::has_left() const {
  const MutexLock lock(state_->mutex);
  return state_->phase == State::Phase::kOutside && state_->leaving == 0;
}

wire::MemberIdentity GroupMember::identity() const {
  const MutexLock lock(state_->mutex);
  return state_->identity;
}

Millis GroupMember::session_timeout() const { return state_->options.session_timeout; }

}  // namespace weir::kafka
