// With few rows in a, the time goes on fetching b. A tile would walk down b's columns, which
// defeats the prefetchers, so here the roles are exchanged: a few rows of b sit in the registers,
// and the sums pass by them from the level 1 cache.

#include "core/scratch.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"

namespace emery::EMERY_ISA::matmul {
namespace {

// Adds `Terms` terms to every sum; a's rows are contiguous. `sums` holds, for each panel of b in
// turn, its m rows.
template <class T, int Terms>
void add_terms(const Gemm<T>& p, int64_t k, Vec<T>* sums) {
  const int64_t m = p.m, n = p.n, a_row = p.a.row_stride, b_row = p.b.row_stride;
  const T *a_terms = p.a.data + k, *b_terms = from(p.b, k, 0).data;
  for (int64_t j = 0; j < n; j += kTileColumns<T>) {
    Vec<T> held[Terms][kTileVectors];
#pragma GCC unroll 8
    for (int t = 0; t < Terms; ++t) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v)
        held[t][v] = load(b_terms + t * b_row + j + v * kLanes<T>);
    }
    const T* a = a_terms;
    for (int64_t i = 0; i < m; ++i, a += a_row, sums += kTileVectors) {
      Vec<T> row[kTileVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) row[v] = sums[v];
#pragma GCC unroll 8
      for (int t = 0; t < Terms; ++t) {
        const Vec<T> factor = broadcast(a[t]);
#pragma GCC unroll 4
        for (int v = 0; v < kTileVectors; ++v) row[v] += factor * held[t][v];
      }
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) sums[v] = row[v];
    }
  }
}

template <class T>
void write_sums(const Gemm<T>& p, const Vec<T>* sums) {
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t v = 0; v < p.n / kLanes<T>; ++v) {
      T* c = p.c + i * p.c_row_stride + v * kLanes<T>;
      Vec<T> sum = sums[(v / kTileVectors * p.m + i) * kTileVectors + v % kTileVectors];
      if (p.bias) sum += load(p.bias + v * kLanes<T>);
      if (p.accumulate) sum += load(c);
      store(c, sum);
    }
  }
}

}  // namespace

template <class T>
void multiply_by_streaming(const Gemm<T>& product) {
  constexpr int64_t kMostSums = kLevel1Bytes / 2 / sizeof(T);
  const int64_t columns = even_block(product.n, kMostSums / product.m, kTileColumns<T>);
  const int64_t a_stride = padded_stride<T>(product.k);
  const Scratch<T> scratch(product.m * (a_stride + columns));
  copy_matrix(product.a, product.m, product.k, scratch.data(), a_stride);
  Vec<T>* sums = reinterpret_cast<Vec<T>*>(&scratch[product.m * a_stride]);

  for (int64_t j = 0; j < product.n; j += columns) {
    Gemm<T> p = block_of(product, 0, product.m, j, columns);
    p.a = {scratch.data(), a_stride, 1};
    __builtin_memset(sums, 0, p.m * p.n * sizeof(T));
    int64_t k = 0;
    for (; k + kTileRows <= p.k; k += kTileRows) add_terms<T, kTileRows>(p, k, sums);
    for (; k + 2 <= p.k; k += 2) add_terms<T, 2>(p, k, sums);
    if (k < p.k) add_terms<T, 1>(p, k, sums);
    write_sums(p, sums);
  }
}

template void multiply_by_streaming(const Gemm<float>&);
template void multiply_by_streaming(const Gemm<double>&);

}  // namespace emery::EMERY_ISA::matmul
