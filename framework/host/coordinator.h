#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>

#include "framework/api/dead_hosts.h"
#include "framework/host/back_off.h"
#include "framework/host/datastream_store.h"
#include "framework/host/host_membership.h"

namespace weir {

// Reads the stored assignment, and stores this host's changes to it. Each change is a
// compare-and-set, so one made from a stale view is lost, and it is written in the background, so
// that nothing here blocks but the destructor. Used from one thread.
//
// The assignment is one value, so a revision costs time for every task in it. Changes are therefore
// collected for a while, which is the longer the more tasks there are.
class Coordinator {
 public:
  struct LocalState {
    const TaskIds& running;
    std::uint64_t running_version = 0;
    bool leaving = false;
    bool urgent = false;  // A request waits for the outcome, so changes are not collected.
  };

  // `membership` is null for a host that is alone. `wake` is called from other threads.
  Coordinator(DatastreamStore& store, const Clock& clock, Member self, const Membership* membership,
              DeadHosts& dead, std::function<void()> wake);

  // Takes in what has been stored. Call it before the datastreams are read, so that they are never
  // older than the assignment.
  void refresh();

  // Stores what this host has to change, unless a write is under way or has just failed.
  void update(const LocalState& local);

  // When update() will act on the changes that it has collected; Instant::max() if it has none.
  [[nodiscard]] Instant next_update() const;

  [[nodiscard]] const Member& self() const { return self_; }
  [[nodiscard]] const std::shared_ptr<const Assignment>& assignment() const { return assignment_; }
  [[nodiscard]] bool leading() const { return assignment_->leader == self_.instance && !newer_; }

  // Whether this host is in the assignment and the tasks of all datastreams are placed.
  [[nodiscard]] bool settled() const;

  // Whether a leaving host has said so, or has tried to in vain.
  [[nodiscard]] bool gone() const { return gone_ || newer_; }

  // What keeps this host from taking part in the cluster; empty if nothing does.
  [[nodiscard]] std::string trouble() const;

 private:
  void collect_write();
  void adopt(Assignment next);
  void follow_deaths();
  void observe(const LocalState& local);
  [[nodiscard]] Assignment next_assignment(const LocalState& local);
  void write(const Assignment& next);

  DatastreamStore& store_;
  const std::string key_;
  const Clock& clock_;
  const Member self_;
  const Membership* const membership_;
  DeadHosts& dead_;
  const std::function<void()> wake_;

  std::shared_ptr<const Assignment> assignment_ = std::make_shared<Assignment>();
  Revision revision_ = kAbsent;
  Membership::View group_;
  std::set<std::string> to_drop_;  // Dead hosts that are still in the assignment.
  Instant deaths_checked_at_;
  std::uint64_t running_version_ = 0;
  std::uint64_t placement_version_ = 0;
  bool newer_ = false;
  bool registered_once_ = false;
  bool placement_due_ = true;  // Something has changed since the tasks were last found in place.
  bool update_due_ = true;     // Something has changed since update() last acted.
  bool leaving_ = false;
  bool gone_ = false;
  Instant collect_until_ = Instant::min();

  std::string group_trouble_;
  std::string write_trouble_;
  BackOff back_off_;
  std::future<WriteResult> outcome_;  // Valid while a write is under way.
  std::future<void> writer_;

  std::atomic<bool> stale_ = true;
  std::unique_ptr<PersistedMap::Watch> watch_;
};

}  // namespace weir
