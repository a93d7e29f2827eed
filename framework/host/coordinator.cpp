#include "framework/host/coordinator.h"

#include <fmt/core.h>

#include <utility>

#include "framework/host/assignment_json.h"
#include "framework/host/guard.h"
#include "framework/host/process_identity.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Millis kWriteRetry{250};

constexpr const char* kNewer =
    "the stored assignment is from a newer weir, and is left alone. This host keeps the tasks that "
    "it has and takes no others: upgrade it";

void note(std::string& known, const std::string& trouble) {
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

}  // namespace

Coordinator::Coordinator(DatastreamStore& store, const Clock& clock, Member self,
                         const Membership* membership, std::function<void()> wake)
    : map_(store.map()),
      key_(store.assignment_key()),
      clock_(clock),
      self_(std::move(self)),
      membership_(membership),
      wake_(std::move(wake)),
      watch_(map_.watch(key_, [this] {
        stale_ = true;
        wake_();
      })) {}

void Coordinator::refresh() {
  collect();
  if (!stale_.exchange(false)) return;
  const std::optional<Stored> stored = map_.get(key_);
  const Revision revision = stored ? stored->revision : kAbsent;
  if (std::exchange(revision_, revision) == revision) return;
  unchecked_ = true;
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
  const bool enrolled = next.find(self_.instance) != nullptr;
  for (const Member& host : assignment_->hosts) {
    if (!arrived_ || next.find(host.instance) != nullptr) continue;
    if (host.instance != self_.instance) {
      log::info(fmt::format("host {} at {} has left the cluster", host.instance, host.url));
    } else if (!leaving_) {
      log::warning("the cluster has given this host up for dead; it stops its tasks and rejoins");
    }
  }
  for (const Member& host : next.hosts) {
    if (!arrived_ || assignment_->find(host.instance) != nullptr) continue;
    log::info(fmt::format("host {} at {} has joined the cluster", host.instance, host.url));
  }
  if (next.leader != assignment_->leader && !next.leader.empty() && arrived_) {
    log::info(fmt::format("host {} leads the cluster", next.leader));
  }
  arrived_ = arrived_ || enrolled;
  assignment_ = std::make_shared<Assignment>(std::move(next));
}

void Coordinator::collect() {
  if (!outcome_.valid() || outcome_.wait_for(Millis{0}) != std::future_status::ready) return;
  const WriteResult result = outcome_.get();
  stale_ = true;  // The map may show a write before it tells its watchers.
  if (result.outcome == WriteOutcome::kUnknown) {
    back_off_.fail(clock_.now(), kWriteRetry);
    note(write_trouble_, "cannot store the assignment of tasks: " + result.cause);
  } else {
    back_off_ = {};
    write_trouble_.clear();
  }
}

void Coordinator::steer(const DatastreamStore::Listing& listing, TaskIds running, bool leaving) {
  using enum Standing::Phase;
  leaving_ = leaving;
  gone_ = newer_;
  settled_ = false;
  if (newer_) return;
  Standing standing{.phase = arrived_ ? kServing : kArriving,
                    .running = std::move(running),
                    .group = membership_ ? membership_->view() : alone(),
                    .now_ms = clock_.epoch_ms()};
  if (leaving) standing.phase = kLeaving;
  if (standing.phase == kArriving) standing.predecessors = predecessors_of(self_, *assignment_);
  note(group_trouble_, standing.group.trouble);

  Assignment next = update_roster(*assignment_, self_, standing);
  if (!leaving && (unchecked_ || next != *assignment_)) {
    std::set<std::string> unreadable;
    for (const auto& entry : listing.unreadable) unreadable.insert(entry.first);
    Assignment placed = place(next, listing.streams, unreadable);
    unchecked_ = placed != *assignment_;
    if (next.leader == self_.instance) next = std::move(placed);
  }
  const bool enrolled = assignment_->find(self_.instance) != nullptr;
  settled_ = enrolled && !unchecked_;
  if (outcome_.valid()) return;
  if (next == *assignment_) write_trouble_.clear();
  // An exit does not wait for a store that is away: the others miss this host soon enough.
  gone_ = leaving && (!enrolled || !write_trouble_.empty());
  if (!gone_ && next != *assignment_ && back_off_.due(clock_.now())) write(next);
}

void Coordinator::write(const Assignment& next) {
  std::promise<WriteResult> promise;
  std::future<WriteResult> outcome = promise.get_future();
  writer_ =
      std::async(std::launch::async, [this, value = encode_assignment(next), expected = revision_,
                                      done = std::move(promise)]() mutable {
        WriteResult result;
        if (auto error = guarded([&] { result = map_.put(key_, value, expected); })) {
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
