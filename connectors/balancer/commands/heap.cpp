#include "connectors/balancer/commands/heap.h"

#include <dlfcn.h>
#include <mimalloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <forward_list>
#include <memory>

namespace weir::balancer {

void prepare_large_heap() {
  constexpr std::size_t kSize = std::size_t{512} << 20;  // Address space only, until it is used.
  constexpr std::size_t kSegment = 64 << 20;             // The allocator wants it aligned to this.
  // The allocator is the program's choice, and a sanitizer brings another.
  const auto give = reinterpret_cast<decltype(&mi_manage_os_memory)>(
      ::dlsym(RTLD_DEFAULT, "mi_manage_os_memory"));
  if (give == nullptr) return;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  }
  std::size_t space = kSize + kSegment;
  void* start = ::mmap(nullptr, space, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return;
  std::align(kSegment, kSize, start, space);
  ::madvise(start, kSize, MADV_HUGEPAGE);
  give(start, kSize, /*is_committed=*/true, /*is_large=*/true, /*is_zero=*/true, /*numa_node=*/-1);
}

const Snapshot& keep_until_exit(Snapshot snapshot) {
  static auto* const kept = new std::forward_list<Snapshot>;
  return kept->emplace_front(std::move(snapshot));
}

}  // namespace weir::balancer
