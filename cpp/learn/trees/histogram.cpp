#include "learn/trees/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "learn/trees/batches.h"

namespace emery::trees {
namespace {

// The rows and terms of a block stay in L2 while each group of features reads them.
constexpr size_t kBlockRows = 4096;

// The largest power of two that scales `total` to less than 2^bits.
double scale_to(double total, int bits) {
  int exponent;
  std::frexp(total, &exponent);
  return std::ldexp(1, std::min(bits - exponent, 1000));
}

}  // namespace

FixedPoint::FixedPoint(int64_t rows, double total_gradient, double total_hessian)
    : count_bits_(std::bit_width<uint64_t>(rows)),
      per_gradient_(scale_to(total_gradient, 62)),
      per_hessian_(scale_to(total_hessian, 62 - count_bits_)),
      gradient_unit_(1 / per_gradient_),
      hessian_unit_(1 / per_hessian_) {}

void build_histogram(const BinnedFeatures& x, std::span<const uint32_t> rows, const Sums* terms,
                     Sums* histogram) {
  static_assert(kGroupSize == sizeof(uint32_t) && std::endian::native == std::endian::little);
  uint32_t gathered[kBlockRows];
  for (size_t first = 0; first == 0 || first < rows.size(); first += kBlockRows) {
    const size_t end = std::min(rows.size(), first + kBlockRows);
    for (int64_t group = 0; group < x.groups; ++group) {
      const uint8_t* const bins = x.bins(group * kGroupSize);
      Sums* const sums = histogram + group * kGroupSize * kBins;
      if (first == 0) std::fill_n(sums, kGroupSize * kBins, Sums{});
      // A loop of their own lets the cache misses overlap.
      for (size_t i = first; i < end; ++i) {
        __builtin_memcpy(&gathered[i - first], bins + size_t{rows[i]} * kGroupSize, kGroupSize);
      }
      for_each_fetched<4>(
          end - first, [&](int64_t i) { return gathered[i]; },
          [&](int64_t i, uint32_t own) {
            const Sums term = terms[first + i];
#pragma GCC unroll 4
            for (int k = 0; k < kGroupSize; ++k) sums[k * kBins + (own >> 8 * k & 0xff)] += term;
          });
    }
  }
}

}  // namespace emery::trees
