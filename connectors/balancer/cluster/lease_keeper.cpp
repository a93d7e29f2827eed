#include "connectors/balancer/cluster/lease_keeper.h"

#include <utility>

#include "weir/log.h"

namespace weir::balancer {
namespace {

constexpr Millis kPollInterval{200};

}  // namespace

LeaseKeeper::LeaseKeeper(PersistedMap& map, const Clock& clock, const std::string& key,
                         std::string holder)
    : map_(map),
      clock_(clock),
      key_(key),
      holder_(std::move(holder)),
      lease_(map, clock, key, holder_),
      thread_([this] { keep(); }) {}

LeaseKeeper::~LeaseKeeper() {
  {
    const MutexLock lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

LeaseState LeaseKeeper::await(Millis timeout) {
  MutexLock lock(mutex_);
  changed_.wait_for(lock, timeout,
                    [&]() REQUIRES(mutex_) { return lease_.held() || other_holder_alive_; });
  if (lease_.held()) return LeaseState::kHeld;
  return other_holder_alive_ ? LeaseState::kTaken : LeaseState::kAwaited;
}

void LeaseKeeper::keep() {
  const auto revision = [&] { return map_.get(key_).value_or(Stored{}).revision; };
  Revision seen = revision();
  std::optional<Instant> other_renewed;
  MutexLock lock(mutex_);
  while (!ending_) {
    lock.unlock();
    try {
      lease_.maintain();
    } catch (const std::exception& error) {
      log::warning(std::string("cannot renew the executor's lease: ") + error.what());
    }
    const Revision before = std::exchange(seen, revision());
    if (lease_.holder().value_or(holder_) == holder_) {
      other_renewed.reset();
    } else if (seen != before) {
      other_renewed = clock_.now();
    }
    lock.lock();
    other_holder_alive_ = other_renewed && clock_.now() - *other_renewed < Lease::kTerm;
    changed_.notify_all();
    changed_.wait_for(lock, kPollInterval, [&]() REQUIRES(mutex_) { return ending_; });
  }
  lock.unlock();
  try {
    lease_.release();
  } catch (const std::exception& error) {
    log::debug(std::string("the executor's lease is left to run out: ") + error.what());
  }
}

}  // namespace weir::balancer
