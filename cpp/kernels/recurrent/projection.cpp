#include "kernels/recurrent/projection.h"

#include "core/parallel.h"

namespace emery::EMERY_ISA::recurrent {
namespace {

using namespace matmul;

// Terms summed in registers at once. A panel of them stays in the level 1 cache, or nearly.
constexpr int64_t kDepthBlock = 256;

// The most columns that always belong to one gate and one panel.
template <class T>
constexpr int kPiece = min<int>(kCacheLine<T>, kTileColumns<T>);

// One block of terms: `columns` columns in panels, each `depth` rows of kTileColumns.
template <class T>
struct Block {
  const T* panels;
  int64_t depth, columns;
  const T* a;
  int64_t a_stride;
  const T* start;  // What the sums are added to.
  int64_t start_stride;
  T* sums;
  int64_t sums_stride;
};

// `Rows` rows from i on, by `Panels` panels from column j on.
template <class T, int Rows, int Panels, int Vectors = kTileVectors>
[[gnu::noinline]] void multiply_tiles(const Block<T>& p, int64_t i, int64_t j) {
  constexpr int kWidth = kTileColumns<T>, kFewer = Vectors - kPiece<T> / kLanes<T>;
  if constexpr (Panels == 1 && kFewer > 0) {
    if (p.columns - j <= kFewer * kLanes<T>) return multiply_tiles<T, Rows, 1, kFewer>(p, i, j);
  }
  const T *a = p.a + i * p.a_stride, *b = p.panels + j * p.depth;
  const int64_t panel_size = p.depth * kWidth;
  Tile<T, Rows, Vectors> tiles[Panels];
  if constexpr (Panels == 1) {
    tiles[0].accumulate(a, p.a_stride, 1, b, kWidth, p.depth);
  } else {
    for (int64_t k = 0; k < p.depth; ++k) {
#pragma GCC unroll 4
      for (int t = 0; t < Panels; ++t) {
        tiles[t].accumulate(a + k, p.a_stride, 1, b + t * panel_size + k * kWidth, kWidth, 1);
      }
    }
  }
  const T* start = p.start + i * p.start_stride + j;
  T* sums = p.sums + i * p.sums_stride + j;
  const int64_t start_stride = p.start_stride, sums_stride = p.sums_stride;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, start += start_stride, sums += sums_stride) {
#pragma GCC unroll 8
    for (int v = 0; v < Panels * Vectors; ++v) {
      store(sums + v * kLanes<T>,
            tiles[v / Vectors].sums[r][v % Vectors] + load(start + v * kLanes<T>));
    }
  }
}

// All the rows by the panel at column j.
template <class T, int Rows = kTileRows>
inline void multiply_panel(const Block<T>& p, int64_t rows, int64_t j, int64_t i = 0) {
  for (; next_height(rows - i, kTileRows) == Rows; i += Rows) multiply_tiles<T, Rows, 1>(p, i, j);
  if constexpr (Rows > 1) {
    if (i < rows) multiply_panel<T, Rows - 1>(p, rows, j, i);
  }
}

// A row or two take several panels at once, since fewer than eight sums would wait on each other.
template <class T, int Rows>
void multiply_block(const Block<T>& p, int64_t rows, bool backwards) {
  constexpr int kPanels = max(1, 8 / (Rows * kTileVectors));
  constexpr int64_t kStep = kPanels * kTileColumns<T>;
  const int64_t steps = divide_up(p.columns, kStep);
  for (int64_t step = 0; step < steps; ++step) {
    int64_t j = (backwards ? steps - 1 - step : step) * kStep;
    if (kPanels > 1 && j + kStep <= p.columns) {
      multiply_tiles<T, Rows, kPanels>(p, 0, j);
    } else {
      for (const int64_t end = min(j + kStep, p.columns); j < end; j += kTileColumns<T>) {
        multiply_panel(p, rows, j);
      }
    }
  }
}

// Fills a piece with `count` values and then zeros.
template <class T>
inline void copy_piece(const T* source, int64_t count, T* target) {
#pragma GCC unroll 4
  for (int v = 0; v < kPiece<T>; v += kLanes<T>) {
    const int lanes = static_cast<int>(min<int64_t>(count - v, kLanes<T>));
    store(target + v, lanes == kLanes<T> ? load(source + v)
                      : lanes > 0        ? load_first(source + v, lanes)
                                         : Vec<T>{});
  }
}

}  // namespace

template <class T>
void Projection<T>::pack_columns(int64_t slab, int64_t column) const {
  constexpr int kWidth = kTileColumns<T>;
  const int64_t stride = gate_stride(slab), row_size = gates * slab_width;
  if (column >= gates * stride) return;
  const int64_t unit = slab * slab_width + column % stride;
  const int64_t count = max<int64_t>(0, min<int64_t>(kPiece<T>, units - unit));
  const int64_t source_column = count ? column / stride * units + unit : 0;
  T* const base = packed + slab * slab_size();
  copy_piece(bias ? bias + source_column : nullptr, bias ? count : 0, base + column);

  const int64_t block = even_block(depth, kDepthBlock, kLanes<T>);
  for (int64_t first = 0; first < depth; first += block) {
    const int64_t terms = min(block, depth - first);
    const T* source = from(weights, first, source_column).data;
    T* target = base + (first + 1) * row_size + column / kWidth * kWidth * terms + column % kWidth;
    if (weights.column_stride == 1) {
      for (int64_t k = 0; k < terms; ++k) {
        copy_piece(source + k * weights.row_stride, count, target + k * kWidth);
      }
    } else {
      for (int64_t k = 0; count < kPiece<T> && k < terms; ++k) {
        copy_piece<T>(nullptr, 0, target + k * kWidth);
      }
      transpose_matrix(source, weights.column_stride, target, kWidth, count, terms);
    }
  }
}

template <class T>
void Projection<T>::pack(T* memory) {
  packed = memory;
  const int64_t pieces = gates * slab_width / kPiece<T>;
  parallel_for(slabs() * pieces, 0.5 * depth * kPiece<T>, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      pack_columns(item / pieces, item % pieces * kPiece<T>);
    }
  });
}

template <class T>
void Projection<T>::apply(int64_t slab, const Rows& rows) const {
  if (!packed) {
    return gemm<T>({rows.count,
                    gates * units,
                    depth,
                    {rows.a, rows.a_stride, 1},
                    weights,
                    rows.sums,
                    rows.sums_stride,
                    bias,
                    rows.accumulate});
  }
  const T* const base = packed + slab * slab_size();
  const int64_t block = even_block(depth, kDepthBlock, kLanes<T>);
  for (int64_t first = 0; first < depth; first += block) {
    const bool adds = rows.accumulate || first > 0;
    const Block<T> p{.panels = base + (first + 1) * gates * slab_width,
                     .depth = min(block, depth - first),
                     .columns = gates * gate_stride(slab),
                     .a = rows.a + first,
                     .a_stride = rows.a_stride,
                     .start = adds ? rows.sums : base,
                     .start_stride = adds ? rows.sums_stride : 0,
                     .sums = rows.sums,
                     .sums_stride = rows.sums_stride};
    const auto multiply = rows.count == 1   ? multiply_block<T, 1>
                          : rows.count == 2 ? multiply_block<T, 2>
                                            : multiply_block<T, kTileRows>;
    multiply(p, rows.count, rows.backwards);
  }
}

template struct Projection<float>;
template struct Projection<double>;

}  // namespace emery::EMERY_ISA::recurrent
