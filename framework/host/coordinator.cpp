#include "framework/host/coordinator.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "framework/host/assignment_json.h"
#include "framework/host/guard.h"
#include "framework/host/process_identity.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Millis kWriteRetry{250};

// How long changes are collected. This keeps the share of time that revisions take about constant.
constexpr std::chrono::microseconds kCollectPerTask{100};
constexpr Millis kLongestCollect{1'000};

// A host that its service manager starts again at once takes up its own tasks, and none moves.
constexpr Millis kTimeToRestart{1'500};
constexpr Millis kDeathCheckInterval{100};
constexpr Millis kRememberDeaths{60'000};  // Longer than usual sessions.

constexpr const char* kNewer =
    "the stored assignment is from a newer weir, and is left alone. This host keeps the tasks that "
    "it has and takes no others: upgrade it";

void log_if_new(std::string& known, const std::string& trouble) {
  if (!trouble.empty() && trouble != known) log::warning(trouble);
  known = trouble;
}

std::set<std::string> predecessors_of(const Member& self, const Assignment& assignment) {
  std::set<std::string> instances;
  for (const Member& host : assignment.hosts) {
    if (is_predecessor(host, self)) instances.insert(host.instance);
  }
  return instances;
}

Instant::duration collect_time(const Assignment& assignment) {
  std::int64_t tasks = 0;
  for (const Member& host : assignment.hosts)
    tasks += std::ssize(host.tasks) + std::ssize(host.ending);
  return std::min<Instant::duration>(tasks * kCollectPerTask, kLongestCollect);
}

}  // namespace

Coordinator::Coordinator(DatastreamStore& store, const Clock& clock, Member self,
                         const Membership* membership, DeadHosts& dead, std::function<void()> wake)
    : store_(store),
      key_(store.assignment_key()),
      clock_(clock),
      self_(std::move(self)),
      membership_(membership),
      dead_(dead),
      wake_(std::move(wake)),
      watch_(store_.map().watch(key_, [this] {
        stale_ = true;
        wake_();
      })) {}

void Coordinator::refresh() {
  collect_write();
  if (!stale_.exchange(false)) return;
  const std::optional<Stored> stored = store_.map().get(key_);
  const Revision revision = stored ? stored->revision : kAbsent;
  if (std::exchange(revision_, revision) == revision) return;
  placement_due_ = update_due_ = true;
  std::optional<Assignment> next = Assignment{};
  try {
    if (stored) next = decode_assignment(stored->value);
  } catch (const InputError& error) {
    log::error(fmt::format("the stored assignment is damaged, and is made anew: {}", error.what()));
  }
  if (!next && !newer_) log::error(kNewer);
  newer_ = !next;
  if (next) adopt(std::move(*next));
}

void Coordinator::adopt(Assignment next) {
  const bool registered = next.find(self_.instance) != nullptr;
  for (const Member& host : assignment_->hosts) {
    if (!registered_once_ || next.find(host.instance) != nullptr) continue;
    // Another host may be first to notice, and this one's tasks must know too.
    if (has_exited(host, self_)) dead_.add(host.instance, {host.since_ms, clock_.now(), true});
    if (host.instance != self_.instance) {
      log::info(fmt::format("host {} at {} has left the cluster", host.instance, host.url));
    } else if (!leaving_) {
      log::warning("the cluster has given this host up for dead; it stops its tasks and rejoins");
    }
  }
  for (const Member& host : next.hosts) {
    if (!registered_once_ || assignment_->find(host.instance) != nullptr) continue;
    log::info(fmt::format("host {} at {} has joined the cluster", host.instance, host.url));
  }
  if (next.leader != assignment_->leader && !next.leader.empty() && registered_once_) {
    log::info(fmt::format("host {} leads the cluster", next.leader));
  }
  registered_once_ = registered_once_ || registered;
  assignment_ = std::make_shared<Assignment>(std::move(next));
}

void Coordinator::collect_write() {
  if (!outcome_.valid() || outcome_.wait_for(Millis{0}) != std::future_status::ready) return;
  const WriteResult result = outcome_.get();
  update_due_ = true;
  stale_ = true;  // The map may show a write before it tells its watchers.
  if (result.outcome == WriteOutcome::kUnknown) {
    back_off_.fail(clock_.now(), kWriteRetry);
    log_if_new(write_trouble_, "cannot store the assignment of tasks: " + result.cause);
  } else {
    back_off_ = {};
    write_trouble_.clear();
  }
}

void Coordinator::follow_deaths() {
  const Instant now = clock_.now();
  if (registered_once_ && now - deaths_checked_at_ < kDeathCheckInterval) return;
  deaths_checked_at_ = now;
  dead_.forget_before(now - kRememberDeaths);
  std::set<std::string> to_drop;
  for (const Member& host : assignment_->hosts) {
    const bool exited = has_exited(host, self_);
    if (exited || (!registered_once_ && is_predecessor(host, self_))) {
      dead_.add(host.instance, {.since_ms = host.since_ms, .seen_at = now, .certain = exited});
    }
    const std::optional<DeadHosts::Death> death = dead_.find(host.instance);
    if (!death) continue;
    if (death->since_ms != host.since_ms) {
      dead_.remove(host.instance);  // It has joined again, so only its port was away.
    } else if (now - death->seen_at >= kTimeToRestart) {
      to_drop.insert(host.instance);
    }
  }
  to_drop_ = std::move(to_drop);
  update_due_ |= !to_drop_.empty();
}

void Coordinator::observe(const LocalState& local) {
  follow_deaths();
  Membership::View group =
      membership_ ? membership_->view() : Membership::View{true, {self_.instance}};
  log_if_new(group_trouble_, group.trouble);
  // A host that is missing from the group is dropped by the clock, which gives no notice.
  const bool host_missing =
      !group.members.empty() && std::ranges::any_of(assignment_->hosts, [&](const Member& host) {
        return std::ranges::count(group.members, host.instance) == 0;
      });
  if (host_missing || group.joined != group_.joined || group.members != group_.members ||
      local.running_version != running_version_) {
    update_due_ = true;
  }
  const std::uint64_t placement_version = store_.index().placement_version();
  if (std::exchange(placement_version_, placement_version) != placement_version) {
    placement_due_ = update_due_ = true;
  }
  if (local.leaving && !leaving_) {
    update_due_ = true;
    collect_until_ = Instant::min();
  }
  group_ = std::move(group);
  running_version_ = local.running_version;
  leaving_ = local.leaving;
}

Assignment Coordinator::next_assignment(const LocalState& local) {
  using enum MemberState::Phase;
  MemberState state{.phase = registered_once_ ? kServing : kJoining,
                    .running = local.running,
                    .group = group_,
                    .dead = to_drop_,
                    .now_ms = clock_.epoch_ms()};
  if (leaving_) state.phase = kLeaving;
  if (state.phase == kJoining) state.predecessors = predecessors_of(self_, *assignment_);
  Assignment next = update_members(*assignment_, self_, state);
  if (leaving_ || (!placement_due_ && next == *assignment_)) return next;

  // A host that does not lead places the tasks too, to learn whether the leader has.
  const DatastreamIndex::Listing listing = store_.index().list();
  std::set<std::string> unreadable;
  for (const auto& entry : listing.unreadable) unreadable.insert(entry.first);
  Assignment placed = place(next, listing.streams, unreadable);
  placement_due_ = placed != *assignment_;
  return next.leader == self_.instance ? placed : next;
}

void Coordinator::update(const LocalState& local) {
  observe(local);
  if (newer_ || !update_due_ || outcome_.valid()) return;
  const Instant now = clock_.now();
  const bool urgent = local.urgent || (leaving_ && local.running.empty());
  if (!urgent && now < collect_until_) return;

  const Assignment next = next_assignment(local);
  const bool changed = next != *assignment_;
  collect_until_ = now + collect_time(next);
  if (!changed) write_trouble_.clear();
  // An exit does not wait for a store that is away: the others miss this host soon enough.
  gone_ = leaving_ && (assignment_->find(self_.instance) == nullptr || !write_trouble_.empty());
  update_due_ = changed && !gone_;
  if (!update_due_) return;
  if (back_off_.due(now)) {
    write(next);
  } else {
    collect_until_ = std::max(collect_until_, back_off_.retry_at());
  }
}

Instant Coordinator::next_update() const {
  return update_due_ && !newer_ && !outcome_.valid() ? collect_until_ : Instant::max();
}

bool Coordinator::settled() const {
  return !newer_ && !placement_due_ && assignment_->find(self_.instance) != nullptr;
}

void Coordinator::write(const Assignment& next) {
  std::promise<WriteResult> promise;
  std::future<WriteResult> outcome = promise.get_future();
  writer_ =
      std::async(std::launch::async, [this, value = encode_assignment(next), expected = revision_,
                                      done = std::move(promise)]() mutable {
        WriteResult result;
        if (auto error = guarded([&] { result = store_.map().put(key_, value, expected); })) {
          result.cause = std::move(*error);
        }
        done.set_value(std::move(result));
        wake_();
      });
  outcome_ = std::move(outcome);
}

std::string Coordinator::trouble() const {
  if (newer_) return kNewer;
  return write_trouble_.empty() ? group_trouble_ : write_trouble_;
}

}  // namespace weir
