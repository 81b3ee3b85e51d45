#pragma once

#include <cstdint>

#include "core/integer.h"

namespace emery {

// Random numbers are a pure function of a seed and a position, so any thread can make any part of
// a stream, and dropout can make its mask again instead of storing it.
struct RandomStream {
  static constexpr int64_t kBlockBytes = 256;
  uint64_t seed;
  uint64_t block;
};

class Generator {
 public:
  explicit Generator(uint64_t seed = 0) : state{seed, 0} {}

  // Sets aside the next `bytes` of the stream.
  RandomStream reserve(int64_t bytes) {
    const RandomStream start = state;
    state.block += divide_up(bytes, RandomStream::kBlockBytes);
    return start;
  }

  RandomStream state;
};

// Seeded differently in each process until manual_seed is called.
Generator& default_generator();

}  // namespace emery
