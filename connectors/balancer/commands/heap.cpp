#include "connectors/balancer/commands/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <forward_list>

namespace weir::balancer {

void prepare_large_heap() {
#ifdef __GLIBC__
  constexpr int kStep = 192 << 20;  // Address space only, until it is used.
  constexpr int kProbe = 4 << 20;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  }
  ::mallopt(M_TOP_PAD, kStep);
  ::mallopt(M_MMAP_THRESHOLD, 2 * kProbe);
  char* const start = static_cast<char*>(::sbrk(0));
  void* volatile probe = std::malloc(kProbe);  // Takes the first step.
  ::madvise(start, static_cast<char*>(::sbrk(0)) - start, MADV_HUGEPAGE);
  std::free(probe);
#endif
}

const Snapshot& keep_until_exit(Snapshot snapshot) {
  static auto* const kept = new std::forward_list<Snapshot>;
  return kept->emplace_front(std::move(snapshot));
}

}  // namespace weir::balancer
