#include "kernels/gemm.h"

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/denormals.h"
#include "kernels/tile.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int64_t kDepthBlock = 256;

template <class T>
void pack_panel(MatrixRef<const T> b, int64_t depth, int64_t width, T* panel) {
  constexpr int kWidth = kTileColumns<T>;
  if (width < kWidth) __builtin_memset(panel, 0, depth * kWidth * sizeof(T));
  if (b.row_stride == 1)
    return transpose_matrix(b.data, b.column_stride, panel, kWidth, width, depth);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < width; ++j) {
      panel[k * kWidth + j] = b.data[k * b.row_stride + j * b.column_stride];
    }
  }
}

template <class T, int Rows>
void multiply_rows(const Gemm<T>& p, const T* panel, int64_t i, int64_t j, int64_t k) {
  const int64_t width = min<int64_t>(kTileColumns<T>, p.n - j);
  for (; i + Rows <= p.m; i += Rows) {
    Tile<T, Rows> tile;
    tile.accumulate(p.a.data + i * p.a.row_stride + k * p.a.column_stride, p.a.row_stride,
                    p.a.column_stride, panel, kTileColumns<T>, min(kDepthBlock, p.k - k));
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 16
      for (int v = 0; v < kTileVectors; ++v) {
        const int count = min<int>(kLanes<T>, width - v * kLanes<T>);
        if (count <= 0) continue;
        T* c = p.c + (i + r) * p.c_row_stride + j + v * kLanes<T>;
        Vec<T> sum = tile.sums[r][v];
        if (k > 0 || p.accumulate) sum += load_first(c, count);
        if (k == 0 && p.bias) sum += load_first(p.bias + j + v * kLanes<T>, count);
        store_first(c, sum, count);
      }
    }
  }
  if constexpr (Rows > 1) multiply_rows<T, Rows - 1>(p, panel, i, j, k);
}

template <class T>
void gemm_batch(const Gemm<T>& product, const GemmOffsets* offsets, int64_t count) {
  const double cycles = static_cast<double>(product.m) * product.n * product.k / (2 * kLanes<T>);
  parallel_for(count, cycles + 100, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Gemm<T> one = product;
      one.a.data += offsets[i].a;
      one.b.data += offsets[i].b;
      one.c += offsets[i].c;
      gemm(one);
    }
  });
}

template <class T>
constexpr GemmKernels<T> kTable{gemm<T>, gemm_batch<T>};

}  // namespace

template <class T>
void gemm(const Gemm<T>& p) {
  constexpr int kWidth = kTileColumns<T>;
  const double cycles = static_cast<double>(p.m) * p.k * kTileVectors / 2;
  parallel_for(divide_up(p.n, kWidth), cycles, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    const Scratch<T> panel(kDepthBlock * kWidth);
    for (int64_t k = 0; k == 0 || k < p.k; k += kDepthBlock) {
      for (int64_t j = begin * kWidth; j < end * kWidth; j += kWidth) {
        MatrixRef<const T> b = p.b;
        b.data += k * b.row_stride + j * b.column_stride;
        pack_panel(b, min(kDepthBlock, p.k - k), min<int64_t>(kWidth, p.n - j), panel.data());
        multiply_rows<T, kTileRows>(p, panel.data(), 0, j, k);
      }
    }
  });
}

template void gemm(const Gemm<float>&);
template void gemm(const Gemm<double>&);

EMERY_EXPORT_REAL(GemmKernels, kTable)

}  // namespace emery::EMERY_ISA
