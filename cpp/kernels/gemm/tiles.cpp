// The loops, from the outside in: a block of terms; a block of b, which stays in the level 2 cache;
// a strip of a's rows, which stays in level 1; the tiles along that strip of c.

#include "core/scratch.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"
#include "kernels/gemm/write_tile.h"

namespace emery::EMERY_ISA::matmul {
namespace {

// b as panels of kTileColumns columns: row k of panel j is at data + j * panel_step + k * row_step.
template <class T>
struct Panels {
  const T* data;
  int64_t row_step, panel_step;
};

// The tile at (i, j), where fewer than kTileColumns columns are left.
template <class T, int Rows, int Vectors = kTileVectors>
void multiply_last_tile(const Gemm<T>& p, const Panels<T>& b, int64_t i, int64_t j) {
  constexpr int kWhole = (Vectors - 1) * kLanes<T>;
  const int count = static_cast<int>(p.n - j) - kWhole;
  if constexpr (Vectors > 1) {
    if (count <= 0) return multiply_last_tile<T, Rows, Vectors - 1>(p, b, i, j);
  }
  Tile<T, Rows, Vectors> tile;
  tile.accumulate(from(p.a, i, 0).data, p.a.row_stride, p.a.column_stride,
                  b.data + j / kTileColumns<T> * b.panel_step, b.row_step, p.k,
                  [count](const T* last) { return load_first(last, count); });
  Vec<T> last[Rows];
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) last[r] = tile.sums[r][Vectors - 1];
  write_tile(p, i, j, tile, Vectors - 1);
  write_last_columns(p, i, j + kWhole, last, Rows);
}

template <class T, int Rows>
[[gnu::noinline]] void multiply_strip(const Gemm<T>& p, const Panels<T>& b, int64_t i) {
  const T *a = from(p.a, i, 0).data, *panel = b.data;
  int64_t j = 0;
  for (; j + kTileColumns<T> <= p.n; j += kTileColumns<T>, panel += b.panel_step) {
    Tile<T, Rows> tile;
    tile.accumulate(a, p.a.row_stride, p.a.column_stride, panel, b.row_step, p.k);
    write_tile(p, i, j, tile, kTileVectors);
  }
  if (j < p.n) multiply_last_tile<T, Rows>(p, b, i, j);
}

template <class T, int Rows = kTileRows>
void multiply_block(const Gemm<T>& p, const Panels<T>& b, int64_t i = 0) {
  for (; next_height(p.m - i, kTileRows) == Rows; i += Rows) multiply_strip<T, Rows>(p, b, i);
  if constexpr (Rows > 1) {
    if (i < p.m) multiply_block<T, Rows - 1>(p, b, i);
  }
}

template <class T>
Panels<T> in_place(MatrixRef<const T> b) {
  return {b.data, b.row_stride, kTileColumns<T>};
}

template <class T>
Panels<T> pack_panels(MatrixRef<const T> b, int64_t depth, int64_t columns, T* packed) {
  constexpr int kWidth = kTileColumns<T>;
  const int64_t whole = b.column_stride == 1 ? columns / kWidth * kWidth : 0;
  // A few rows at a time, so that reads run along b's rows and writes along the panels.
  constexpr int64_t kRowsAtOnce = 8;
  for (int64_t first = 0; first < depth; first += kRowsAtOnce) {
    for (int64_t j = 0; j < whole; j += kWidth) {
      for (int64_t k = first; k < min(first + kRowsAtOnce, depth); ++k) {
#pragma GCC unroll 4
        for (int v = 0; v < kWidth; v += kLanes<T>) {
          store(packed + j * depth + k * kWidth + v, load(b.data + k * b.row_stride + j + v));
        }
      }
    }
  }
  for (int64_t j = whole; j < columns; j += kWidth) {
    copy_matrix(from(b, 0, j), depth, min<int64_t>(kWidth, columns - j), packed + j * depth,
                kWidth);
  }
  return {packed, kWidth, depth * kWidth};
}

// Whether `rows` rows at this stride lie so close together that walking down them is cheap.
template <class T>
bool is_compact(int64_t rows, int64_t stride) {
  const int64_t bytes = stride * sizeof(T);
  return bytes <= 256 || rows * bytes <= kLevel1Bytes;
}

// Streaming wins while too few rows share the cost of packing b, or cannot fill a tile's pipeline.
template <class T>
bool streams_b(const Gemm<T>& p) {
  if (p.b.column_stride != 1 || p.n < 2 * kTileColumns<T> || p.k < 2 * kTileRows) return false;
  return p.m <= (is_compact<T>(p.k, p.b.row_stride) ? 2 : 32);
}

template <class T>
bool should_pack_a(const Gemm<T>& p) {
  return p.a.column_stride > 1 && p.n > 2 * kTileColumns<T> &&
         !is_compact<T>(p.k, p.a.column_stride);
}

template <class T>
bool should_pack_b(const Gemm<T>& p) {
  return p.b.column_stride != 1 || (p.m > kTileRows && !is_compact<T>(p.k, p.b.row_stride));
}

// For at most kTileDepth terms.
template <class T>
void multiply_terms(const Gemm<T>& product) {
  constexpr int kWidth = kTileColumns<T>;
  if (streams_b(product)) {
    const int64_t whole = product.n / kWidth * kWidth;
    multiply_by_streaming(block_of(product, 0, product.m, 0, whole));
    const Gemm<T> rest = block_of(product, 0, product.m, whole, kWidth);
    if (rest.n > 0) multiply_block(rest, in_place(rest.b));
    return;
  }
  const bool packs_a = should_pack_a(product), packs_b = should_pack_b(product);
  if (!packs_a && !packs_b) return multiply_block(product, in_place(product.b));

  Gemm<T> p = product;
  const int64_t columns = even_block(p.n, kLevel2Bytes / 2 / sizeof(T) / p.k, kWidth);
  const int64_t b_size = packs_b ? p.k * columns : 0, a_stride = padded_stride<T>(p.k);
  const Scratch<T> scratch(b_size + (packs_a ? p.m * a_stride : 0));
  if (packs_a) {
    copy_matrix(p.a, p.m, p.k, &scratch[b_size], a_stride);
    p.a = {&scratch[b_size], a_stride, 1};
  }
  for (int64_t j = 0; j < p.n; j += columns) {
    const Gemm<T> block = block_of(p, 0, p.m, j, columns);
    multiply_block(block, packs_b ? pack_panels(block.b, block.k, block.n, scratch.data())
                                  : in_place(block.b));
  }
}

}  // namespace

template <class T>
double tile_cycles(const Gemm<T>& p) {
  // Two multiply-adds a cycle, but four cycles from one term of a sum to the next.
  const double vectors = divide_up(p.n, kLanes<T>), strips = divide_up(p.m, kTileRows);
  const double step = max(p.m * vectors / 2, 4 * strips);
  double packing = 0;
  if (p.b.column_stride != 1) packing += copy_cycles<T>(p.b.row_stride, p.k, p.n);
  // The transposed product would copy this operand too, though more cheaply.
  if (should_pack_a(p)) packing += copy_cycles<T>(p.a.row_stride, p.m, p.k) / 2;
  const double writing = p.m * (vectors + (p.n % kLanes<T> ? 6 : 0));
  return step * p.k + packing + writing;
}

template <class T>
void multiply_by_tiles(const Gemm<T>& p) {
  if (p.k <= kTileDepth) return multiply_terms(p);
  const int64_t depth = depth_block(p);
  for (int64_t k = 0; k < p.k; k += depth) multiply_terms(terms_of(p, k, depth));
}

template void multiply_by_tiles(const Gemm<float>&);
template void multiply_by_tiles(const Gemm<double>&);
template double tile_cycles(const Gemm<float>&);
template double tile_cycles(const Gemm<double>&);

}  // namespace emery::EMERY_ISA::matmul
