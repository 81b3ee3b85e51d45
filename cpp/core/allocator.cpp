#include "core/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "core/error.h"

namespace emery {
namespace {

constexpr size_t kPage = 64 << 10;  // The largest in use on the supported systems.
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kMappedFrom = 1 << 20;
constexpr size_t kLargestBlock = size_t{1} << 56;

#ifdef EMERY_SANITIZE
constexpr bool kExactBlocks = true;  // Rounding and reuse would hide errors from the sanitizer.
#else
constexpr bool kExactBlocks = false;
#endif

constexpr size_t align_up(size_t value, size_t to) { return (value + to - 1) & ~(to - 1); }
bool is_mapped(size_t bytes) { return bytes >= kMappedFrom && !kExactBlocks; }

void* map_block(size_t bytes) {
  const size_t length = align_up(bytes, kPage), padded = length + kHugePage;
  void* mapping = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  char* first = static_cast<char*>(mapping);
  char* block = reinterpret_cast<char*>(align_up(reinterpret_cast<uintptr_t>(first), kHugePage));
  if (block != first) munmap(first, block - first);
  munmap(block + length, first + padded - (block + length));
#ifdef MADV_HUGEPAGE
  madvise(block, length, MADV_HUGEPAGE);
#endif
  return block;
}

// Aligned here, with malloc's address just before the block, because glibc before 2.38 cannot give
// a freed aligned block to the next request for one, and so its heap creeps up.
void* heap_block(size_t bytes) {
  void* start = std::malloc(bytes + kAlignment);
  if (!start) return nullptr;
  auto** block =
      reinterpret_cast<void**>(align_up(reinterpret_cast<uintptr_t>(start) + 1, kAlignment));
  block[-1] = start;
  return block;
}

void* try_allocate(size_t bytes) {
  if (bytes > kLargestBlock) return nullptr;
  if (!kExactBlocks) return is_mapped(bytes) ? map_block(bytes) : heap_block(bytes);
  void* block = nullptr;
  return posix_memalign(&block, kAlignment, std::max<size_t>(bytes, 1)) == 0 ? block : nullptr;
}

[[noreturn]] void out_of_memory(size_t bytes) {
  EMERY_FAIL(Memory, "not enough memory to allocate ", static_cast<double>(bytes) / 1e9, " GB");
}

// Sizes are rounded to four classes per doubling, which wastes at most a fifth of a block.
constexpr int size_class(size_t bytes) {
  const size_t units = (std::max<size_t>(bytes, 1) - 1) / kAlignment;
  if (units < 8) [[likely]]
    return static_cast<int>(units);
  const int shift = static_cast<int>(std::bit_width(units)) - 3;
  return shift * 4 + static_cast<int>(units >> shift);
}

constexpr size_t class_bytes(int index) {
  if (index < 8) [[likely]]
    return (index + 1) * kAlignment;
  const int shift = index / 4 - 1;
  return (static_cast<size_t>(index - shift * 4 + 1) << shift) * kAlignment;
}

class BlockCache {
 public:
  void* take(size_t bytes) {
    const int index = size_class(bytes);
    const size_t size = class_bytes(index);
    Bin& bin = bins_[index];
    bin.last_use = ++clock_;
    void* block = bin.first ? pop(index) : fetch(size, bytes);
    allocated_ += size;
    return block;
  }

  void give(void* block, size_t bytes) {
    const int index = size_class(bytes);
    const size_t size = class_bytes(index);
    Bin& bin = bins_[index];
    allocated_ -= size;
    // Small blocks would pin the heap after a large graph is dropped, and are cheap to get again.
    if ((size < kSmallBlock && bin.bytes >= kSmallBinLimit) || size > kCacheLimit) {
      return system_free(block, size);
    }
    if (cached_ + size > kCacheLimit) shrink_to(kCacheLimit - size);
    *static_cast<void**>(block) = bin.first;
    bin.first = block;
    bin.bytes += size;
    cached_ += size;
  }

  // Frees the sizes that were asked for longest ago.
  [[gnu::noinline]] void shrink_to(size_t limit) {
    while (cached_ > limit) {
      int oldest = -1;
      for (int index = 0; index < kClasses; ++index) {
        if (!bins_[index].first) continue;
        if (oldest < 0 || bins_[index].last_use < bins_[oldest].last_use) oldest = index;
      }
      while (cached_ > limit && bins_[oldest].first) system_free(pop(oldest), class_bytes(oldest));
    }
  }

  MemoryUse use() const { return {allocated_, cached_}; }

 private:
  static constexpr int kClasses = size_class(kLargestBlock) + 1;
  static constexpr size_t kCacheLimit = size_t{1} << 30;
  static constexpr size_t kSmallBlock = 4 << 10, kSmallBinLimit = 256 << 10;
  static constexpr size_t kSlack = 64 << 20;

  struct Bin {
    void* first;  // Each free block starts with the address of the next.
    size_t bytes;
    uint64_t last_use;
  };

  void* pop(int index) {
    Bin& bin = bins_[index];
    void* block = bin.first;
    bin.first = *static_cast<void**>(block);
    bin.bytes -= class_bytes(index);
    cached_ -= class_bytes(index);
    return block;
  }

  // The cache may raise the process's footprint only a little above the most ever in use at once.
  [[gnu::noinline]] void* fetch(size_t size, size_t requested) {
    const size_t needed = allocated_ + size, peak = std::max(peak_, needed);
    shrink_to(peak + peak / 4 + kSlack - needed);
    void* block = try_allocate(size);
    if (!block) {
      shrink_to(0);
      block = try_allocate(size);
    }
    if (!block) out_of_memory(requested);
    peak_ = peak;
    return block;
  }

  Bin bins_[kClasses];
  size_t allocated_, cached_, peak_;
  uint64_t clock_;
};

constinit BlockCache cache{};

}  // namespace

void* system_allocate(size_t bytes) {
  void* block = try_allocate(bytes);
  if (!block) out_of_memory(bytes);
  return block;
}

void system_free(void* block, size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(block, align_up(bytes, kPage));
  } else {
    std::free(kExactBlocks || !block ? block : static_cast<void**>(block)[-1]);
  }
}

void* allocate(size_t bytes) {
  return kExactBlocks || bytes > kLargestBlock ? system_allocate(bytes) : cache.take(bytes);
}

void deallocate(void* block, size_t bytes) {
  kExactBlocks ? system_free(block, bytes) : cache.give(block, bytes);
}

MemoryUse memory_use() { return cache.use(); }
void empty_cache() { cache.shrink_to(0); }

}  // namespace emery
