#include "framework/api/dead_hosts.h"

namespace weir {

void DeadHosts::add(const std::string& instance, Death death) {
  const MutexLock lock(mutex_);
  const auto [known, is_new] = deaths_.emplace(instance, death);
  known->second.certain |= death.certain;
  if (is_new) ++additions_;
}

void DeadHosts::remove(const std::string& instance) {
  const MutexLock lock(mutex_);
  deaths_.erase(instance);
}

void DeadHosts::forget_before(Instant time) {
  const MutexLock lock(mutex_);
  std::erase_if(deaths_, [&](const auto& entry) { return entry.second.seen_at < time; });
}

std::optional<DeadHosts::Death> DeadHosts::find(const std::string& instance) const {
  const MutexLock lock(mutex_);
  const auto found = deaths_.find(instance);
  return found == deaths_.end() ? std::nullopt : std::optional(found->second);
}

std::set<std::string> DeadHosts::instances() const {
  const MutexLock lock(mutex_);
  std::set<std::string> all;
  for (const auto& entry : deaths_) all.insert(entry.first);
  return all;
}

}  // namespace weir
