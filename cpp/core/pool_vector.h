#pragma once

#include <vector>

#include "core/allocator.h"

namespace emery {

// Serves the short lists that every op makes from the block cache, which is quicker than malloc.
template <class T>
struct PoolAllocator {
  using value_type = T;
  PoolAllocator() = default;
  template <class Other>
  PoolAllocator(const PoolAllocator<Other>&) {}
  T* allocate(size_t count) { return static_cast<T*>(emery::allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { emery::deallocate(block, count * sizeof(T)); }
  bool operator==(const PoolAllocator&) const = default;
};

template <class T>
using PoolVector = std::vector<T, PoolAllocator<T>>;

}  // namespace emery
