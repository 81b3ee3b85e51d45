#pragma once

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// A bit for each lane in which a comparison of vectors with 4- or 8-byte lanes holds.
template <class V>
inline uint32_t lane_bits(V holds) {
  [[maybe_unused]] constexpr bool kWide = sizeof(holds[0]) == 8;
#if defined(__AVX512F__)
  const auto bits = reinterpret_cast<__m512i>(holds);
  return kWide ? _mm512_movepi64_mask(bits) : _mm512_movepi32_mask(bits);
#elif defined(__AVX2__)
  return kWide ? _mm256_movemask_pd(reinterpret_cast<__m256d>(holds))
               : _mm256_movemask_ps(reinterpret_cast<__m256>(holds));
#else
  V weights;
  for (unsigned lane = 0; lane < sizeof(V) / sizeof(holds[0]); ++lane) weights[lane] = 1 << lane;
  return static_cast<uint32_t>(sum_lanes(holds & weights));
#endif
}

}  // namespace emery::EMERY_ISA
