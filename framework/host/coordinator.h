#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>

#include "framework/host/back_off.h"
#include "framework/host/datastream_store.h"
#include "framework/host/roster.h"

namespace weir {

// A host's hand on the stored assignment. Each change is a compare-and-set, so one made from a
// stale view is lost, and it is written in the background, so that nothing here blocks but the
// destructor. Used from one thread.
class Coordinator {
 public:
  // `membership` is null for a host that is alone. `wake` is called from other threads.
  Coordinator(DatastreamStore& store, const Clock& clock, Member self, const Membership* membership,
              std::function<void()> wake);

  // Takes in what has been stored. Call it before the datastreams are read, so that they are never
  // older than the assignment.
  void refresh();

  void datastreams_changed() { unchecked_ = true; }

  // Stores what this host has to change, unless a write is under way or has just failed.
  void steer(const DatastreamStore::Listing& listing, TaskIds running, bool leaving);

  [[nodiscard]] const Member& self() const { return self_; }
  [[nodiscard]] const std::shared_ptr<const Assignment>& assignment() const { return assignment_; }
  [[nodiscard]] bool leading() const { return assignment_->leader == self_.instance && !newer_; }

  // Whether this host is enrolled and the tasks of all datastreams are placed.
  [[nodiscard]] bool settled() const { return settled_; }

  // Whether a leaving host has said so, or has tried to in vain.
  [[nodiscard]] bool gone() const { return gone_; }

  // What keeps this host from taking part in the cluster; empty if nothing does.
  [[nodiscard]] std::string trouble() const;

 private:
  void collect();
  void adopt(Assignment next);
  void write(const Assignment& next);
  [[nodiscard]] Membership::View alone() const { return {true, {self_.instance}}; }

  PersistedMap& map_;
  const std::string key_;
  const Clock& clock_;
  const Member self_;
  const Membership* const membership_;
  const std::function<void()> wake_;

  std::shared_ptr<const Assignment> assignment_ = std::make_shared<Assignment>();
  Revision revision_ = kAbsent;
  bool newer_ = false;
  bool arrived_ = false;
  bool unchecked_ = true;  // Something has changed since the tasks were last found in place.
  bool settled_ = false;
  bool leaving_ = false;
  bool gone_ = false;

  std::string group_trouble_;
  std::string write_trouble_;
  BackOff back_off_;
  std::future<WriteResult> outcome_;  // Valid while a write is under way.
  std::future<void> writer_;

  std::atomic<bool> stale_ = true;
  std::unique_ptr<PersistedMap::Watch> watch_;
};

}  // namespace weir
