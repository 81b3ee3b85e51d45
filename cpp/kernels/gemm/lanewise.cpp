#include "core/scratch.h"
#include "kernels/gemm/methods.h"

namespace emery::EMERY_ISA::matmul {
namespace {

// Writes the matrices as (row, column, member). The spare lanes repeat the last member.
template <class T>
void interleave(MatrixRef<const T> first, int64_t rows, int64_t columns, const GemmOffsets* offsets,
                int64_t members, int64_t GemmOffsets::* operand, T* target) {
  int64_t starts[kGroupMembers<T>];
  for (int64_t lane = 0; lane < kGroupMembers<T>; ++lane)
    starts[lane] = offsets[min(lane, members - 1)].*operand;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const T* element = from(first, i, j).data;
#pragma GCC unroll 8
      for (const int64_t start : starts) *target++ = element[start];
    }
  }
}

}  // namespace

template <class T>
double lanewise_cycles(const Gemm<T>& p) {
  const double moves = 1.0 * p.k * (p.m + p.n) + 1.0 * p.m * p.n;
  return kGroupMembers<T> * (1.5 * moves + 1.0 * p.m * p.n * p.k / kLanes<T>);
}

template <class T>
void multiply_lanewise(const Gemm<T>& p, const GemmOffsets* offsets, int64_t count) {
  constexpr int kMembers = kGroupMembers<T>, kVectors = kMembers / kLanes<T>;
  const Scratch<T> a(p.m * p.k * kMembers), b(p.k * p.n * kMembers);
  for (; count > 0; count -= kMembers, offsets += kMembers) {
    const int64_t members = min<int64_t>(count, kMembers);
    interleave(p.a, p.m, p.k, offsets, members, &GemmOffsets::a, a.data());
    interleave(p.b, p.k, p.n, offsets, members, &GemmOffsets::b, b.data());
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        Vec<T> sums[kVectors] = {};
        for (int64_t k = 0; k < p.k; ++k) {
          const T *left = &a[(i * p.k + k) * kMembers], *right = &b[(k * p.n + j) * kMembers];
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[v] += load(left + v * kLanes<T>) * load(right + v * kLanes<T>);
        }
        T results[kMembers];
        __builtin_memcpy(results, sums, sizeof results);
        T* c = p.c + i * p.c_row_stride + j;
#pragma GCC unroll 4
        for (int64_t lane = 0; lane < members; ++lane) c[offsets[lane].c] = results[lane];
      }
    }
  }
}

template double lanewise_cycles(const Gemm<float>&);
template double lanewise_cycles(const Gemm<double>&);
template void multiply_lanewise(const Gemm<float>&, const GemmOffsets*, int64_t);
template void multiply_lanewise(const Gemm<double>&, const GemmOffsets*, int64_t);

}  // namespace emery::EMERY_ISA::matmul
