#pragma once

#include <cstddef>

namespace emery {

inline constexpr size_t kAlignment = 64;

// Aligned memory straight from the system, on huge pages where that pays. Safe on any thread.
// Throws a Memory error that gives the size.
void* system_allocate(size_t bytes);
void system_free(void* block, size_t bytes);

// The same through a bounded cache of freed blocks, which keeps page faults out of a training
// step. Needs the interpreter's lock; kernels use Scratch instead.
void* allocate(size_t bytes);
void deallocate(void* block, size_t bytes);

struct MemoryUse {
  size_t allocated, cached;
};
MemoryUse memory_use();
void empty_cache();

}  // namespace emery
