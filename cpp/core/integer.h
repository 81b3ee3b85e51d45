#pragma once

#include <cstdint>

namespace emery {

// Forced inline: an out-of-line copy could come from a kernel built for a newer CPU.
[[gnu::always_inline]] constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

[[gnu::always_inline]] constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace emery
