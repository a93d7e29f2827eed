#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

namespace weir::balancer {

// Takes large blocks straight from the system, in huge pages where it has them. A round's arrays
// then cost few page faults and TLB misses, and leave no hole in the heap when they go.
template <typename Item>
struct PageAllocator {
  using value_type = Item;
  static constexpr std::size_t kLeastItems = (std::size_t{1} << 20) / sizeof(Item);

  PageAllocator() = default;
  template <typename Other>
  explicit PageAllocator(const PageAllocator<Other>& /*other*/) {}

  Item* allocate(std::size_t count) {
    if (count < kLeastItems) return std::allocator<Item>().allocate(count);
    const std::size_t bytes = count * sizeof(Item);
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, bytes, MADV_HUGEPAGE);  // Only a hint.
    return static_cast<Item*>(block);
  }

  void deallocate(Item* items, std::size_t count) {
    if (count < kLeastItems) return std::allocator<Item>().deallocate(items, count);
    munmap(items, count * sizeof(Item));
  }

  bool operator==(const PageAllocator&) const = default;
};

template <typename Item>
using BigVector = std::vector<Item, PageAllocator<Item>>;

}  // namespace weir::balancer
