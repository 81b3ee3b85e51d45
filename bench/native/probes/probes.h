#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Loops that do nothing but press one part of the machine, on the calling thread.
template <class T>
struct Probes {
  // Runs independent multiply-adds in registers, and returns how many operations that was.
  double (*multiply_add)(int64_t rounds);
  // Reads `count` values, a multiple of 256.
  void (*read)(const T* values, int64_t count);
};

}  // namespace emery
