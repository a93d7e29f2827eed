#pragma once

#include <mutex>

// Clang's thread safety analysis, which `scripts/lint` runs, checks these. GCC ignores them.
#ifdef __clang__
#define WEIR_THREAD_ANNOTATION(annotation) __attribute__((annotation))
#else
#define WEIR_THREAD_ANNOTATION(annotation)
#endif

// After a member: it is read and written only with that mutex held.
#define GUARDED_BY(mutex) WEIR_THREAD_ANNOTATION(guarded_by(mutex))
// After a function's or a lambda's parameters: the caller holds that mutex.
#define REQUIRES(mutex) WEIR_THREAD_ANNOTATION(requires_capability(mutex))

namespace weir {

// The standard library's types carry no annotations, so these stand in for them.
class WEIR_THREAD_ANNOTATION(capability("mutex")) Mutex : public std::mutex {};

// A std::unique_lock, so that std::condition_variable takes it.
class WEIR_THREAD_ANNOTATION(scoped_lockable) MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) WEIR_THREAD_ANNOTATION(acquire_capability(mutex))
      : unique_lock(mutex) {}
  // NOLINTNEXTLINE(modernize-use-equals-default): GCC takes no attribute before "= default".
  ~MutexLock() WEIR_THREAD_ANNOTATION(release_capability()) {}

  void lock() WEIR_THREAD_ANNOTATION(acquire_capability()) { unique_lock::lock(); }
  void unlock() WEIR_THREAD_ANNOTATION(release_capability()) { unique_lock::unlock(); }
};

}  // namespace weir
